#include "core/os/built_layer.hpp"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr const char* kVersionAttribute = "user.ringfence.layer";
using VersionBuffer = std::array<char, 64>;

std::string version_of(int directory) {
  VersionBuffer version{};
  fgetxattr(directory, kVersionAttribute, version.data(), version.size() - 1);
  return version.data();
}

std::string version_prefix(int top) {
  return std::to_string(identity_of(top).value_or(FileIdentity()).inode) + '-';
}

}  // namespace

const std::string& layer_versions_name() {
  static const std::string name = ".ringfence-layers-" + std::to_string(geteuid());
  return name;
}

std::string new_layer_version(int top) {
  // The inode alone would not do, since the version after next often gets the same one.
  return version_prefix(top) +
         std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
}

void set_layer_version(int directory, const std::string& version) {
  fsetxattr(directory, kVersionAttribute, version.data(), version.size(), 0);
}

std::string layer_version_at(const std::string& path) {
  VersionBuffer version{};
  getxattr(path.c_str(), kVersionAttribute, version.data(), version.size() - 1);
  return version.data();
}

bool is_top_of_layer(int directory) {
  return version_of(directory).starts_with(version_prefix(directory));
}

Fallible<Fd> open_top_of_layer(int inside) {
  if (version_of(inside).empty()) return Fd();
  Fd directory = RF_TRY(open_at(inside, ".", O_RDONLY | O_DIRECTORY));
  for (std::string version; !(version = version_of(directory.get())).empty();) {
    if (version.starts_with(version_prefix(directory.get()))) return directory;
    auto above = open_at(directory.get(), "..", O_RDONLY | O_DIRECTORY);
    if (!above && is_shortage(above.error().code)) return above;
    if (!above || identity_of(above->get()) == identity_of(directory.get())) break;
    directory = std::move(*above);
  }
  return Fd();
}

void mark_in_use(int top) {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  fcntl(top, F_OFD_SETLK, &lock);
}

bool is_in_use(int top) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return fcntl(top, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace ringfence
