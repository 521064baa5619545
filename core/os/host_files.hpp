#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/support/file_system.hpp"

namespace ringfence {

struct HeldFile {
  Fd fd;  ///< Opened with O_PATH.
};

/// The real file system, beneath a root that need not be this process's own.
class HostFiles final : public FileSystem {
 public:
  explicit HostFiles(int root) : root_(root) {}

  Fallible<FoundFile> find_direct(const std::string& path) const override;
  Fallible<FoundFile> find_in(const FoundFile* directory, const std::string& name) const override;
  Fallible<FoundFile> stat_in(const FoundFile& directory, const std::string& name) const override;
  Fallible<std::string> target_of(const FoundFile& link) const override;
  Fallible<> make_directory(const FoundFile* directory, const std::string& name) const override;
  Fallible<std::vector<std::string>> names_in(const FoundFile& directory) const override;
  bool holds_only(const std::string& directory,
                  std::span<const std::string_view> names) const override;
  std::string head_of(const FoundFile& file) const override;
  bool hides_lower_layers(const FoundFile& file) const override;

 private:
  int descriptor_or_root(const FoundFile* directory) const;

  int root_;
};

/// The descriptor held by a `FoundFile` that `HostFiles` found.
int descriptor_of(const FoundFile& place);

/// Makes an absolute path relative, for an *at call on a root's descriptor: "/a/b" gives "a/b".
inline std::string from_root(const std::string& path) {
  return path.size() > 1 ? path.substr(1) : ".";
}

/// Opens `path` beneath `root` with O_PATH. Fails if any component is a symlink.
Fallible<Fd> open_without_links(int root, const std::string& path, int flags = 0);
/// Whether a path exists, and no component is a symlink. It is far cheaper than `real_path`.
bool exists_without_links(const std::string& path);
/// As `open_without_links`, for a directory. Creates it and its parents if they are missing.
Fallible<Fd> make_directories(int root, const std::string& path, mode_t mode);
/// Reopens a `FoundFile` that is no longer held open. Fails if its path now contains a symlink.
Fallible<Fd> open_again(int root, const FoundFile& place);

}  // namespace ringfence
