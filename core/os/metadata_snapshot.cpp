#include "core/os/metadata_snapshot.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cerrno>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

// Indexes into `facts_`.
constexpr std::size_t kChanged = 0;
constexpr std::size_t kWritten = 1;
constexpr std::size_t kInode = 5;
constexpr std::size_t kMode = 7;
constexpr std::size_t kGroup = 8;

}  // namespace

std::int64_t in_nanoseconds(statx_timestamp time) {
  // Wraps for the absurd times that a job can set, which does no harm to a comparison.
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000U +
                                   time.tv_nsec);
}

MetadataSnapshot MetadataSnapshot::without_attributes(int directory, const std::string& path) {
  struct statx status {};
  MetadataSnapshot snapshot;
  snapshot.valid_ =
      statx(directory, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &status) == 0;
  snapshot.facts_ = {in_nanoseconds(status.stx_ctime),
                     in_nanoseconds(status.stx_mtime),
                     in_nanoseconds(status.stx_atime),
                     static_cast<std::int64_t>(status.stx_size),
                     status.stx_nlink,
                     static_cast<std::int64_t>(status.stx_ino),
                     static_cast<std::int64_t>(status.stx_attributes),
                     status.stx_mode,
                     status.stx_gid};
  return snapshot;
}

MetadataSnapshot MetadataSnapshot::of(const std::string& path) {
  MetadataSnapshot snapshot = without_attributes(AT_FDCWD, path);
  snapshot.facts_.back() = llistxattr(path.c_str(), nullptr, 0);
  return snapshot;
}

bool MetadataSnapshot::still_describes(const std::string& path) {
  if (!is_settled_) {
    is_settled_ = !is_fresh();
    return of(path).matches(*this);
  }
  MetadataSnapshot now = without_attributes(AT_FDCWD, path);
  now.facts_.back() = facts_.back();
  return now.matches(*this);
}

MetadataSnapshot MetadataSnapshot::of_access(const std::string& path) {
  constexpr std::size_t kFactsOfContent = 5;
  MetadataSnapshot snapshot = of(path);
  std::fill_n(snapshot.facts_.begin(), kFactsOfContent, 0);
  return snapshot;
}

MetadataSnapshot MetadataSnapshot::of_last_change(int directory, const std::string& path) {
  return without_attributes(directory, path).only({kChanged, kInode, kMode});
}

MetadataSnapshot MetadataSnapshot::of_settings(const std::string& path) {
  return without_attributes(AT_FDCWD, path).only({kChanged, kWritten, kMode, kGroup});
}

MetadataSnapshot MetadataSnapshot::only(std::initializer_list<std::size_t> facts) const {
  MetadataSnapshot part;
  part.valid_ = valid_;
  for (const std::size_t fact : facts) part.facts_.at(fact) = facts_.at(fact);
  return part;
}

bool MetadataSnapshot::is_fresh() const {
  return is_within_a_tick(facts_[kChanged], clock_now(CLOCK_REALTIME));
}

bool is_within_a_tick(std::int64_t changed, std::chrono::nanoseconds now) {
  const auto age = now.count() - changed;
  const bool whole_seconds = changed % 1'000'000'000 == 0;
  return age >= 0 && age < (whole_seconds ? 2'000'000'000 : 20'000'000);
}

std::optional<DirectoryTraits> DirectoryTraits::of(int directory) {
  struct statx status {};
  unsigned long flags = 0;
  fsxattr hints{};
  const auto is_known = [](long returned) {
    return returned == 0 || errno == ENOTTY || errno == ENOTSUP;
  };
  errno = 0;
  if (statx(directory, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) != 0 ||
      !is_known(flistxattr(directory, nullptr, 0)) ||
      !is_known(ioctl(directory, FS_IOC_GETFLAGS, &flags)) ||
      !is_known(ioctl(directory, FS_IOC_FSGETXATTR, &hints)))
    return std::nullopt;
  DirectoryTraits traits;
  traits.facts_ = {status.stx_mode,   status.stx_uid,        status.stx_gid,  status.stx_nlink,
                   status.stx_size,   status.stx_attributes, flags,           hints.fsx_xflags,
                   hints.fsx_extsize, hints.fsx_cowextsize,  hints.fsx_projid};
  return traits;
}

}  // namespace ringfence
