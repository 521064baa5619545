// The interface through which path look-ups reach a file system, so that tests can supply a fake.
#pragma once

#include <cerrno>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/support/fault.hpp"

namespace ringfence {

/// Identifies a file uniquely, for as long as the file is held open or mounted.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 that the compiler compares with
  auto operator<=>(const FileIdentity&) const = default;
};

enum class FileType : std::uint8_t { file, directory, link, pipe, device, other };

/// Maps the path of each symlink to its target.
using Links = std::map<std::string, std::string>;

/// An open descriptor of a real file. core/os/host_files.hpp defines it.
struct HeldFile;

/// A file that was looked up.
struct FoundFile {
  std::string path;  ///< Without symlinks.
  FileIdentity identity;
  FileType type = FileType::other;
  bool executable = false;               ///< Any of the three execute bits is set.
  bool is_ours = false;                  ///< We own the file, and so may change its mode.
  Links links;                           ///< The symlinks that were followed to reach the file.
  std::shared_ptr<const HeldFile> held;  ///< Pins the file, so it cannot be swapped before use.

  std::int64_t changed = 0;  ///< Its ctime, in nanoseconds.

  bool is_directory() const { return type == FileType::directory; }
  bool is_special() const { return type >= FileType::pipe; }
};

/// A fault whose message is only the text of `code`, for the caller to add the path to.
inline Fault bare_reason(int code = errno) { return {Stage::grant, code, errno_text(code)}; }

/// Faults come from `bare_reason`, so the caller adds the path. A null `directory` is the root.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Fails if any name in the path is a symlink.
  virtual Fallible<FoundFile> find_direct(const std::string& path) const = 0;
  /// Looks up one path component, and does not follow it if it is a symlink.
  virtual Fallible<FoundFile> find_in(const FoundFile* directory,
                                      const std::string& name) const = 0;
  /// As `find_in`, but the result need not hold the file open, which may be cheaper.
  virtual Fallible<FoundFile> stat_in(const FoundFile& directory, const std::string& name) const {
    return find_in(&directory, name);
  }
  virtual Fallible<std::string> target_of(const FoundFile& link) const = 0;

  // A simulated file system need not support the remaining calls.
  /// Succeeds also if the name exists already.
  virtual Fallible<> make_directory(const FoundFile* /*directory*/,
                                    const std::string& /*name*/) const {
    return bare_reason(EROFS);
  }
  virtual Fallible<std::vector<std::string>> names_in(const FoundFile& /*directory*/) const {
    return bare_reason(ENOTSUP);
  }
  /// Whether a directory is known to hold no other names than these. It never lists a large one.
  virtual bool holds_only(const std::string& /*directory*/,
                          std::span<const std::string_view> /*names*/) const {
    return false;
  }
  /// The first 4 KiB of a regular file. Empty for any other file, or if it cannot be read.
  virtual std::string head_of(const FoundFile& /*file*/) const { return {}; }
  /// Whether overlayfs takes this file for a whiteout, or for an opaque directory.
  virtual bool hides_lower_layers(const FoundFile& /*file*/) const { return false; }
};

}  // namespace ringfence
