#include "core/os/owned_directory.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr int kDirectoryFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

/// The prefix identifies the host, since other hosts do not see a lock on a network directory.
std::string name_prefix() { return "ringfence-" + hash_text_wide(host_name()).substr(0, 8) + '-'; }

Fallible<Fd> open_for_removal(int parent, const std::string& name) {
  const Fd handle = RF_TRY(open_at(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  if (is_mount_root(handle.get())) return os_error(Stage::file, "remove", name, EBUSY);
  chmod(fd_path(handle.get()).c_str(), S_IRWXU);
  return open_at(handle.get(), ".", kDirectoryFlags);
}

/// Deletes a directory's files and moves its subdirectories up into `top`. True on any progress.
bool flatten_into(int top, const std::string& name, std::uint64_t& lifted) {
  const auto directory = open_for_removal(top, name);
  if (!directory) return false;
  const auto entries = list_directory(directory->get(), ".");
  bool progress = false;
  for (const auto& [child, type] : entries ? *entries : std::vector<DirectoryEntry>()) {
    if (type != DT_DIR) {
      progress |= unlinkat(directory->get(), child.c_str(), 0) == 0;
    } else if (open_for_removal(directory->get(), child)) {
      int moved = 0;
      do {
        const std::string free_name = "lifted-" + std::to_string(++lifted);
        moved = renameat(directory->get(), child.c_str(), top, free_name.c_str());
      } while (moved != 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR));
      progress |= moved == 0;
    }
  }
  return unlinkat(top, name.c_str(), AT_REMOVEDIR) == 0 || progress;
}

}  // namespace

Fallible<OwnedDirectory> OwnedDirectory::create(int root, const std::string& parent,
                                                Remover remover) {
  return create_in(RF_TRY(open_at(root, from_root(parent), O_PATH | O_DIRECTORY)), parent,
                   std::move(remover));
}

Fallible<OwnedDirectory> OwnedDirectory::create_in(Fd parent_fd, const std::string& parent,
                                                   Remover remover) {
  OwnedDirectory made;
  made.parent_ = std::move(parent_fd);
  made.remover_ = std::move(remover);
  while (true) {
    std::uint32_t random = 0;
    RF_CHECK(checked(getrandom(&random, sizeof random, 0), Stage::file, "get random bytes"));
    const std::string name = name_prefix() + std::to_string(random);
    made.path_ = join_path(parent, name);
    if (mkdirat(made.parent_.get(), name.c_str(), S_IRWXU) != 0) {
      if (errno == EEXIST) continue;
      return os_error(Stage::file, "make a directory in", parent);
    }
    // Another process's `sweep` may remove the directory before it is locked.
    auto directory = open_at(made.parent_.get(), name, kDirectoryFlags);
    if (!directory && directory.error().code == ENOENT) continue;
    made.directory_ = RF_TRY(std::move(directory));
    flock(made.fd(), LOCK_EX);
    if (faccessat(made.parent_.get(), name.c_str(), F_OK, 0) == 0) return made;
    made.directory_.reset();
  }
}

void OwnedDirectory::sweep(int root, const std::string& parent, const Remover& remover) {
  if (const auto directory = open_at(root, from_root(parent), O_PATH | O_DIRECTORY))
    sweep_in(directory->get(), remover);
}

void OwnedDirectory::sweep_in(int parent_fd, const Remover& remover) {
  const auto entries = list_directory(parent_fd, ".");
  if (!entries) return;
  const std::string prefix = name_prefix();
  for (const auto& [name, type] : *entries) {
    if (type != DT_DIR || !name.starts_with(prefix)) continue;
    const auto directory = open_at(parent_fd, name, kDirectoryFlags);
    struct stat status {};
    if (directory && fstat(directory->get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(directory->get(), LOCK_EX | LOCK_NB) == 0) {
      remover(parent_fd, name);
    }
  }
}

void OwnedDirectory::unlock() const { flock(fd(), LOCK_UN); }

bool OwnedDirectory::lock_again() const { return flock(fd(), LOCK_EX | LOCK_NB) == 0; }

bool OwnedDirectory::exists() const {
  return faccessat(parent_.get(), std::string(last_name(path_)).c_str(), F_OK, 0) == 0;
}

OwnedDirectory::~OwnedDirectory() {
  if (directory_) remover_(parent_.get(), std::string(last_name(path_)));
}

bool empty_directory(int directory, const std::function<bool(const std::string&)>& stays) {
  const auto entries = list_open_directory(directory);
  return entries && std::ranges::all_of(*entries, [&](const DirectoryEntry& entry) {
           if (stays(entry.name)) return true;
           if (entry.type != DT_DIR) return unlinkat(directory, entry.name.c_str(), 0) == 0;
           remove_tree(directory, entry.name);
           return faccessat(directory, entry.name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
                  errno == ENOENT;
         });
}

// Moving subdirectories up to the top needs three descriptors and no recursion, whatever the depth.
void remove_tree(int parent, const std::string& name) {
  if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return;
  const auto top = open_for_removal(parent, name);
  std::uint64_t lifted = 0;
  for (bool progress = static_cast<bool>(top); progress;) {
    progress = false;
    const auto entries = list_directory(top->get(), ".");
    for (const auto& [child, type] : entries ? *entries : std::vector<DirectoryEntry>()) {
      progress |= type == DT_DIR ? flatten_into(top->get(), child, lifted)
                                 : unlinkat(top->get(), child.c_str(), 0) == 0;
    }
  }
  unlinkat(parent, name.c_str(), top ? AT_REMOVEDIR : 0);
}

}  // namespace ringfence
