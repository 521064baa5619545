#include "shim/filesystem/mount_layout.hpp"

#include <algorithm>
#include <set>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

MountRights rights_of(const Grant& grant) {
  return {.write = is_writable(grant.access),
          .execute = grant.access != Access::write_no_exec,
          .devices = is_within(grant.place.path, "/dev")};
}

/// The kernel takes a mask off when the host deletes the file beneath, and a new file of that
/// name may well get the same inode number.
bool is_still_mounted(const Fd& mount, const std::string& path) {
  struct stat mounted {};
  struct stat seen {};
  return fstat(mount.get(), &mounted) == 0 && lstat(path.c_str(), &seen) == 0 &&
         mounted.st_dev == seen.st_dev;
}

}  // namespace

MountLayout::MountLayout(const Host& host, RootTree tree) : host_(host), tree_(std::move(tree)) {
  if (host.bare) return;
  for (const char* path : kScratchFolders) scratch_.emplace_back().path = path;
}

Fallible<> MountLayout::discard(Scratch& scratch) {
  if (!scratch.fd) return Ok{};
  RF_CHECK(detach_mount(scratch.fd.get()));
  scratch.fd.reset();
  const auto is_inside = [&](const auto& entry) { return is_beneath(entry.first, scratch.path); };
  std::erase_if(mounted_, is_inside);
  std::erase_if(nodes_, is_inside);
  scratch.stamps.clear();
  return Ok{};
}

Fallible<> MountLayout::discard_touched() {
  for (Scratch& scratch : scratch_) {
    const bool untouched = std::ranges::all_of(scratch.stamps, [](const auto& entry) {
      return Stamp::of(entry.first).matches(entry.second);
    });
    if (!untouched) RF_CHECK(discard(scratch));
  }
  return Ok{};
}

Fallible<bool> MountLayout::mount_scratch(std::uint64_t size) {
  if (std::exchange(scratch_size_, size) != size) {
    RF_CHECK(unmount_stale({}));
    for (Scratch& scratch : scratch_) RF_CHECK(discard(scratch));
  }
  bool changed = false;
  for (Scratch& scratch : scratch_) {
    if (scratch.fd) continue;
    // Empty files take kernel memory that the size does not count.
    const std::uint64_t inodes = std::clamp<std::uint64_t>(size / 1024, 16384, 1U << 30U);
    scratch.fd =
        RF_TRY(new_mount("tmpfs", {{"size", std::to_string(size)},
                                   {"nr_inodes", std::to_string(inodes)},
                                   {"mode", scratch.path == kPrivateHome ? "700" : "1777"}}));
    RF_CHECK(attach_mount(scratch.fd.get(), tree_.root.get(), scratch.path));
    scratch.stamped = false;
    changed = true;
  }
  return changed;
}

Fallible<bool> MountLayout::unmount_stale(const GrantPlan& plan) {
  std::set<std::string, std::less<>> stale;
  // A mount stays only if the same mounts are above it, and no job could have moved it.
  const auto stands_firm = [&](std::string_view path) {
    for (path = parent_path(path); path != "/"; path = parent_path(path)) {
      const auto above = mounted_.find(path);
      const bool unsafe = above == mounted_.end()
                              ? plan.grants.contains(path)
                              : stale.contains(path) || is_writable(above->second.access);
      if (unsafe) return false;
    }
    return true;
  };
  for (const auto& [path, mounted] : mounted_) {
    const auto wanted = plan.grants.find(path);
    if (wanted == plan.grants.end() || wanted->second.access != mounted.access ||
        wanted->second.place.identity != mounted.identity || !stands_firm(path) ||
        (is_withheld(mounted.access) && !is_still_mounted(mounted.fd, path))) {
      stale.insert(path);
    }
  }
  for (auto path = stale.rbegin(); path != stale.rend(); ++path) {
    RF_CHECK(detach_mount(mounted_.at(*path).fd.get()));
    mounted_.erase(*path);
  }
  return !stale.empty();
}

MountLayout::Nodes MountLayout::wanted_nodes(const GrantPlan& plan) const {
  Nodes wanted;
  const auto want = [&](std::string_view path, Node node) {
    // Within a tree from the host, it exists already.
    if (host_.system.covers(path) || plan.covering(parent_path(path)) != nullptr) return;
    for (; path != "/"; path = parent_path(path)) {
      std::string name(path);
      if (tree_.fixed.contains(name)) return;
      if (!wanted.try_emplace(std::move(name), std::exchange(node, {})).second) return;
    }
  };
  for (const auto& [path, grant] : plan.grants) {
    want(path, {grant.place.is_folder() ? Node::Type::folder : Node::Type::file, {}});
  }
  for (const auto& [path, target] : plan.links) want(path, {Node::Type::link, target});
  return wanted;
}

/// The tmpfs that a node is on, and its path there.
std::pair<int, std::string> MountLayout::locate_for_change(const std::string& path) {
  for (Scratch& scratch : scratch_) {
    if (!is_beneath(path, scratch.path)) continue;
    scratch.stamped = false;
    return {scratch.fd.get(), path.substr(scratch.path.size() + 1)};
  }
  return {tree_.writable.get(), from_root(path)};
}

Fallible<bool> MountLayout::arrange_nodes(Nodes wanted) {
  if (wanted == nodes_) return false;
  const auto is_in = [](const Nodes& nodes, const Nodes::value_type& entry) {
    const auto found = nodes.find(entry.first);
    return found != nodes.end() && found->second == entry.second;
  };
  for (auto entry = nodes_.rbegin(); entry != nodes_.rend(); ++entry) {
    if (is_in(wanted, *entry)) continue;
    const auto [folder, name] = locate_for_change(entry->first);
    const int flags = entry->second.type == Node::Type::folder ? AT_REMOVEDIR : 0;
    RF_CHECK(checked(unlinkat(folder, name.c_str(), flags), Stage::mount, "remove the mount point",
                     name));
  }
  for (const auto& entry : wanted) {
    if (is_in(nodes_, entry)) continue;
    const auto [folder, name] = locate_for_change(entry.first);
    RF_CHECK(make_node(folder, name, entry.second));
  }
  nodes_ = std::move(wanted);
  return true;
}

Fallible<bool> MountLayout::mount_missing(const GrantPlan& plan) {
  std::vector<std::pair<const Grant*, Fd>> missing;
  std::optional<HostVisit> visit;
  for (const auto& [path, grant] : plan.grants) {
    if (mounted_.contains(path)) continue;
    Fd& copy = missing.emplace_back(&grant, Fd()).second;
    if (is_withheld(grant.access)) continue;
    if (!visit) visit.emplace(RF_TRY(host_.visit()));
    auto cloned = clone_tree(grant.place.fd.get(), "", rights_of(grant));
    if (!cloned) return within("cannot grant " + quote(path), cloned.error());
    copy = std::move(*cloned);
  }
  visit.reset();
  for (auto& [grant, copy] : missing) {
    if (!copy) copy = RF_TRY(tree_.mask(grant->place.is_folder()));
    RF_CHECK(attach_mount(copy.get(), tree_.root.get(), grant->place.path));
    mounted_[grant->place.path] = {grant->place.identity, grant->access, std::move(copy)};
  }
  return !missing.empty();
}

void MountLayout::stamp(Scratch& scratch, const GrantPlan& plan) const {
  // What a grant covers, the job cannot reach.
  if (plan.covering(scratch.path) != nullptr) {
    scratch.stamps.clear();
    scratch.stamped = false;
    return;
  }
  if (std::exchange(scratch.stamped, true)) return;
  scratch.stamps.assign({{scratch.path, Stamp::of(scratch.path)}});
  for (const auto& [path, node] : nodes_) {
    if (is_beneath(path, scratch.path) && !mounted_.contains(path)) {
      scratch.stamps.emplace_back(path, Stamp::of(path));
    }
  }
}

Fallible<bool> MountLayout::apply(const GrantPlan& plan, std::uint64_t scratch_size) {
  bool changed = RF_TRY(mount_scratch(scratch_size));
  bool regranted = RF_TRY(unmount_stale(plan));
  changed |= RF_TRY(arrange_nodes(wanted_nodes(plan)));
  regranted |= RF_TRY(mount_missing(plan));
  for (Scratch& scratch : scratch_) {
    // A node may have turned from a mount point into a plain folder.
    const auto is_inside = [&](const auto& node) { return is_beneath(node.first, scratch.path); };
    if (regranted && std::ranges::any_of(nodes_, is_inside)) scratch.stamped = false;
    stamp(scratch, plan);
  }
  return changed || regranted;
}

}  // namespace ringfence
