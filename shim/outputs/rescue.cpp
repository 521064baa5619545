#include "shim/outputs/rescue.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/owned_directory.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/view.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMiB = 1U << 20U;
/// The store's size limit. Each directory counts as at least 1 MiB, which bounds their number.
constexpr std::uint64_t kMostMiB = 4096;
constexpr std::size_t kMostCopiesListed = 20;
constexpr int kDeepestCopy = 200;
constexpr auto kMovedFilesStay = 24h * 7;

/// Empty if the file is gone, or is a mount point and so was not made by the job.
std::optional<struct stat> own_file(int directory, const std::string& name) {
  struct stat status {};
  if (fstatat(directory, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      is_mount_root(directory, name))
    return std::nullopt;
  return status;
}

Fallible<Fd> enter(int directory, const std::string& name, int depth) {
  if (depth > kDeepestCopy) return os_error(Stage::produce, "enter", name, ENAMETOOLONG);
  return open_at(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

Fallible<> measure(int directory, const std::string& name, std::chrono::nanoseconds started,
                   TreeSummary& extent, int depth = 0) {
  constexpr std::uint64_t kBlock = 4096;
  const auto status = own_file(directory, name);
  if (!status) return Ok{};
  extent.bytes += kBlock + std::min(static_cast<std::uint64_t>(status->st_size), kMostMiB * kMiB);
  extent.has_moved_file |= is_older(*status, started);
  extent.last_change = std::max(extent.last_change, to_duration(status->st_ctim));
  if (!S_ISDIR(status->st_mode)) return Ok{};
  const Fd inside = RF_TRY(enter(directory, name, depth));
  for (const DirectoryEntry& each : RF_TRY(list_open_directory(inside.get())))
    RF_CHECK(measure(inside.get(), each.name, started, extent, depth + 1));
  return Ok{};
}

Fallible<> copy_tree(int from, const std::string& name, int to, int depth = 0) {
  const auto status = own_file(from, name);
  if (!status) return Ok{};
  if (S_ISLNK(status->st_mode))
    return checked(symlinkat(RF_TRY(read_link(from, name)).c_str(), to, name.c_str()),
                   Stage::produce, "copy", name);
  if (S_ISREG(status->st_mode)) {
    const Fd source = RF_TRY(open_at(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
    const Fd copy = RF_TRY(
        open_at(to, name, O_WRONLY | O_CREAT | O_EXCL, (status->st_mode & ACCESSPERMS) | S_IRUSR));
    RF_CHECK(copy_range(source.get(), 0, static_cast<std::uint64_t>(status->st_size), copy.get()));
    futimens(copy.get(), std::array{status->st_atim, status->st_mtim}.data());
  }
  if (!S_ISDIR(status->st_mode)) return Ok{};
  RF_CHECK(checked(mkdirat(to, name.c_str(), S_IRWXU), Stage::produce, "copy", name));
  const Fd source = RF_TRY(enter(from, name, depth));
  const Fd copy = RF_TRY(enter(to, name, depth));
  for (const DirectoryEntry& each : RF_TRY(list_open_directory(source.get())))
    RF_CHECK(copy_tree(source.get(), each.name, copy.get(), depth + 1));
  return Ok{};
}

/// One job's directory in the rescue store. Its name, such as "TIME-12-moved", encodes all the
/// members, so that no tree has to be measured again.
struct Saved {
  static std::optional<Saved> named(std::string_view name) {
    const auto parts = split(name, '-');
    const auto time = parts.size() == 3 ? to_number<std::int64_t>(parts[0]) : std::nullopt;
    const auto size = time ? to_number<std::uint64_t>(parts[1]) : std::nullopt;
    if (!size) return std::nullopt;
    return Saved{std::chrono::nanoseconds(*time), *size, parts[2] == "moved"};
  }
  std::string name() const {
    return std::to_string(at.count()) + '-' + std::to_string(mib) +
           (has_moved_file ? "-moved" : "-made");
  }

  std::chrono::nanoseconds at;
  std::uint64_t mib;
  bool has_moved_file;
};

/// Evicts the oldest directories until `wanted` fits. A directory with moved files stays for a
/// week, since it probably holds the only copy of them.
Fallible<> make_room(int store, const Saved& wanted) {
  std::vector<Saved> all;
  std::uint64_t total = wanted.mib;
  for (const DirectoryEntry& each : RF_TRY(list_open_directory(store))) {
    if (const auto saved = Saved::named(each.name)) total += all.emplace_back(*saved).mib;
  }
  std::ranges::sort(all, {}, &Saved::at);
  std::vector<Saved> to_go;
  for (const Saved& saved : all) {
    if (total > kMostMiB && !(saved.has_moved_file && saved.at + kMovedFilesStay > wanted.at))
      total -= to_go.emplace_back(saved).mib;
  }
  if (total > kMostMiB) {
    return Fault{Stage::produce, EDQUOT,
                 "it would hold over 4 GiB; take what you need from it and empty it, and let jobs "
                 "remove their scratch files"};
  }
  for (const Saved& saved : to_go) remove_tree(store, saved.name());
  return Ok{};
}

Fallible<std::vector<std::string>> save(const PrivateDirectory& store, int root,
                                        const std::vector<std::string>& paths,
                                        std::chrono::nanoseconds started) {
  const TreeSummary extent = RF_TRY(summarise(root, paths, started));
  const Fd directory = RF_TRY(store.make());
  // The lock is held until the copy is complete, so that no other job takes the space.
  flock(directory.get(), LOCK_EX);
  const Saved saved{clock_now(CLOCK_REALTIME), extent.bytes / kMiB + 1, extent.has_moved_file};
  RF_CHECK(make_room(directory.get(), saved));
  const Fd own = RF_TRY(make_directories(directory.get(), '/' + saved.name(), S_IRWXU));

  const std::string place = join_path(store.path(), saved.name());
  std::vector<std::string> copies;
  for (const std::string& path : paths) {
    const std::string above(parent_path(path));
    const Fd from = RF_TRY(open_again(root, {.path = above}));
    const Fd to = RF_TRY(make_directories(own.get(), above, S_IRWXU));
    RF_CHECK(copy_tree(from.get(), std::string(last_name(path)), to.get()));
    copies.push_back(place + path);
  }
  if (copies.size() > kMostCopiesListed) copies = {place};
  return copies;
}

}  // namespace

PrivateDirectory::PrivateDirectory(int root, const std::string& stem) : root_(root) {
  const auto real = real_path(kVarTmp);
  path_ = join_path(real ? *real : kVarTmp, stem + std::to_string(geteuid()));
}

Fallible<Fd> PrivateDirectory::open() const {
  Fd directory = RF_TRY(open_at(root_, from_root(path_), O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  struct stat status {};
  RF_CHECK(checked(fstat(directory.get(), &status), Stage::file, "inspect", path_));
  if (status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return directory;
  return Fault{Stage::file, EPERM, "other users can change " + quote(path_) + "; have it removed"};
}

Fallible<Fd> PrivateDirectory::make() const {
  auto directory = open();
  if (directory || directory.error().code != ENOENT) return directory;
  if (mkdirat(root_, from_root(path_).c_str(), S_IRWXU) == 0 || errno == EEXIST) return open();
  Fault error = os_error(Stage::file, "make", path_);
  error.message += "; Ringfence needs a /var/tmp that it may write";
  return error;
}

bool is_older(const struct stat& file, std::chrono::nanoseconds started) {
  const timespec limit = to_timespec(started);
  return std::pair(file.st_mtim.tv_sec, file.st_mtim.tv_nsec) <
         std::pair(limit.tv_sec, limit.tv_nsec);
}

Fallible<TreeSummary> summarise(int root, const std::vector<std::string>& paths,
                                std::chrono::nanoseconds started) {
  TreeSummary summary;
  for (const std::string& path : paths) {
    const Fd directory = RF_TRY(open_again(root, {.path = std::string(parent_path(path))}));
    RF_CHECK(measure(directory.get(), std::string(last_name(path)), started, summary));
  }
  return summary;
}

Fallible<std::vector<std::string>> rescue(const PrivateDirectory& store, int root,
                                          const std::vector<std::string>& paths,
                                          std::chrono::nanoseconds started) {
  auto copies = save(store, root, paths, started);
  if (copies) return copies;
  return Fault{Stage::produce, copies.error().code,
               quote(paths.front()) + " vanished with the job, and could not be saved in " +
                   quote(store.path()) + ": " + copies.error().message};
}

}  // namespace ringfence
