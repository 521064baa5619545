#include "core/os/foreign_files.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "core/os/thread.hpp"

namespace ringfence {
namespace {

struct statx cached_status(int fd) {
  struct statx status {};
  statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status);
  return status;
}

/// A file system without a disk of its own has a device with the major number 0.
bool closes_at_once(const Fd& file) {
  const struct statx status = cached_status(file.get());
  return status.stx_mode != 0 && (!S_ISREG(status.stx_mode) || status.stx_dev_major != 0);
}

}  // namespace

std::optional<FileIdentity> pipe_identity(int fd) {
  const struct statx status = cached_status(fd);
  if (!S_ISFIFO(status.stx_mode)) return std::nullopt;
  return FileIdentity{makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
}

std::vector<int> ForeignFiles::numbers() const {
  std::vector<int> all;
  std::ranges::transform(files_, std::back_inserter(all), &Fd::get);
  return all;
}

void ForeignFiles::close() {
  std::erase_if(files_, closes_at_once);
  if (files_.empty()) return;
  auto thread = start_thread([files = std::exchange(files_, {})]() mutable { files.clear(); });
  if (thread) thread->detach();
}

}  // namespace ringfence
