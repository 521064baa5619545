// Lets a job say that it reads a directory, so that whoever replaces the directory keeps the old
// one. It is a record lock, which never waits and never meets a user's `flock`.
#pragma once

#include <fcntl.h>

namespace ringfence {

/// The mark lasts while `directory` is open. It must be open for reading.
inline void mark_in_use(int directory) {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  fcntl(directory, F_OFD_SETLK, &lock);
}

inline bool is_in_use(int directory) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return fcntl(directory, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace ringfence
