#include "shim/jail/seccomp.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include <vector>

#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

#include "seccomp_filters.inc"

std::span<const sock_filter> program_of(SeccompFilter filter) {
  if (filter == SeccompFilter::namespace_jail) return kNamespaceFilter;
  if (filter == SeccompFilter::landlock_jail) return kLandlockFilter;
  return kLandlockHostNetworkFilter;
}

}  // namespace

Fallible<> install_seccomp(SeccompFilter filter, const SupervisorIds& supervisor) {
  std::vector<sock_filter> steps(program_of(filter).begin(), program_of(filter).end());
  for (sock_filter& step : steps) {
    const pid_t id = step.k == kProcessMark  ? supervisor.process
                     : step.k == kThreadMark ? supervisor.thread
                     : step.k == kGroupMark  ? supervisor.group
                                             : 0;
    if (id > 0) step.k = static_cast<unsigned>(id);
  }
  sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
  // Older kernels would otherwise slow the job with mitigations that it lacks outside.
  return checked(
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program),
      Stage::seccomp, "install the seccomp filter");
}

}  // namespace ringfence
