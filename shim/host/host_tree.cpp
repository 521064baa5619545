#include "shim/host/host_tree.hpp"

#include <dirent.h>
#include <sys/mman.h>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "core/wire/packing.hpp"

namespace ringfence {
namespace {

constexpr auto kRescanInterval = std::chrono::seconds(5);

using Entries = std::map<std::string, PrivateFiles::Entry>;

bool is_private(int directory, const std::string& name, const struct stat& status) {
  const bool is_directory = S_ISDIR(status.st_mode);
  const mode_t needed = is_directory ? S_IROTH | S_IXOTH : S_IROTH;
  if (S_ISSOCK(status.st_mode)) return true;
  if ((status.st_mode & needed) == needed) return false;
  // A file that the caller cannot use either needs no mask to hide it.
  return faccessat(directory, name.c_str(), is_directory ? X_OK : R_OK, 0) == 0 || errno != EACCES;
}

Fallible<> scan(int parent, const std::string& path, Entries& found) {
  const auto directory = open_at(parent, std::string(last_name(path)), O_RDONLY | O_DIRECTORY);
  if (!directory)
    return directory.error().code == ENOENT || directory.error().code == EACCES ? Fallible<>(Ok{})
                                                                                : directory.error();
  for (const auto& [name, type] : RF_TRY(list_open_directory(directory->get()))) {
    if (type == DT_LNK) continue;
    struct stat status {};
    if (fstatat(directory->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == ENOENT || errno == EACCES) continue;
      return os_error(Stage::mount, "inspect", name);
    }
    if (is_private(directory->get(), name, status)) {
      found[join_path(path, name)] = {identity_in(status), type == DT_DIR,
                                      to_duration(status.st_ctim)};
    } else if (type == DT_DIR && (status.st_mode & S_IXOTH) != 0) {
      RF_CHECK(scan(directory->get(), join_path(path, name), found));
    }
  }
  return Ok{};
}

}  // namespace

void members(auto& each, Is<PrivateFiles::Entry> auto& m) {
  all_of(each, m, m.identity, m.is_directory, m.changed);
}

void PrivateFiles::note_scan(const MetadataSnapshot& before, Instant now) {
  snapshot_ = before;
  stale_at_ = before.is_fresh() ? now : now + kRescanInterval;
}

// After any failure here, `refresh` simply scans by itself.
void PrivateFiles::start_scan(int root) {
  const MetadataSnapshot before = MetadataSnapshot::of_last_change(root, "etc");
  Fd result(memfd_create("ringfence", MFD_CLOEXEC));
  auto child = ChildTask::start(0, [&] {
    Entries found;
    return scan(root, "/etc", found) && write_all(result.get(), pack(found)) ? 0 : EIO;
  });
  if (!child) return;
  first_scan_ = std::make_unique<FirstScan>(FirstScan{std::move(*child), std::move(result)});
  note_scan(before, clock_now());
}

void PrivateFiles::take_first_scan() {
  const std::unique_ptr<FirstScan> scan = std::move(first_scan_);
  scan->child.await_end();
  // Other processes share the descriptor's offset.
  const int file = scan->result.get();
  std::string bytes(static_cast<std::size_t>(std::max<off_t>(lseek(file, 0, SEEK_END), 0)), '\0');
  const bool is_read = std::cmp_equal(pread(file, bytes.data(), bytes.size(), 0), bytes.size());
  auto found = is_read ? unpack<Entries>(bytes) : std::nullopt;
  if (found) entries_ = std::move(*found);
  if (!found) snapshot_ = {};
}

Fallible<bool> PrivateFiles::refresh(int root) {
  if (first_scan_) take_first_scan();
  const MetadataSnapshot snapshot = MetadataSnapshot::of_last_change(root, "etc");
  const Instant now = clock_now();
  if (snapshot.matches(snapshot_) && now < stale_at_) return false;
  Entries found;
  RF_CHECK(scan(root, "/etc", found));
  note_scan(snapshot, now);
  std::swap(found, entries_);
  return found != entries_;
}

Fallible<Fd> HostTree::writable_copy_of(int directory) const {
  const InHostNamespace on_host = RF_TRY(visit());
  return clone_tree(directory, "", {.write = true});
}

Fallible<> HostTree::note_own_mounts() {
  own_mounts = RF_TRY(open_at(root.get(), "proc/self/ns/mnt", O_RDONLY));
  return Ok{};
}

}  // namespace ringfence
