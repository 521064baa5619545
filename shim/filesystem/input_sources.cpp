#include "shim/filesystem/input_sources.hpp"

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/posix/file_identity.hpp"

namespace ringfence {
namespace {

/// Never the root, which holds every mount of the host's.
std::string widened(std::string_view old, const std::string& folder) {
  while (!old.empty() && old != "/" && !is_within(folder, old)) old = parent_path(old);
  return old.size() > 1 ? std::string(old) : folder;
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
  std::string path = widened(path_, folder);
  RF_CHECK(drop());
  std::optional<HostVisit> visit(RF_TRY(host.visit()));
  const auto top = open_without_links(host.root.get(), path);
  auto copy = top ? clone_tree(top->get(), "", kInputRights) : top.error();
  visit.reset();
  if (!copy || !attach_mount(copy->get(), cell.template_root.get(), kInputsPoint)) return Fd();
  copy_ = std::move(*copy);
  path_ = std::move(path);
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
