#pragma once

#include <string>
#include <string_view>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// A file's next content. The file stays as it is until `commit`, and without one for good.
///
/// The draft is renamed into place, or onto the target of a link. That cannot be done for a device,
/// a pipe, or a file in a directory that we may not write: those are written directly. One of the
/// caller's own outputs is added to.
class Replacement {
 public:
  /// Where a lock admits only one, the draft has a fixed name, so that crashes leave no pile.
  enum class Writers : unsigned char { many, one };

  static Result<Replacement> begin(const std::string& path, Writers writers = Writers::many);

  Replacement(Replacement&&) noexcept = default;
  Replacement& operator=(Replacement&&) = delete;
  ~Replacement();

  /// Takes the content.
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

/// A `Replacement`, all at once.
Status save_file(const std::string& path, std::string_view content);
/// Fails now if there would be nowhere to write later.
Status check_can_save(const std::string& path);

}  // namespace ringfence
