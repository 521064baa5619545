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
  /// If this fails, the job must not be run with that write grant.
  virtual Fallible<> add(std::string_view directory) = 0;
  virtual bool contains(std::string_view directory) const = 0;

  // These two are for a published output that is, or holds, a symlink to something outside the
  // job's outputs. Its entry ends in a NUL, which no directory's does.
  Fallible<> add_linking_output(std::string_view path) { return add(std::string(path) + '\0'); }
  bool is_linking_output(std::string_view path) const { return contains(std::string(path) + '\0'); }
};

struct Lookup {
  const FileSystem& files;
  /// Directories that jobs can write. A symlink beneath one is a fault with the code ELOOP.
  std::span<const std::string> untrusted;
  const WriteHistory* history = nullptr;  ///< Directories that other jobs could write.
  bool create_directories = false;
  /// The base view's symlinks. Those in / are not read again, since a change there renews the base.
  const Links* known_links = nullptr;
  bool follows_proc_links = false;  ///< For paths that name this very process's /proc/self.
  /// The job that published a symlink may have had only read access to its target.
  bool is_for_writing = false;

  /// The directory above `path` that jobs can write, if there is one.
  std::optional<std::string_view> untrusted_above(std::string_view path) const;
  /// Fails for a symlink that must not be followed.
  Fallible<> check_link(const std::string& link) const;
};

/// Whether this errno means that the path is missing or forbidden, rather than a passing failure.
bool is_out_of_reach(int code);

/// Resolves `path`. A fault's message gives only the reason, so the caller adds the path.
Fallible<FoundFile> find_file(const Lookup& lookup, const std::string& path);
/// Resolves a list of paths, as `find_file` does. Consecutive files in one directory share the
/// look-up of that directory, and are not held open.
class ListLookup {
 public:
  explicit ListLookup(const Lookup& lookup) : lookup_(lookup) {}
  Fallible<FoundFile> find(const std::string& path);

 private:
  Lookup lookup_;
  std::string named_directory_;
  std::optional<Fallible<FoundFile>>
      directory_;  // Set once a second path is in the same directory.
};

/// The last file that a look-up of `path` reaches before it fails. Empty if that is the root.
std::optional<FoundFile> last_place_on(const Lookup& lookup, const std::string& path);

}  // namespace ringfence
