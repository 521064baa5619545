#pragma once

#include <cstdint>
#include <span>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

// The first ABI that can do each thing.
inline constexpr int kLandlockRenames = 2;
inline constexpr int kLandlockTruncation = 3;
inline constexpr int kLandlockDeviceControl = 5;
inline constexpr int kLandlockScopes = 6;
inline constexpr int kLandlockNamedSockets = 9;

/// The kernel's Landlock ABI, or why it has none.
Fallible<int> landlock_abi();

/// `write` is `scratch` and `connect` together.
enum class Rights : std::uint8_t { list, read, device, connect, scratch, write };

/// Which Unix sockets from outside the job it can reach by their paths.
enum class HostSockets : std::uint8_t { all, granted, none };

/// A file that the job is given open, and may open again in that direction, as /dev/stdout.
struct HeldRule {
  int fd = -1;
  bool reads = false;
  bool writes = false;
};

/// Denies all file access but what is allowed, as far as the ABI can.
class Ruleset {
 public:
  /// Before ABI 9, `sockets` has no effect.
  static Fallible<Ruleset> create(int abi, HostSockets sockets);

  /// Rights on a directory hold for all beneath it.
  Fallible<> allow(int fd, Rights rights, bool is_directory) const;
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
