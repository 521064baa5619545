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
inline constexpr int kLandlockNamedSockets = 9;

/// The kernel's Landlock ABI, or why it has none.
Fallible<int> landlock_abi();

enum class Rights : std::uint8_t { list, read, device, write };

/// A file that the job is given open, and may open again in that direction, as /dev/stdout.
struct HeldRule {
  int fd = -1;
  bool reads = false;
  bool writes = false;
};

/// Denies all file access but what is allowed, as far as the ABI can.
class Ruleset {
 public:
  /// With `own_sockets_only`, no Unix socket from outside the job can be reached by its path.
  static Fallible<Ruleset> create(int abi, bool own_sockets_only = false);

  /// Rights on a folder hold for all beneath it.
  Fallible<> allow(int fd, Rights rights, bool is_folder) const;
  Fallible<> allow_streams(std::span<const HeldRule> streams) const;
  int fd() const { return fd_.get(); }

 private:
  int add(int fd, std::uint64_t access) const;

  Fd fd_;
  std::uint64_t handled_ = 0;
};

/// Safe between vfork and exec. False, with errno, on failure.
bool enter_ruleset(int ruleset);

}  // namespace ringfence
