#include "shim/outputs/private_directory.hpp"

#include <sys/stat.h>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/view.hpp"

namespace ringfence {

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

}  // namespace ringfence
