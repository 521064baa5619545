#include "shim/mounts/root_tree.hpp"

#include <dirent.h>
#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Makes nodes on a new tmpfs, with the directories above them.
class Skeleton {
 public:
  explicit Skeleton(int root) : root_(root) {}

  Fallible<> add(const std::string& path, const Node& node = {}) {
    if (path == "/" || !made.insert(path).second) return Ok{};
    RF_CHECK(add(std::string(parent_path(path))));
    return make_node(root_, from_root(path), node);
  }

  Fallible<> mount(const Fd& tree, const std::string& path, const Node& point = {}) {
    RF_CHECK(add(path, point));
    return attach_mount(tree.get(), root_, path);
  }

  PathSet made;

 private:
  int root_;
};

/// Mounts a tmpfs over the root. Paths still resolve in the old root until the new one is entered.
Fallible<Fd> cover_root(int old_root) {
  Fd root = RF_TRY(new_skeleton());
  RF_CHECK(attach_mount(root.get(), old_root, "/"));
  return root;
}

Fallible<> switch_root(int root) {
  RF_CHECK(checked(fchdir(root), Stage::mount, "enter the new root"));
  if (syscall(SYS_pivot_root, ".", ".") == 0) return detach_mount(AT_FDCWD);
  // pivot_root fails in an initramfs. The old root then stays mounted, but covered and unreachable.
  if (errno != EINVAL) return os_error(Stage::mount, "switch to the new root");
  return make_root(root);
}

/// What a sandbox can get only while it visits the host's mounts.
struct FromHost {
  std::map<std::string, Fd> base;  ///< By destination.
  Fd proc;
  Fd whole_proc;
};

Fallible<FromHost> take_from_host(const HostTree& host, int template_root) {
  FromHost taken;
  if (host.has_own_etc) taken.base["/etc"] = RF_TRY(open_without_links(template_root, "/etc"));
  const InHostNamespace visit = RF_TRY(host.visit());
  for (const ViewEntry& entry : host.base.entries) {
    if (is_from_host(entry) && !taken.base.contains(entry.destination))
      taken.base[entry.destination] = RF_TRY(make_mount(entry, {.host_root = host.root.get()}));
  }
  // The kernel allows a new proc mount only where another is fully visible.
  const unsigned locked = RF_TRY(locked_attributes(host.root.get(), "proc"));
  taken.whole_proc = RF_TRY(new_mount("proc", {}, locked));
  // `hidepid` hides init, whose counters would reveal something about earlier jobs.
  taken.proc = RF_TRY(new_mount("proc", {{"hidepid", "ptraceable"}}, locked));
  return taken;
}

Fallible<> add_base(const BaseView& base, FromHost& from_host, Skeleton& skeleton, RootTree& tree) {
  for (const ViewEntry& entry : base.entries) {
    // Each job chooses the size of its scratch space, so `SandboxMounts` mounts that later.
    if (entry.is_scratch()) {
      RF_CHECK(skeleton.add(entry.destination));
      continue;
    }
    const Fd mount = is_from_host(entry) ? std::move(from_host.base.at(entry.destination))
                                         : RF_TRY(make_mount(entry, {}));
    RF_CHECK(skeleton.mount(mount, entry.destination, mount_point_for(entry)));
    if (entry.kind == EntryKind::terminals)
      tree.terminals = RF_TRY(open_at(mount.get(), ".", O_RDONLY | O_DIRECTORY));
  }
  for (const auto& [path, target] : base.links)
    RF_CHECK(skeleton.add(path, {Node::Type::link, target}));
  return Ok{};
}

}  // namespace

bool owns_proc() {
  // Only a file's owner may use O_NOATIME. `stat` cannot tell user "nobody" from an unmapped owner.
  const auto opened = open_at(AT_FDCWD, "/proc", O_RDONLY | O_NOATIME);
  return geteuid() == 0 || opened || opened.error().code != EPERM;
}

bool ProcTop::is_untouched() const {
  return std::ranges::all_of(snapshots, [](const auto& each) {
    return MetadataSnapshot::of_settings(each.first).matches(each.second);
  });
}

Fallible<ProcTop> restrict_proc(int proc, ProcAccess access) {
  ProcTop top;
  if (access == ProcAccess::read_only) RF_CHECK(restrict_mount(proc, {.execute = false}));
  if (access != ProcAccess::processes_only) return top;
  top.snapshots.emplace_back("/proc", MetadataSnapshot::of_settings("/proc"));
  RF_CHECK(checked(fchdir(proc), Stage::mount, "enter", "/proc"));
  for (const auto& [name, type] : RF_TRY(list_directory(proc, "."))) {
    if (type == DT_LNK) {
      const std::string path = "/proc/" + name;
      top.snapshots.emplace_back(path, MetadataSnapshot::of_settings(path));
    } else if (!to_number<pid_t>(name)) {
      RF_CHECK(bind_in_place(name));
    }
  }
  RF_CHECK(checked(chdir("/"), Stage::mount, "leave", "/proc"));
  RF_CHECK(restrict_tree(proc, {.execute = false}));
  RF_CHECK(make_writable(proc));
  return top;
}

Fallible<> enter_template(HostTree& host, const Fd& etc) {
  RF_CHECK(checked(unshare(CLONE_NEWNS), Stage::namespaces, "create a mount namespace"));
  RF_CHECK(host.note_own_mounts());

  const Fd root = RF_TRY(cover_root(RF_TRY(open_at(AT_FDCWD, "/", O_PATH)).get()));
  Skeleton skeleton(root.get());
  host.has_own_etc = static_cast<bool>(etc);
  if (etc) RF_CHECK(skeleton.mount(etc, "/etc"));
  RF_CHECK(make_masks(root.get()));
  for (const char* point : {kHiddenMountsPoint, kInputsPoint, kGeneratedPoint})
    RF_CHECK(skeleton.add(point));
  return switch_root(root.get());
}

Fallible<RootTree> RootTree::enter(HostTree& host, ProcAccess access) {
  RF_CHECK(host.note_own_mounts());
  RootTree tree;
  tree.template_root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  FromHost from_host = RF_TRY(take_from_host(host, tree.template_root.get()));
  const Fd& proc = from_host.proc;
  tree.root = RF_TRY(cover_root(tree.template_root.get()));

  Skeleton skeleton(tree.root.get());
  RF_CHECK(skeleton.mount(proc, "/proc"));
  tree.whole_proc = RF_TRY(open_at(from_host.whole_proc.get(), ".", O_RDONLY | O_DIRECTORY));
  tree.descriptors = RF_TRY(open_at(tree.whole_proc.get(), "self/fd", O_PATH));
  RF_CHECK(add_base(host.base, from_host, skeleton, tree));
  tree.fixed = std::move(skeleton.made);

  RF_CHECK(restrict_mount(tree.root.get(), {}));
  RF_CHECK(make_root(tree.root.get()));
  tree.proc_top = RF_TRY(restrict_proc(proc.get(), access));
  return tree;
}

Fallible<> RootTree::mask(const PrivateFiles& files) const {
  for (const auto& [path, entry] : files.entries()) {
    const Fd mask = RF_TRY(new_mask(template_root.get(), entry.is_directory));
    auto masked = attach_mount(mask.get(), root.get(), path);
    if (!masked && masked.error().code != ENOENT) return masked;
  }
  return Ok{};
}

bool RootTree::has_open_terminals() const {
  if (!terminals) return false;
  // With no terminal open there are only ".", ".." and "ptmx", and each takes 24 bytes.
  constexpr ssize_t kWithoutAny = 3 * 24;
  alignas(dirent64) std::array<char, 2 * kWithoutAny> entries{};
  return lseek(terminals.get(), 0, SEEK_SET) != 0 ||
         getdents64(terminals.get(), entries.data(), entries.size()) != kWithoutAny;
}

}  // namespace ringfence
