#include "shim/explain/watch_filter.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <cerrno>
#include <cstring>
#include "shim/jail/seccomp.hpp"

namespace ringfence {

namespace {

constexpr sock_filter kAllowCall = return_step(SECCOMP_RET_ALLOW);
constexpr sock_filter kAskInit = return_step(SECCOMP_RET_USER_NOTIF);

/// Allows, without asking init, the frequent forms of calls that carry no path or address.
void allow_nameless_calls(FilterProgram& filter) {
  constexpr sock_filter kIfOnDescriptor{BPF_JMP | BPF_JSET | BPF_K, 0, 1, AT_EMPTY_PATH};
  add_for_call(filter, SYS_newfstatat, {load_argument(3), kIfOnDescriptor, kAllowCall});
  add_for_call(filter, SYS_statx, {load_argument(2), kIfOnDescriptor, kAllowCall});
  add_for_call(filter, SYS_sendto, {load_argument(5), skip_step(0, 0, 1), kAllowCall});
}

bool jump_is_taken(const sock_filter& step, std::uint32_t value) {
  switch (BPF_OP(step.code)) {
    case BPF_JEQ:
      return value == step.k;
    case BPF_JGT:
      return value > step.k;
    case BPF_JGE:
      return value >= step.k;
    default:
      return (value & step.k) != 0;
  }
}

}  // namespace

FilterProgram watching_filter(FilterProgram jail, std::span<const long> watched) {
  for (sock_filter& step : jail) {
    if (step.code == kAllowCall.code && (step.k & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO)
      step = kAskInit;
  }
  FilterProgram filter;
  add_for_call(filter, SYS_execve, {load_argument(3), skip_step(kUnwatchedExec, 0, 1), kAllowCall});
  allow_nameless_calls(filter);
  for (const long call : watched) add_for_call(filter, call, {kAskInit});
  filter.push_back(kAllowCall);
  return chain_filters(std::move(jail), filter);
}

std::uint32_t verdict_of(const FilterProgram& filter, const seccomp_data& call) {
  std::uint32_t value = 0;
  for (std::size_t at = 0; at < filter.size(); ++at) {
    const sock_filter& step = filter[at];
    if (step.code == (BPF_RET | BPF_K)) return step.k;
    if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k + sizeof value <= sizeof call) {
      std::memcpy(&value, reinterpret_cast<const char*>(&call) + step.k,
                  sizeof value);  // NOLINT(*-reinterpret-cast): as the kernel reads it
    } else if (step.code == (BPF_ALU | BPF_AND | BPF_K)) {
      value &= step.k;
    } else if (step.code == (BPF_JMP | BPF_JA)) {
      at += step.k;
    } else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K) {
      at += jump_is_taken(step, value) ? step.jt : step.jf;
    } else {
      break;
    }
  }
  // Fail closed: an instruction that this interpreter does not know refuses the call.
  return SECCOMP_RET_ERRNO | EPERM;
}

}  // namespace ringfence
