#pragma once

#include <string>
#include <string_view>

#include "ringfence/result.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// A file's next content. The file stays as it is until `commit`, and without one for good.
///
/// The draft is renamed into place. A device, a pipe or a link must stay what it is, so there, and
/// in a folder that we may not write, the finished draft is copied in.
class Replacement {
 public:
  static Result<Replacement> begin(std::string path);

  Replacement(Replacement&&) noexcept = default;
  Replacement& operator=(Replacement&&) = delete;
  ~Replacement();

  /// Takes the content.
  int fd() const { return draft_.get(); }
  /// Where what was written so far can be read.
  std::string draft_path() const;
  Status commit();

 private:
  Replacement() = default;

  std::string path_;
  std::string draft_name_;  // Empty if it has none, and is to be copied.
  Fd draft_;
};

/// Replaces a file whole, so that a failure leaves the old one.
Status save_file(const std::string& path, std::string_view content);
/// Fails now if there would be nowhere to write later.
Status check_can_save(const std::string& path);

}  // namespace ringfence
