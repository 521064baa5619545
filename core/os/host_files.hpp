#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "core/support/file_system.hpp"

namespace ringfence {

struct HeldFile {
  Fd fd;  ///< O_PATH.
};

/// The real file system, beneath a root that need not be this process's own.
class HostFiles final : public FileSystem {
 public:
  explicit HostFiles(int root) : root_(root) {}

  Fallible<Place> find_direct(const std::string& path) const override;
  Fallible<Place> find_in(const Place* directory, const std::string& name) const override;
  Fallible<Place> glance_in(const Place& directory, const std::string& name) const override;
  Fallible<std::string> target_of(const Place& link) const override;
  Fallible<> make_directory(const Place* directory, const std::string& name) const override;
  Fallible<std::vector<std::string>> names_in(const Place& directory) const override;
  std::string head_of(const Place& file) const override;

 private:
  int descriptor_or_root(const Place* directory) const;

  int root_;
};

/// For a place that `HostFiles` found.
int descriptor_of(const Place& place);

/// An absolute path in the form that the *at calls take from a root's descriptor.
inline std::string from_root(const std::string& path) {
  return path.size() > 1 ? path.substr(1) : ".";
}

/// Opens a path that holds no symlink, and fails if it does.
Fallible<Fd> open_without_links(int root, const std::string& path, int flags = 0);
/// The same for a directory, which is made if it is missing, along with those above it.
Fallible<Fd> make_directories(int root, const std::string& path, mode_t mode);
/// For a place that is no longer held. A symlink that has since come into its way is a fault.
Fallible<Fd> open_again(int root, const Place& place);

}  // namespace ringfence
