#include "core/os/staging_directory.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<Fd> open_shared_directory(int place, const std::string& name) {
  Fd shared = RF_TRY(open_at(place, name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  struct stat outer {};
  struct stat inner {};
  // In a sticky directory such as /tmp, another user could have created this name.
  if (fstat(place, &outer) != 0 || fstat(shared.get(), &inner) != 0 ||
      ((outer.st_mode & S_ISVTX) != 0 && inner.st_uid != geteuid()))
    return Fault{Stage::file, EPERM, "another user owns its " + quote(name)};
  return shared;
}

}  // namespace

const std::string& StagingDirectory::shared_name() {
  static const std::string name = ".ringfence-staging-" + std::to_string(geteuid());
  return name;
}

Fallible<StagingDirectory> StagingDirectory::take(int root, const std::string& place,
                                                  const std::string& shared,
                                                  const OwnedDirectory::Remover& remover) {
  StagingDirectory taken;
  taken.place_ = RF_TRY(open_without_links(root, place));
  taken.shared_ = shared;
  while (true) {
    if (mkdirat(taken.place_.get(), shared.c_str(), S_IRWXU) != 0 && errno != EEXIST)
      return os_error(Stage::file, "write in", place);
    auto parent = open_shared_directory(taken.place_.get(), shared);
    auto own =
        parent ? OwnedDirectory::create_in(std::move(*parent), place, remover) : parent.error();
    if (own) {
      taken.own_.emplace(std::move(*own));
      return taken;
    }
    // On ENOENT, another process has just removed the shared directory, so try again.
    if (own.error().code != ENOENT) return own.error();
  }
}

void StagingDirectory::sweep(int root, const std::string& place, const std::string& shared,
                             const OwnedDirectory::Remover& remover) {
  const auto directory = open_without_links(root, place);
  if (!directory) return;
  if (const auto parent = open_shared_directory(directory->get(), shared)) {
    OwnedDirectory::sweep_in(parent->get(), remover);
    unlinkat(directory->get(), shared.c_str(), AT_REMOVEDIR);
  }
}

StagingDirectory::~StagingDirectory() {
  own_.reset();
  if (place_) unlinkat(place_.get(), shared_.c_str(), AT_REMOVEDIR);
}

}  // namespace ringfence
