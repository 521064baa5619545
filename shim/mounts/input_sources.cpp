#include "shim/mounts/input_sources.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

std::string_view common_directory(std::string_view old, std::string_view directory) {
  while (!is_within(directory, old)) old = parent_path(old);
  return old;
}

/// Clones one directory. Empty if it contains mounts, since a clone would keep those busy.
Fd copy_alone(const HostTree& host, const std::string& path) {
  const auto directory = open_without_links(host.root.get(), path);
  auto copy = directory ? clone_mount(directory->get()) : directory.error();
  return copy && restrict_mount(copy->get(), kInputRights) ? std::move(*copy) : Fd();
}

}  // namespace

Fd InputSources::find(const std::string& directory, int on_host) const {
  if (!copy_ || !is_within(directory, path_)) return {};
  auto found = open_without_links(copy_.get(), moved_path(directory, path_, "/"), O_DIRECTORY);
  return found && is_same_file(found->get(), on_host) ? std::move(*found) : Fd();
}

Fallible<Fd> InputSources::open(const HostTree& host, const RootTree& sandbox,
                                const std::string& directory) {
  const auto on_host = open_without_links(host.root.get(), directory);
  if (!on_host) return Fd();
  if (Fd found = find(directory, on_host->get())) return found;
  RF_CHECK(drop());
  std::optional<InHostNamespace> visit(RF_TRY(host.visit()));
  path_ = path_.empty() ? directory : std::string(common_directory(path_, directory));
  Fd copy = copy_alone(host, path_);
  if (!copy && std::exchange(path_, directory) != directory) copy = copy_alone(host, directory);
  visit.reset();
  if (copy && attach_mount(copy.get(), sandbox.template_root.get(), kInputsPoint))
    copy_ = std::move(copy);
  return find(directory, on_host->get());
}

Fallible<> InputSources::drop() {
  return copy_ ? detach_mount(std::exchange(copy_, {}).get()) : Ok{};
}

Fallible<> InputSources::drop_unless_in(const View& view) {
  const auto is_from_it = [&](const auto& each) {
    return is_within(each.second.source.path, path_);
  };
  return !copy_ || std::ranges::any_of(view.entries, is_from_it) ? Ok{} : drop();
}

}  // namespace ringfence
