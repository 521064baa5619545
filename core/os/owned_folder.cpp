#include "core/os/owned_folder.hpp"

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

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;

/// Names the host, because a lock on a network file system's folder is not seen by other hosts.
std::string name_prefix() { return "ringfence-" + hash_text_wide(host_name()).substr(0, 8) + '-'; }

Fallible<Fd> open_for_removal(int parent, const std::string& name) {
  const Fd handle = RF_TRY(open_at(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  if (is_mount_root(handle.get())) return os_error(Stage::file, "remove", name, EBUSY);
  chmod(fd_path(handle.get()).c_str(), S_IRWXU);
  return open_at(handle.get(), ".", kFolderFlags);
}

/// Deletes a folder's files and lifts its folders into `top`. True if anything was removed.
bool flatten_into(int top, const std::string& name, std::uint64_t& lifted) {
  const auto folder = open_for_removal(top, name);
  if (!folder) return false;
  const auto entries = list_folder(folder->get(), ".");
  bool progress = false;
  for (const auto& [child, type] : entries ? *entries : std::vector<FolderEntry>()) {
    if (type != DT_DIR) {
      progress |= unlinkat(folder->get(), child.c_str(), 0) == 0;
    } else if (open_for_removal(folder->get(), child)) {
      int moved = 0;
      do {
        const std::string free_name = "lifted-" + std::to_string(++lifted);
        moved = renameat(folder->get(), child.c_str(), top, free_name.c_str());
      } while (moved != 0 && (errno == ENOTEMPTY || errno == EEXIST || errno == ENOTDIR));
      progress |= moved == 0;
    }
  }
  return unlinkat(top, name.c_str(), AT_REMOVEDIR) == 0 || progress;
}

}  // namespace

Fallible<OwnedFolder> OwnedFolder::create(int root, const std::string& parent, Remover remover) {
  return create_in(RF_TRY(open_at(root, from_root(parent), O_PATH | O_DIRECTORY)), parent,
                   std::move(remover));
}

Fallible<OwnedFolder> OwnedFolder::create_in(Fd holder, const std::string& parent,
                                             Remover remover) {
  OwnedFolder made;
  made.parent_ = std::move(holder);
  made.remover_ = std::move(remover);
  while (true) {
    std::uint32_t random = 0;
    RF_CHECK(checked(getrandom(&random, sizeof random, 0), Stage::file, "get random bytes"));
    const std::string name = name_prefix() + std::to_string(random);
    made.path_ = join_path(parent, name);
    if (mkdirat(made.parent_.get(), name.c_str(), S_IRWXU) != 0) {
      if (errno == EEXIST) continue;
      return os_error(Stage::file, "make a folder in", parent);
    }
    // Another start's sweep may take the folder before it is locked.
    auto folder = open_at(made.parent_.get(), name, kFolderFlags);
    if (!folder && folder.error().code == ENOENT) continue;
    made.folder_ = RF_TRY(std::move(folder));
    flock(made.fd(), LOCK_EX);
    if (faccessat(made.parent_.get(), name.c_str(), F_OK, 0) == 0) return made;
    made.folder_.reset();
  }
}

void OwnedFolder::sweep(int root, const std::string& parent, const Remover& remover) {
  if (const auto folder = open_at(root, from_root(parent), O_PATH | O_DIRECTORY))
    sweep_in(folder->get(), remover);
}

void OwnedFolder::sweep_in(int holder, const Remover& remover) {
  const auto entries = list_folder(holder, ".");
  if (!entries) return;
  const std::string prefix = name_prefix();
  for (const auto& [name, type] : *entries) {
    if (type != DT_DIR || !name.starts_with(prefix)) continue;
    const auto folder = open_at(holder, name, kFolderFlags);
    struct stat status {};
    if (folder && fstat(folder->get(), &status) == 0 && status.st_uid == geteuid() &&
        flock(folder->get(), LOCK_EX | LOCK_NB) == 0) {
      remover(holder, name);
    }
  }
}

void OwnedFolder::unlock() const { flock(fd(), LOCK_UN); }

bool OwnedFolder::lock_again() const { return flock(fd(), LOCK_EX | LOCK_NB) == 0; }

bool OwnedFolder::exists() const {
  return faccessat(parent_.get(), std::string(last_name(path_)).c_str(), F_OK, 0) == 0;
}

OwnedFolder::~OwnedFolder() {
  if (folder_) remover_(parent_.get(), std::string(last_name(path_)));
}

bool empty_folder(int folder, const std::function<bool(const std::string&)>& stays) {
  const auto entries = list_open_folder(folder);
  return entries && std::ranges::all_of(*entries, [&](const FolderEntry& entry) {
           if (stays(entry.name)) return true;
           if (entry.type != DT_DIR) return unlinkat(folder, entry.name.c_str(), 0) == 0;
           remove_tree(folder, entry.name);
           return faccessat(folder, entry.name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
                  errno == ENOENT;
         });
}

// Flattening needs three descriptors and no stack, whatever the depth.
void remove_tree(int parent, const std::string& name) {
  if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0 || errno == ENOENT) return;
  const auto top = open_for_removal(parent, name);
  std::uint64_t lifted = 0;
  for (bool progress = static_cast<bool>(top); progress;) {
    progress = false;
    const auto entries = list_folder(top->get(), ".");
    for (const auto& [child, type] : entries ? *entries : std::vector<FolderEntry>()) {
      progress |= type == DT_DIR ? flatten_into(top->get(), child, lifted)
                                 : unlinkat(top->get(), child.c_str(), 0) == 0;
    }
  }
  unlinkat(parent, name.c_str(), top ? AT_REMOVEDIR : 0);
}

}  // namespace ringfence
