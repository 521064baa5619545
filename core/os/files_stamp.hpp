#pragma once

#include <optional>
#include <string>

namespace ringfence {

/// Sums up the sizes and times of some files, to tell later whether they are as a job left them.
/// Records store it, so the way to work it out must never change.
class FilesStamp {
 public:
  /// A regular file, or a directory with all that it holds. Anything else adds nothing.
  void add(int file);
  /// Empty if nothing was added.
  std::optional<std::string> text() const;

 private:
  std::string facts_;
};

}  // namespace ringfence
