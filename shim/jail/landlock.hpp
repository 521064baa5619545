#pragma once

#include <cstdint>
#include <span>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

// The first ABI that can do each thing.
inline constexpr int kLandlockRenames = 2;
inline constexpr int kLandlockTruncation = 3;
inline constexpr int kLandlockDeviceControl = 5;
inline constexpr int kLandlockScopes = 6;

/// The kernel's Landlock ABI, or why it has none.
Fallible<int> landlock_abi();

enum class Rights : std::uint8_t { list, read, device, write };

/// Denies all file access but what is allowed, as far as the ABI can.
class Ruleset {
 public:
  static Fallible<Ruleset> create(int abi);

  /// Rights on a folder hold for all beneath it.
  Fallible<> allow(int fd, Rights rights, bool is_folder) const;
  /// Lets the job open its own streams again, as /dev/stdout, in the direction it has them.
  Fallible<> allow_streams(std::span<const int, 3> streams) const;
  int fd() const { return fd_.get(); }

 private:
  int add(int fd, std::uint64_t access) const;

  Fd fd_;
  std::uint64_t handled_ = 0;
};

/// Safe between vfork and exec. False, with errno, on failure.
bool enter_ruleset(int ruleset);

}  // namespace ringfence
