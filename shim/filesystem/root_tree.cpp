#include "shim/filesystem/root_tree.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr const char* kMaskFolder = "mask-folder";
constexpr const char* kMaskFile = "mask-file";
constexpr MountRights kDeviceRights{.execute = false, .devices = true};

/// Makes nodes on a new tmpfs, with the folders above them.
class Skeleton {
 public:
  explicit Skeleton(int root) : root_(root) {}

  Fallible<> add(const std::string& path, const Node& node = {}) {
    if (path == "/" || !made.insert(path).second) return Ok{};
    RF_CHECK(add(std::string(parent_path(path))));
    return make_node(root_, from_root(path), node);
  }

  Fallible<> mount(const Fd& tree, const std::string& path, Node::Type type = Node::Type::folder) {
    RF_CHECK(add(path, {type, {}}));
    return attach_mount(tree.get(), root_, path);
  }

  std::set<std::string> made;

 private:
  int root_;
};

/// A tmpfs mounted over the root. Paths still lead into the old root until this one is entered.
Fallible<Fd> cover_root(int old_root) {
  Fd root = RF_TRY(new_mount("tmpfs", {{"mode", "755"}}));
  RF_CHECK(attach_mount(root.get(), old_root, "/"));
  return root;
}

Fallible<Fd> clone_mask(int template_root, bool is_folder) {
  return clone_tree(template_root, is_folder ? kMaskFolder : kMaskFile, {.execute = false});
}

Fallible<> mask_private_files(const Host& host, int root) {
  for (const auto& [path, entry] : host.private_files.entries()) {
    auto masked = attach_mount(RF_TRY(clone_mask(root, entry.is_folder)).get(), root, path);
    if (!masked && masked.error().code != ENOENT) return masked;
  }
  return Ok{};
}

Fallible<> switch_root(int root) {
  RF_CHECK(checked(fchdir(root), Stage::mount, "enter the new root"));
  if (syscall(SYS_pivot_root, ".", ".") == 0) return detach_mount(AT_FDCWD);
  // A root in an initramfs cannot be pivoted away. It stays, covered and out of reach.
  if (errno != EINVAL) return os_error(Stage::mount, "switch to the new root");
  return checked(chroot("."), Stage::mount, "switch to the new root");
}

Fallible<> add_devices(const Host& host, Skeleton& skeleton, int template_root) {
  for (const std::string& device : host.system.devices) {
    RF_CHECK(skeleton.mount(RF_TRY(open_without_links(template_root, device)), device,
                            Node::Type::file));
  }
  const Fd terminals = RF_TRY(new_mount("devpts", {{"ptmxmode", "666"}, {"mode", "600"}}));
  RF_CHECK(restrict_mount(terminals.get(), kDeviceRights));
  RF_CHECK(skeleton.mount(terminals, "/dev/pts"));
  for (const auto& [path, target] : {std::pair{"/dev/ptmx", "pts/ptmx"},
                                     {"/dev/fd", "/proc/self/fd"},
                                     {"/dev/stdin", "/proc/self/fd/0"},
                                     {"/dev/stdout", "/proc/self/fd/1"},
                                     {"/dev/stderr", "/proc/self/fd/2"}}) {
    RF_CHECK(skeleton.add(path, {Node::Type::link, target}));
  }
  return Ok{};
}

Fallible<> add_system(const Host& host, Skeleton& skeleton, int template_root) {
  for (const std::string& tree : host.system.trees) {
    RF_CHECK(skeleton.mount(RF_TRY(open_without_links(template_root, tree)), tree));
  }
  for (const auto& [path, target] : host.system.links) {
    RF_CHECK(skeleton.add(path, {Node::Type::link, target}));
  }
  for (const char* folder : kScratchFolders) RF_CHECK(skeleton.add(folder));
  return add_devices(host, skeleton, template_root);
}

/// The kernel allows a new /proc only where another is in full view.
Fallible<Fd> new_proc(const Host& host) {
  const HostVisit visit = RF_TRY(host.visit());
  // This hides init, whose counters tell of earlier jobs.
  return new_mount("proc", {{"hidepid", "ptraceable"}});
}

}  // namespace

Fallible<> make_node(int folder, const std::string& path, const Node& node) {
  int made = 0;
  if (node.type == Node::Type::link) {
    made = symlinkat(node.target.c_str(), folder, path.c_str());
  } else if (node.type == Node::Type::file) {
    made = mknodat(folder, path.c_str(), S_IFREG | 0644, 0);
  } else {
    made = mkdirat(folder, path.c_str(), 0755);
  }
  return checked(made, Stage::mount, "make the mount point", path);
}

Fallible<> enter_template(Host& host, Fd etc) {
  std::vector<std::pair<std::string, Fd>> copies;
  for (const std::string& tree : host.system.trees) {
    const bool is_given = etc && tree == "/etc";
    copies.emplace_back(tree, is_given ? std::exchange(etc, {})
                                       : RF_TRY(clone_tree(host.root.get(), from_root(tree), {})));
  }
  for (const std::string& device : host.system.devices) {
    copies.emplace_back(device,
                        RF_TRY(clone_tree(host.root.get(), from_root(device), kDeviceRights)));
  }
  RF_CHECK(checked(unshare(CLONE_NEWNS), Stage::namespaces, "create a mount namespace"));
  RF_CHECK(host.note_own_mounts());

  const Fd root = RF_TRY(cover_root(RF_TRY(open_at(AT_FDCWD, "/", O_PATH)).get()));
  Skeleton skeleton(root.get());
  for (const auto& [path, copy] : copies) {
    const bool is_device = is_beneath(path, "/dev");
    RF_CHECK(skeleton.mount(copy, path, is_device ? Node::Type::file : Node::Type::folder));
  }
  RF_CHECK(checked(mkdirat(root.get(), kMaskFolder, 0), Stage::mount, "make a mask"));
  RF_CHECK(checked(mknodat(root.get(), kMaskFile, S_IFREG, 0), Stage::mount, "make a mask"));
  RF_CHECK(mask_private_files(host, root.get()));
  return switch_root(root.get());
}

Fallible<> renew_template_etc(const Host& host) {
  Fd copy;
  {
    const HostVisit visit = RF_TRY(host.visit());
    copy = RF_TRY(clone_tree(host.root.get(), "etc", {}));
  }
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  RF_CHECK(checked(chdir("/etc"), Stage::mount, "enter", "/etc"));
  RF_CHECK(detach_mount(AT_FDCWD));
  RF_CHECK(checked(fchdir(root.get()), Stage::mount, "leave", "/etc"));
  RF_CHECK(attach_mount(copy.get(), root.get(), "/etc"));
  return mask_private_files(host, root.get());
}

Fallible<RootTree> RootTree::enter(Host& host) {
  RF_CHECK(host.note_own_mounts());
  const Fd proc = RF_TRY(new_proc(host));
  RootTree tree;
  tree.template_root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  tree.root = RF_TRY(cover_root(tree.template_root.get()));
  tree.writable = RF_TRY(clone_mount(tree.root.get()));

  Skeleton skeleton(tree.root.get());
  RF_CHECK(skeleton.mount(proc, "/proc"));
  tree.writable_proc = RF_TRY(clone_mount(proc.get()));
  // Uid 0 needs no capability to change the settings in /proc/sys.
  RF_CHECK(restrict_mount(proc.get(), {.execute = false}));
  if (!host.bare) RF_CHECK(add_system(host, skeleton, tree.template_root.get()));
  tree.fixed = std::move(skeleton.made);

  RF_CHECK(restrict_mount(tree.root.get(), {}));
  RF_CHECK(checked(fchdir(tree.root.get()), Stage::mount, "enter the new root"));
  RF_CHECK(checked(chroot("."), Stage::mount, "switch to the new root"));
  return tree;
}

Fallible<Fd> RootTree::mask(bool is_folder) const {
  return clone_mask(template_root.get(), is_folder);
}

}  // namespace ringfence
