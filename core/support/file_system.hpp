// The few questions that path look-ups ask of a file system, so that tests can answer them too.
#pragma once

#include <cerrno>
#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/support/fault.hpp"

namespace ringfence {

/// Tells one file from every other, for as long as it is held open or mounted.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  auto operator<=>(const FileIdentity&) const = default;
};

enum class FileType : std::uint8_t { file, directory, link, pipe, device, other };

/// From the path of each symlink to its target.
using Links = std::map<std::string, std::string>;

/// The real file system's hold on a file.
struct HeldFile;

/// A file that was looked up.
struct Place {
  std::string path;  ///< Without symlinks.
  FileIdentity identity;
  FileType type = FileType::other;
  bool executable = false;               ///< For anyone.
  bool is_ours = false;                  ///< So its mode is ours to change.
  Links links;                           ///< Those on the way to it.
  std::shared_ptr<const HeldFile> held;  ///< So that it cannot be swapped before it is used.

  std::int64_t changed = 0;  ///< Its ctime, in nanoseconds.

  bool is_directory() const { return type == FileType::directory; }
  bool is_special() const { return type >= FileType::pipe; }
};

/// A fault whose message is only the text of `code`, for the caller to add the path to.
inline Fault bare_reason(int code = errno) { return {Stage::grant, code, errno_text(code)}; }

/// A fault's message is the bare reason, for the caller to frame. A null `directory` is the root.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Fails if any name in the path is a symlink.
  virtual Fallible<Place> find_direct(const std::string& path) const = 0;
  /// One name, which is not followed.
  virtual Fallible<Place> find_in(const Place* directory, const std::string& name) const = 0;
  /// The same where the file need not be held, which may cost less.
  virtual Fallible<Place> glance_in(const Place& directory, const std::string& name) const {
    return find_in(&directory, name);
  }
  virtual Fallible<std::string> target_of(const Place& link) const = 0;

  // A file system that is only planned need not support the rest.
  /// It is no fault if the name is taken.
  virtual Fallible<> make_directory(const Place* /*directory*/, const std::string& /*name*/) const {
    return bare_reason(EROFS);
  }
  virtual Fallible<std::vector<std::string>> names_in(const Place& /*directory*/) const {
    return bare_reason(ENOTSUP);
  }
  /// The first 4 KiB of a regular file. Empty if it is none, or cannot be read.
  virtual std::string head_of(const Place& /*file*/) const { return {}; }
};

}  // namespace ringfence
