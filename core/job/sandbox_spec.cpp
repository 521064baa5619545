#include "core/job/sandbox_spec.hpp"

#include "core/egress/policy.hpp"
#include "core/support/hash_set.hpp"

namespace ringfence {

SandboxSpec SandboxSpec::of(const Job& job) {
  SandboxSpec spec{.host_network = job.net == Network::host,
                   .loopback = job.loopback || !job.allow.empty(),
                   .is_watched = job.explain,
                   .joins_cgroup = !job.join_cgroup.empty()};
  if (job.memory || job.measure) spec.controllers.insert(Controller::memory);
  if (job.pids) spec.controllers.insert(Controller::pids);
  if (job.cpu_time || job.measure) spec.controllers.insert(Controller::cpu_time);
  if (!job.user.empty()) spec.user = UserIds::parse(job.user);
  if (!job.allow.empty()) spec.proxy_ports = EgressPolicy::of(job)->ports();
  if (job.preload.empty()) return spec;
  // A sandbox has one template, so jobs with other interpreters or options go to other sandboxes.
  spec.template_name = join(job.preload, ",");
  for (const std::string& word : job.argv) {
    if (&word != job.argv.data() && !word.starts_with('-')) break;
    spec.template_name += ' ' + word;
  }
  spec.template_name = hash_text_wide(spec.template_name);
  return spec;
}

}  // namespace ringfence

std::size_t std::hash<ringfence::SandboxSpec>::operator()(
    const ringfence::SandboxSpec& spec) const noexcept {
  // A new member that is not named here fails to compile.
  const auto& [host_network, controllers, loopback, user, is_watched, proxy_ports, template_name,
               joins_cgroup] = spec;
  std::size_t sum = (host_network ? 2U : 1U) + (loopback ? 2U : 0U) + (is_watched ? 4U : 0U) +
                    (joins_cgroup ? 8U : 0U);
  for (const auto controller : controllers) sum = sum * 31 + static_cast<std::size_t>(controller);
  for (const auto port : proxy_ports) sum = sum * 31 + port;
  sum = sum * 31 + std::hash<std::string>()(template_name);
  return user ? (sum * 31 + user->user) * 31 + user->group : sum;
}
