#include "shim/filesystem/mount_layout.hpp"

#include <algorithm>
#include <set>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

bool is_alike(const ViewEntry& one, const ViewEntry& other) {
  return one.kind == other.kind && one.access == other.access &&
         one.source.identity == other.source.identity &&
         // The same folder may be mounted twice on the host, with other rights or other mounts in
         // it.
         one.source.path == other.source.path;
}

/// A mount goes with its mount point if the host renames that, and falls off if it is deleted.
/// Its own file may have been deleted too, and linked back. The kernel's name for it tells of all.
bool is_still_at(const Fd& mount, const std::string& path) {
  const auto name = read_link(AT_FDCWD, fd_path(mount.get()));
  return name && *name == path;
}

/// Makes and removes nodes in `folder`, whose path is `base`. True if there was anything to do.
Fallible<bool> change_nodes(int folder, const std::string& base,
                            std::map<std::string, Node>& present,
                            std::map<std::string, Node> wanted) {
  if (wanted == present) return false;
  const auto is_in = [](const auto& nodes, const auto& entry) {
    const auto found = nodes.find(entry.first);
    return found != nodes.end() && found->second == entry.second;
  };
  for (auto entry = present.rbegin(); entry != present.rend(); ++entry) {
    if (is_in(wanted, *entry)) continue;
    const int flags = entry->second.type == Node::Type::folder ? AT_REMOVEDIR : 0;
    RF_CHECK(checked(unlinkat(folder, moved_path(entry->first, base, ".").c_str(), flags),
                     Stage::mount, "remove the mount point", entry->first));
  }
  for (const auto& entry : wanted) {
    if (!is_in(present, entry))
      RF_CHECK(make_node(folder, moved_path(entry.first, base, "."), entry.second));
  }
  present = std::move(wanted);
  return true;
}

}  // namespace

MountLayout::MountLayout(const HostTree& host, RootTree tree)
    : host_(host), tree_(std::move(tree)) {
  for (const ViewEntry& entry : host.base.entries) {
    if (entry.is_scratch()) scratch_.push_back({&entry, entry.destination});
  }
}

Fallible<> MountLayout::discard(Scratch& scratch) {
  if (!scratch.fd) return Ok{};
  RF_CHECK(detach_mount(scratch.fd.get()));
  scratch.fd.reset();
  std::erase_if(mounted_, [&](const auto& entry) { return is_beneath(entry.first, scratch.path); });
  scratch.points.clear();
  scratch.holders.clear();
  scratch.stamps.clear();
  return Ok{};
}

Fallible<> MountLayout::discard_touched() {
  for (Scratch& scratch : scratch_) {
    const bool untouched = std::ranges::all_of(
        scratch.stamps, [](auto& entry) { return entry.second.still_describes(entry.first); });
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
    if (!scratch.covered)
      scratch.covered = RF_TRY(open_without_links(tree_.root.get(), scratch.path));
    scratch.fd = RF_TRY(make_mount(*scratch.entry, {.scratch_size = size}));
    RF_CHECK(attach_mount(scratch.fd.get(), tree_.root.get(), scratch.path));
    scratch.stamped = false;
    changed = true;
  }
  return changed;
}

Fallible<bool> MountLayout::unmount_stale(const View& view) {
  std::set<std::string, std::less<>> stale;
  // A mount stays only if the same mounts are above it, and no job could have moved it.
  const auto stands_firm = [&](std::string_view path) {
    for (path = parent_path(path); path != "/"; path = parent_path(path)) {
      const auto above = mounted_.find(path);
      const bool unsafe = above == mounted_.end()
                              ? view.entries.contains(path)
                              : stale.contains(path) || above->second.entry.is_writable();
      if (unsafe) return false;
    }
    return true;
  };
  // A folder has one name, and a mount point of our own making is out of the host's reach.
  const auto host_could_move = [&](const std::string& path, const ViewEntry& entry) {
    return !entry.source.is_folder() || view.covering(parent_path(path)) != nullptr ||
           host_.base.shows(path) || entry.is_withheld();
  };
  for (const auto& [path, mounted] : mounted_) {
    const auto wanted = view.entries.find(path);
    if (wanted == view.entries.end() || !is_alike(wanted->second, mounted.entry) ||
        !stands_firm(path) ||
        (host_could_move(path, wanted->second) && !is_still_at(mounted.fd, path))) {
      stale.insert(path);
    }
  }
  for (auto path = stale.rbegin(); path != stale.rend(); ++path) {
    RF_CHECK(detach_mount(mounted_.at(*path).fd.get()));
    mounted_.erase(*path);
  }
  return !stale.empty();
}

MountLayout::Nodes MountLayout::wanted_nodes(const View& view) const {
  Nodes wanted;
  const auto want = [&](std::string_view path, Node node) {
    // Within a tree from the host, it exists already.
    if (host_.base.shows(path) || view.covering(parent_path(path)) != nullptr) return;
    for (; path != "/"; path = parent_path(path)) {
      std::string name(path);
      if (tree_.fixed.contains(name)) return;
      if (!wanted.try_emplace(std::move(name), std::exchange(node, {})).second) return;
    }
  };
  for (const auto& [path, grant] : view.entries) {
    want(path, mount_point_for(grant));
  }
  for (const auto& [path, target] : view.links) want(path, {Node::Type::link, target});
  return wanted;
}

Fallible<bool> MountLayout::arrange_nodes(Nodes wanted, const View& view) {
  bool changed = false;
  const auto is_holder = [&](const std::string& path) {
    const auto node = wanted.find(path);
    return node != wanted.end() && node->second.type == Node::Type::folder &&
           !view.entries.contains(path);
  };
  for (Scratch& scratch : scratch_) {
    for (auto holder = scratch.holders.begin(); holder != scratch.holders.end();) {
      if (!is_holder(holder->first)) RF_CHECK(detach_mount(holder->second.get()));
      holder = is_holder(holder->first) ? std::next(holder) : scratch.holders.erase(holder);
    }
    Nodes points;
    std::ranges::copy_if(wanted, std::inserter(points, points.end()),
                         [&](const auto& node) { return parent_path(node.first) == scratch.path; });
    if (!RF_TRY(change_nodes(scratch.fd.get(), scratch.path, scratch.points, std::move(points))))
      continue;
    scratch.stamped = false;
    changed = true;
  }
  changed |= RF_TRY(change_nodes(tree_.writable.get(), "/", nodes_, std::move(wanted)));
  for (Scratch& scratch : scratch_) {
    for (const auto& [path, node] : scratch.points) {
      if (node.type != Node::Type::folder || view.entries.contains(path) ||
          scratch.holders.contains(path))
        continue;
      Fd holder = RF_TRY(clone_mount(scratch.covered.get(), std::string(last_name(path))));
      RF_CHECK(attach_mount(holder.get(), tree_.root.get(), path));
      scratch.holders[path] = std::move(holder);
    }
  }
  return changed;
}

Fallible<bool> MountLayout::mount_missing(const View& view) {
  const MountSupply supply{host_.root.get(), tree_.template_root.get(), scratch_size_};
  std::vector<std::pair<const ViewEntry*, Fd>> missing;
  std::optional<HostVisit> visit;
  for (const auto& [path, entry] : view.entries) {
    if (mounted_.contains(path)) continue;
    Fd& mount = missing.emplace_back(&entry, Fd()).second;
    if (!is_from_host(entry)) continue;
    if (!visit) visit.emplace(RF_TRY(host_.visit()));
    auto copy = make_mount(entry, supply);
    if (!copy) return within("cannot grant " + quote(entry.source.path), copy.error());
    mount = std::move(*copy);
  }
  visit.reset();
  for (auto& [entry, mount] : missing) {
    if (!mount) mount = RF_TRY(make_mount(*entry, supply));
    RF_CHECK(attach_mount(mount.get(), tree_.root.get(), entry->destination));
    // The mount keeps the file's identity from passing to another, so its source is not held.
    const FileIdentity identity = entry->is_withheld()
                                      ? entry->source.identity
                                      : identity_of(mount.get()).value_or(FileIdentity());
    mounted_[entry->destination] = {
        {entry->kind, {.path = entry->source.path, .identity = identity}, {}, entry->access},
        std::move(mount)};
  }
  return !missing.empty();
}

void MountLayout::stamp(Scratch& scratch, const View& view) const {
  // What a grant covers, the job cannot reach.
  if (view.covering(scratch.path) != nullptr) {
    scratch.stamps.clear();
    scratch.stamped = false;
    return;
  }
  if (std::exchange(scratch.stamped, true)) return;
  scratch.stamps.assign({{scratch.path, Stamp::of(scratch.path)}});
  for (const auto& [path, node] : scratch.points) {
    if (node.type == Node::Type::link) scratch.stamps.emplace_back(path, Stamp::of(path));
  }
}

Fallible<bool> MountLayout::apply(const View& view, std::uint64_t scratch_size) {
  bool changed = RF_TRY(mount_scratch(scratch_size));
  changed |= RF_TRY(unmount_stale(view));
  changed |= RF_TRY(arrange_nodes(wanted_nodes(view), view));
  changed |= RF_TRY(mount_missing(view));
  for (Scratch& scratch : scratch_) stamp(scratch, view);
  return changed;
}

}  // namespace ringfence
