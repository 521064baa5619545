#include "core/os/directory_traits.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <cerrno>

namespace ringfence {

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
