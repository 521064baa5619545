#include "shim/jail/owner_filter.hpp"

#include <sys/syscall.h>

#include <array>
#include <cerrno>

#include "shim/jail/filter_steps.hpp"

namespace ringfence {

std::span<const OwnerCall> owner_calls() {
  static constexpr auto kCalls = std::to_array<OwnerCall>({
#ifdef SYS_chown
      {SYS_chown, 1},
      {SYS_lchown, 1},
#endif
      {SYS_fchown, 1},
      {SYS_fchownat, 2},
  });
  return kCalls;
}

FilterProgram refuse_other_owners(UserIds own) {
  constexpr std::uint32_t kUnchanged = ~0U;
  const sock_filter refuse = return_step(SECCOMP_RET_ERRNO | EPERM);
  FilterProgram filter;
  for (const auto& [call, user] : owner_calls()) {
    add_for_call(
        filter, call,
        {load_argument(user), skip_step(kUnchanged, 2, 0), skip_step(own.user, 1, 0), refuse,
         load_argument(user + 1), skip_step(kUnchanged, 2, 0), skip_step(own.group, 1, 0), refuse});
  }
  return filter;
}

}  // namespace ringfence
