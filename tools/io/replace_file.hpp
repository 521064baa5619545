#pragma once

#include <string>
#include <string_view>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Replaces a file atomically. The new content goes to a draft file, which `commit` renames onto
/// the file, or onto its target if it is a symlink. Without a `commit`, the file stays as it was.
///
/// A device, a pipe, or a file in a directory that we may not write is written directly instead. A
/// file that we inherited open for writing is appended to (see `callers_output_at`).
class Replacement {
 public:
  /// Use `one` if a lock excludes other writers. The draft's name then has no PID in it, so the
  /// drafts of crashed runs do not pile up.
  enum class Writers : unsigned char { many, one };

  static Result<Replacement> begin(const std::string& path, Writers writers = Writers::many);

  Replacement(Replacement&&) noexcept = default;
  Replacement& operator=(Replacement&&) = delete;
  ~Replacement();

  /// The descriptor to write the new content to.
  int fd() const { return draft_.get(); }
  /// Where what was written so far can be read.
  const std::string& draft_path() const { return draft_path_; }
  Status commit();

 private:
  Replacement() = default;

  std::string target_;  // Empty if the file is written directly.
  std::string draft_path_;
  Fd draft_;
};

/// Replaces the file at `path` with `content`, through a `Replacement`.
Status save_file(const std::string& path, std::string_view content);
/// Checks that `path` can be written, so that a command can fail before it does its work.
Status check_can_save(const std::string& path);

}  // namespace ringfence
