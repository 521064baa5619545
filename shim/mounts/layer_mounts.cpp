#include "shim/mounts/layer_mounts.hpp"

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/host/layers_in_use.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {
namespace {

/// Attaches a copy of each layer among the hidden mounts, and returns their names there.
Fallible<std::vector<std::string>> attach_layers(const HostTree& host, HiddenMounts& hidden,
                                                 const LayerStack& stack,
                                                 std::span<const Fd> layers) {
  std::vector<Fd> copies;
  {
    const InHostNamespace visit = RF_TRY(host.visit());
    for (const Fd& layer : layers) {
      auto copy = clone_mount(layer.get());
      if (!copy && copy.error().code == EINVAL) {
        return Fault{Stage::grant, EINVAL,
                     "the layer " + quote(stack.layers[copies.size()].path) +
                         " has a mount inside it; copy its files with ringfence layer"};
      }
      copies.push_back(RF_TRY(std::move(copy)));
    }
  }
  std::vector<std::string> names;
  for (const Fd& copy : copies) {
    names.push_back(RF_TRY(hidden.add_directory()));
    RF_CHECK(attach_mount(copy.get(), hidden.directory(), names.back()));
  }
  return names;
}

/// Fills the directory `top` with mount points, `files`, and the directories that lead to them.
Fallible<> make_points(int top, const View& view, const LayerStack& stack,
                       std::span<const Fd> layers, int given_files) {
  PathSet directories{"/"};
  const auto add_directory = [&](const auto& self, std::string_view path) -> Fallible<> {
    if (!directories.emplace(path).second) return Ok{};
    RF_CHECK(self(self, parent_path(path)));
    return make_node(top, from_root(std::string(path)), {});
  };
  CoverCache covers(view);
  for (const auto& [path, entry] : range_beneath(view.entries, stack.destination)) {
    const ViewEntry* above = covers.above(path);
    if (above == nullptr || above->stack != &stack) continue;
    const std::string point = moved_path(path, stack.destination, "/");
    RF_CHECK(add_directory(add_directory, parent_path(point)));
    if (entry.kind != EntryKind::given) {
      RF_CHECK(make_node(top, from_root(point), mount_point_for(entry)));
      continue;
    }
    RF_CHECK(checked(linkat(given_files, given_file_name(path).c_str(), top, &point[1], 0),
                     Stage::mount, "make the file", path));
  }
  // A merged directory has the mode, owner and times of its top layer.
  for (const std::string& path : directories) {
    for (const Fd& layer : layers) {
      const auto model = open_without_links(layer.get(), path, O_DIRECTORY);
      if (!model) continue;
      copy_metadata(model->get(), RF_TRY(open_without_links(top, path)).get());
      break;
    }
  }
  return Ok{};
}

}  // namespace

Fallible<Fd> mount_layers(const HostTree& host, HiddenMounts& hidden, const View& view,
                          const LayerStack& stack, int given_files) {
  std::vector<Fd> layers;
  for (const FoundFile& layer : stack.layers)
    layers.push_back(RF_TRY(open_as_planned(host.root.get(), layer)));
  std::vector<std::string> names = RF_TRY(attach_layers(host, hidden, stack, layers));
  names.insert(names.begin(), RF_TRY(hidden.add_directory()));
  RF_CHECK(make_points(RF_TRY(open_at(hidden.directory(), names[0], O_PATH)).get(), view, stack,
                       layers, given_files));

  const std::string point = RF_TRY(hidden.add_directory());
  if (auto mounted = mount_read_only_overlay(hidden.directory(), names, point); !mounted) {
    Fault error = mounted.error();
    if (!is_shortage(error.code)) {
      error.message +=
          "; that needs Linux 5.11 with overlayfs, and file systems that can be its lower layers; "
          "copy the files to a local disk with ringfence layer, or mount them";
    }
    return error;
  }
  return open_at(hidden.directory(), point, O_PATH);
}

}  // namespace ringfence
