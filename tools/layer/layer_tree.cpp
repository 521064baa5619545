#include "tools/layer/layer_tree.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>

#include "core/os/built_layer.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/whiteouts.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// A private source stays private. Its owner may always enter a directory, and so delete the layer.
mode_t mode_in_layer(const struct stat& source) {
  return (source.st_mode & ACCESSPERMS) | (S_ISDIR(source.st_mode) ? S_IRWXU : S_IRUSR);
}

/// Sizes and times prove nothing, since content stores and archives give all files the same time.
bool has_same_bytes(const std::string& one, const std::string& other) {
  constexpr std::size_t kBlock = 256U << 10U;
  const auto first = open_at(AT_FDCWD, one, O_RDONLY | O_NONBLOCK);
  const auto second = open_at(AT_FDCWD, other, O_RDONLY | O_NONBLOCK);
  std::array<std::array<char, kBlock>, 2> blocks;  // NOLINT(*-member-init): filled by read
  while (first && second) {
    const ssize_t size = read(first->get(), blocks[0].data(), kBlock);
    if (size < 0 || read(second->get(), blocks[1].data(), kBlock) != size ||
        !std::equal(blocks[0].begin(), blocks[0].begin() + size, blocks[1].begin()))
      return false;
    if (size == 0) return true;
  }
  return false;
}

bool is_unchanged(int old, const std::string& path, const ListedFile& file, Transfer transfer) {
  const struct stat& source = file.status;
  const auto there = open_without_links(old, path, O_NOFOLLOW);
  struct stat status {};
  if (!there || fstat(there->get(), &status) != 0 ||
      (status.st_mode & S_IFMT) != (source.st_mode & S_IFMT))
    return false;
  if (S_ISLNK(source.st_mode)) {
    const auto target = read_link(there->get(), "");
    const auto wanted = read_link(AT_FDCWD, from_root(path));
    return target && wanted && *target == *wanted;
  }
  if (is_whiteout(source)) return is_whiteout(status);
  const bool has_its_mode = (status.st_mode & ACCESSPERMS) == mode_in_layer(source);
  if (S_ISDIR(source.st_mode)) {
    const auto names = list_directory(there->get(), ".");
    return has_its_mode && names && names->size() == file.children &&
           is_opaque_directory(fd_path(there->get())) == file.is_opaque;
  }
  const bool is_link_to_source = identity_in(status) == identity_in(source);
  if (transfer == Transfer::link) return is_link_to_source;
  return !is_link_to_source && has_its_mode && status.st_size == source.st_size &&
         to_duration(status.st_mtim) == to_duration(source.st_mtim) &&
         has_same_bytes(fd_path(there->get()), from_root(path));
}

Status copy_into(int fresh, const std::string& name) {
  const Fd source = RF_TRY(open_at(AT_FDCWD, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  RF_CHECK(checked(fstat(source.get(), &status), Stage::file, "inspect", name));
  const Fd copy = RF_TRY(open_at(fresh, name, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
  if (ioctl(copy.get(), FICLONE, source.get()) != 0) {
    if (const auto copied = copy_range(source.get(), 0, INT64_MAX, copy.get()); !copied)
      return os_error(Stage::file, "copy", name, copied.error().code);
  }
  RF_CHECK(
      checked(fchmod(copy.get(), mode_in_layer(status)), Stage::file, "set the mode of", name));
  return checked(futimens(copy.get(), std::array{status.st_atim, status.st_mtim}.data()),
                 Stage::file, "set the times of", name);
}

Status link_into(int fresh, const std::string& name) {
  if (linkat(AT_FDCWD, name.c_str(), fresh, name.c_str(), 0) == 0) return Ok{};
  Fault error = os_error(Stage::file, "link", name);
  error.message += error.code == EXDEV ? "; put the layer on the same mount, or drop --link"
                                       : "; drop --link to copy it";
  return error;
}

Status make_directory_in(int fresh, const std::string& name, const ListedFile& source,
                         const std::string& version) {
  if (name != ".")
    RF_CHECK(checked(mkdirat(fresh, name.c_str(), S_IRWXU), Stage::file, "make", name));
  const Fd made = RF_TRY(open_at(fresh, name, O_RDONLY | O_DIRECTORY));
  set_layer_version(made.get(), version);
  if (source.is_opaque)
    RF_CHECK(checked(fsetxattr(made.get(), kOpaqueAttribute, "y", 1, 0), Stage::file,
                     "mark as opaque", name));
  return checked(fchmod(made.get(), mode_in_layer(source.status)), Stage::file, "set the mode of",
                 name);
}

}  // namespace

PathSet find_unchanged(int old, const FileList& files, Transfer transfer) {
  PathSet unchanged;
  for (const auto& [path, file] : files) {
    if (is_unchanged(old, path, file, transfer)) unchanged.insert(unchanged.end(), path);
  }
  return unchanged;
}

Status fill_layer(int fresh, const FileList& files, Transfer transfer, int old,
                  const PathSet& unchanged) {
  const std::string version = new_layer_version(fresh);
  for (const auto& [path, file] : files) {
    const std::string name = from_root(path);
    if (S_ISDIR(file.status.st_mode)) {
      RF_CHECK(make_directory_in(fresh, name, file, version));
    } else if (is_whiteout(file.status)) {
      RF_CHECK(checked(mknodat(fresh, name.c_str(), S_IFCHR, 0), Stage::file, "copy", name));
    } else if (unchanged.contains(path) && linkat(old, name.c_str(), fresh, name.c_str(), 0) == 0) {
      continue;
    } else if (S_ISLNK(file.status.st_mode)) {
      RF_CHECK(checked(symlinkat(RF_TRY(read_link(AT_FDCWD, name)).c_str(), fresh, name.c_str()),
                       Stage::file, "copy", name));
    } else {
      RF_CHECK(transfer == Transfer::link ? link_into(fresh, name) : copy_into(fresh, name));
    }
  }
  return Ok{};
}

}  // namespace ringfence
