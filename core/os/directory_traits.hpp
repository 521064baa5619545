#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace ringfence {

/// All that a directory's owner can set on it, or leave in it, but for its times. Much of that
/// would pass on to new files.
class DirectoryTraits {
 public:
  /// `directory` is open for reading. Empty if it cannot be told, as with any extended attribute.
  static std::optional<DirectoryTraits> of(int directory);

  bool operator==(const DirectoryTraits&) const = default;

 private:
  std::array<std::uint64_t, 11> facts_{};
};

}  // namespace ringfence
