#pragma once

#include <cstdint>
#include <span>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

// The first Landlock ABI version that supports each feature.
inline constexpr int kLandlockRenames = 2;
inline constexpr int kLandlockTruncation = 3;
inline constexpr int kLandlockDeviceControl = 5;
inline constexpr int kLandlockScopes = 6;
inline constexpr int kLandlockNamedSockets = 9;

/// The kernel's Landlock ABI, or why it has none.
Fallible<int> landlock_abi();

/// `write` is `scratch` and `connect` together.
enum class Rights : std::uint8_t { list, read, device, connect, scratch, write };

/// Which of the host's Unix sockets a job can connect to by path.
enum class HostSockets : std::uint8_t { all, granted, none };

/// A file that the job inherits open, and may reopen with the same access, as through /dev/stdout.
struct InheritedFile {
  int fd = -1;
  bool reads = false;
  bool writes = false;
};

/// A Landlock ruleset. It denies all file access that is not allowed, as far as the ABI can.
class Ruleset {
 public:
  /// Before ABI 9, `sockets` has no effect.
  static Fallible<Ruleset> create(int abi, HostSockets sockets);

  /// Rights on a directory hold for all beneath it.
  Fallible<> allow(int fd, Rights rights, bool is_directory) const;
  Fallible<> allow_streams(std::span<const InheritedFile> streams) const;
  int fd() const { return fd_.get(); }

 private:
  int add(int fd, std::uint64_t access) const;

  Fd fd_;
  std::uint64_t handled_ = 0;
};

/// Safe between vfork and exec. False, with errno, on failure.
bool enter_ruleset(int ruleset);

}  // namespace ringfence
