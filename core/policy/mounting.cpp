// The keys that show a path under another name: `root`, `layer` and `mount`.
#include <algorithm>
#include <cerrno>

#include "core/policy/base_views.hpp"
#include "core/policy/draft.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Overlayfs takes 500, and init adds one for the mount points.
constexpr std::size_t kMostLayers = 499;

/// The job's layers by their TO, in the job's order.
using LayersByPlace = std::map<std::string, std::vector<std::string>>;

/// Adds each name in a directory of the root separately, so that other mounts can lie beside it.
/// A plain `root` needs no overlay, and so is not `is_layered`.
Fallible<> place_names_of(ViewDraft& draft, const LayerStack& root, bool is_layered,
                          const std::string& at) {
  const FileSystem& files = draft.inputs.files;
  for (const std::string& name : RF_TRY(draft.layers.names_in(root, at))) {
    const std::string path = join_path(at, name);
    if (is_among(path, "/proc /sys /dev") || draft.base().covering(path) != nullptr ||
        draft.view.entries.contains(path))
      continue;
    auto pieces = RF_TRY(draft.layers.find(root, path));
    if (pieces.empty()) continue;
    FoundFile& piece = pieces.front();
    if (draft.base().has_within(path)) {
      if (piece.is_directory()) RF_CHECK(place_names_of(draft, root, is_layered, path));
      continue;
    }
    draft.view.links.erase(path);
    if (piece.type == FileType::link) {
      draft.view.own_base->links[path] =
          RF_TRY(files.target_of(RF_TRY(find_itself(files, piece.path))));
      continue;
    }
    ViewEntry entry{EntryKind::host, std::move(piece), path, Access::read, Origin::root};
    if (is_layered) {
      entry.kind = EntryKind::layered;
      entry.source.path.clear();
      entry.stack = &root;
    } else {
      draft.moved.emplace(entry.source.path, path);
    }
    draft.view.entries[path] = std::move(entry);
  }
  return Ok{};
}

Fallible<FoundFile> find_tree(const ViewDraft& draft, const std::string& path) {
  FoundFile tree = RF_TRY(find_file(draft.wary(), path));
  if (!tree.is_directory())
    return Fault{Stage::grant, ENOTDIR, "it is not a directory; unpack or copy the files into one"};
  if (tree.path == "/")
    return Fault{Stage::grant, EINVAL, "it is the host's own root; use --read / for that"};
  if (is_within(tree.path, "/proc"))
    return Fault{Stage::grant, EINVAL,
                 "it lies in /proc, and each job has a /proc of its own; choose another directory"};
  tree.held.reset();
  return tree;
}

Fallible<LayerStack> find_layers(const ViewDraft& draft, const std::vector<std::string>& named) {
  LayerStack stack;
  PathSet real;
  for (auto each = named.rbegin(); each != named.rend(); ++each) {
    auto layer = find_tree(draft, *each);
    if (!layer) return within("cannot use " + quote(*each) + " as a layer", layer.error());
    // Overlayfs refuses a repeated layer, whose lower copy would add nothing anyway.
    if (real.insert(layer->path).second) stack.layers.push_back(std::move(*layer));
  }
  for (const std::string& path : real) {
    if (const std::string* outer = member_at_or_above(real, parent_path(path))) {
      return Fault{Stage::grant, EINVAL,
                   "cannot merge the layer " + quote(path) + " with " + quote(*outer) +
                       ", which holds it; move one of the two"};
    }
  }
  if (real.size() <= kMostLayers) return stack;
  return Fault{
      Stage::grant, E2BIG,
      "cannot merge " + std::to_string(real.size()) +
          " layers, since Linux takes 499 at one place; copy the files of several into one"};
}

Fallible<> place_root(ViewDraft& draft, std::vector<std::string> layers) {
  const std::string& root = draft.job.root;
  const bool is_layered = !layers.empty();
  const auto stack = std::make_shared<LayerStack>();
  if (is_layered) {
    if (!root.empty()) layers.insert(layers.begin(), root);
    *stack = RF_TRY(find_layers(draft, layers));
    draft.view.stacks.push_back(stack);
  } else if (auto tree = find_tree(draft, root)) {
    stack->layers = {std::move(*tree)};
  } else {
    return within("cannot use " + quote(root) + " as the root", tree.error());
  }
  stack->destination = "/";
  draft.view.own_base = std::make_shared<BaseView>(without_system(draft.inputs.base));
  draft.view.base = draft.view.own_base.get();
  const auto placed = place_names_of(draft, *stack, is_layered, "/");
  return placed ? placed : within("cannot read the job's root", placed.error());
}

Fallible<> place_layers(ViewDraft& draft, const std::string& to,
                        const std::vector<std::string>& layers) {
  const auto stack = std::make_shared<LayerStack>(RF_TRY(find_layers(draft, layers)));
  auto destination = draft.resolve_and_add({.kind = EntryKind::layered,
                                            .source = {.type = FileType::directory},
                                            .destination = to,
                                            .origin = Origin::mount,
                                            .stack = stack.get()});
  if (!destination) return within("cannot put layers at " + quote(to), destination.error());
  stack->destination = std::move(*destination);
  draft.view.stacks.push_back(stack);
  return Ok{};
}

Fallible<FoundFile> find_source(const ViewDraft& draft, const Mount& mount) {
  auto source = find_file(mount.access == MountAccess::write ? draft.for_writing() : draft.wary(),
                          mount.from);
  if (!source) {
    Fault error = source.error();
    if (error.code == ENOENT) error.message += "; FROM must exist on the host";
    return error;
  }
  if (source->path == "/" || is_within(source->path, "/proc"))
    return Fault{Stage::grant, EINVAL,
                 "it would show the host's /proc; mount the directories that the job needs"};
  if (mount.access == MountAccess::overlay && !source->is_directory())
    return Fault{Stage::grant, ENOTDIR,
                 "only a directory can have an overlay; mount the one that holds it"};
  return source;
}

Fallible<> place_mount(ViewDraft& draft, const Mount& mount) {
  ViewEntry entry{EntryKind::scratch, {}, mount.to, Access::write, Origin::mount};
  if (mount.access != MountAccess::scratch) {
    entry.source = RF_TRY(find_source(draft, mount));
    entry.kind = mount.access == MountAccess::overlay ? EntryKind::overlay : EntryKind::host;
    if (mount.access != MountAccess::write) entry.access = Access::read;
  }
  if (entry.is_writable()) {
    draft.view.untrusted.push_back(entry.source.path);
    RF_CHECK(draft.inputs.history.add(entry.source.path));
  }
  RF_CHECK(draft.resolve_and_add(std::move(entry)));
  return Ok{};
}

/// Resolves each grant's destination again, since its path may now lead through a mount or the
/// root, and through their symlinks.
Fallible<> add_grants(ViewDraft& draft, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    auto node = draft.view.entries.extract(path);
    const auto added = draft.resolve_and_add(std::move(node.mapped()));
    if (!added) return within("cannot grant " + quote(path), added.error());
  }
  return Ok{};
}

}  // namespace

Fallible<> place_mounts(ViewDraft& draft) {
  const Job& job = draft.job;
  if (job.root.empty() && job.mount.empty() && job.layer.empty()) return Ok{};
  std::vector<std::string> grants;
  for (const auto& [path, entry] : draft.view.entries) grants.push_back(path);

  LayersByPlace layers;
  for (const Layer& layer : job.layer) layers[normal_path(layer.to)].push_back(layer.from);
  if (!job.root.empty() || layers.contains("/")) RF_CHECK(place_root(draft, layers["/"]));
  layers.erase("/");

  // A null mount stands for the layers at that path.
  std::multimap<std::string, const Mount*> outermost_first;
  for (const auto& [to, directories] : layers) outermost_first.emplace(to, nullptr);
  for (const Mount& mount : job.mount) outermost_first.emplace(normal_path(mount.to), &mount);
  for (const auto& [path, mount] : outermost_first) {
    if (mount == nullptr) {
      RF_CHECK(place_layers(draft, path, layers.at(path)));
    } else if (const auto placed = place_mount(draft, *mount); !placed) {
      const std::string what = mount->from.empty() ? "scratch space" : quote(mount->from);
      return within("cannot mount " + what + " at " + quote(mount->to), placed.error());
    }
  }
  return add_grants(draft, grants);
}

void list_mount_points(ViewDraft& draft) {
  if (!draft.is_rearranged()) return;
  std::map<std::string, PathInGrant> points;
  CoverCache covers(draft.view);
  for (const auto& [path, entry] : draft.view.entries) {
    const ViewEntry* above = covers.above(path);
    if (above == nullptr || above->kind != EntryKind::host || above->origin == Origin::root)
      continue;
    const std::string point = above->host_path_of(path);
    if (point == entry.source.path) continue;
    const std::string grant = above->is_writable() ? above->source.path : "";
    bool is_directory = entry.is_scratch() || entry.source.is_directory();
    for (std::string_view step = point; is_beneath(step, above->source.path);
         step = parent_path(step)) {
      PathInGrant& known = points[std::string(step)];
      if (known.grant.empty()) known = {std::string(step), grant, is_directory};
      is_directory = true;
    }
  }
  for (auto& [path, point] : points) draft.view.mount_points.push_back(std::move(point));
}

}  // namespace ringfence
