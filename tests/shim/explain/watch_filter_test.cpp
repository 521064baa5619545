#include "shim/explain/watch_filter.hpp"

#include <gtest/gtest.h>
#include <linux/audit.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

namespace ringfence {
namespace {

/// Returns how many of these calls the jail refuses.
int compare_verdicts(const FilterProgram& jail, std::uint32_t abi, std::uint64_t argument) {
  const FilterProgram watching = watching_filter(jail, std::array<long, 1>{SYS_openat});
  int refused = 0;
  for (int number = 0; number < 500; ++number) {
    const seccomp_data call{number, abi, 0, {argument, argument, argument}};
    const std::uint32_t verdict = verdict_of(jail, call);
    const bool is_refused = (verdict & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO;
    const bool is_watched = abi == own_abi() && number == SYS_openat;
    EXPECT_EQ(verdict_of(watching, call),
              is_refused || is_watched ? SECCOMP_RET_USER_NOTIF : verdict)
        << number;
    refused += is_refused ? 1 : 0;
  }
  return refused;
}

TEST(WatchFilter, ItAsksAboutAllThatTheJailRefusesAndLetsTheRestBy) {
  for (const FilterProgram& jail : {namespace_jail_filter(), landlock_jail_filter({}, {7, 8, 9})}) {
    for (const int argument : {0, 1, 7, CLONE_NEWUSER, TIOCSTI, AF_VSOCK}) {
      const int refused = compare_verdicts(jail, own_abi(), static_cast<std::uint64_t>(argument));
      EXPECT_TRUE(refused > 10 && refused < 50) << refused;
      compare_verdicts(jail, AUDIT_ARCH_I386, static_cast<std::uint64_t>(argument));
    }
  }
}

}  // namespace
}  // namespace ringfence
