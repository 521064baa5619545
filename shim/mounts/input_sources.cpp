#include "shim/mounts/input_sources.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

std::string_view common_folder(std::string_view old, std::string_view folder) {
  while (!is_within(folder, old)) old = parent_path(old);
  return old;
}

/// Empty if mounts lie inside, whose file systems it would keep in use.
Fd copy_alone(const HostTree& host, const std::string& path) {
  const auto folder = open_without_links(host.root.get(), path);
  auto copy = folder ? clone_mount(folder->get()) : folder.error();
  return copy && restrict_mount(copy->get(), kInputRights) ? std::move(*copy) : Fd();
}

}  // namespace

Fd InputSources::find(const std::string& folder, int on_host) const {
  if (!copy_ || !is_within(folder, path_)) return {};
  auto found = open_without_links(copy_.get(), moved_path(folder, path_, "/"), O_DIRECTORY);
  return found && is_same_file(found->get(), on_host) ? std::move(*found) : Fd();
}

Fallible<Fd> InputSources::open(const HostTree& host, const RootTree& cell,
                                const std::string& folder) {
  const auto on_host = open_without_links(host.root.get(), folder);
  if (!on_host) return Fd();
  if (Fd found = find(folder, on_host->get())) return found;
  RF_CHECK(drop());
  std::optional<HostVisit> visit(RF_TRY(host.visit()));
  path_ = path_.empty() ? folder : std::string(common_folder(path_, folder));
  Fd copy = copy_alone(host, path_);
  if (!copy && std::exchange(path_, folder) != folder) copy = copy_alone(host, folder);
  visit.reset();
  if (copy && attach_mount(copy.get(), cell.template_root.get(), kInputsPoint))
    copy_ = std::move(copy);
  return find(folder, on_host->get());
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
