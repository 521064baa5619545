// Finds host paths without being led astray by symlinks that a job could have made.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/support/file_system.hpp"

namespace ringfence {

/// Every directory that a job of this supervisor could write, by its real path.
class WriteHistory {
 public:
  virtual ~WriteHistory() = default;
  /// A job must not run with a grant that could not be added.
  virtual Fallible<> add(std::string_view directory) = 0;
  virtual bool contains(std::string_view directory) const = 0;
};

struct Lookup {
  const FileSystem& files;
  /// Directories that jobs can write. A symlink beneath one is a fault with the code ELOOP.
  std::span<const std::string> untrusted;
  const WriteHistory* history = nullptr;  ///< More such directories.
  bool create_directories = false;
  /// Those of the base view. The ones in / need no reading, since a change there renews the base.
  const Links* known_links = nullptr;

  /// The directory above `path` that jobs can write, if there is one.
  std::optional<std::string_view> untrusted_above(std::string_view path) const;
  /// Fails for a symlink that must not be followed.
  Fallible<> check_link(const std::string& link) const;
};

/// Whether a look-up failed because of what is or is not there, and not through a mishap.
bool is_out_of_reach(int code);

/// The fault's message is the bare reason, for the caller to frame.
Fallible<Place> find_place(const Lookup& lookup, const std::string& path);
/// Finds paths in turn, as `find_place` does. Files that follow each other in one directory share
/// its look-up, and are not held.
class ListLookup {
 public:
  explicit ListLookup(const Lookup& lookup) : lookup_(lookup) {}
  Fallible<Place> find(const std::string& path);

 private:
  Lookup lookup_;
  std::string named_directory_;
  std::optional<Fallible<Place>> directory_;  // Once a second path has been in it.
};

/// Where a look-up that fails comes to a halt, unless that is the root.
std::optional<Place> last_place_on(const Lookup& lookup, const std::string& path);

}  // namespace ringfence
