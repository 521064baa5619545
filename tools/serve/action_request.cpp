#include "tools/serve/action_request.hpp"

#include <sys/sysinfo.h>

#include <csignal>

#include "core/support/try.hpp"
#include "tools/run/client_protocol.hpp"

namespace ringfence {

FlagGroup ActionRequest::flags() {
  const auto name = [](std::string_view flag) { return std::string(flag.substr(2)); };
  const auto begin = [this](const Words& values) -> Status {
    network_ = RF_TRY(one_of<Reach>({"host", "loopback", "none"})(values[0]));
    timeout_ = RF_TRY(parse_duration(values[1]));
    return Ok{};
  };
  const auto mount = [this](const Words& values) -> Status {
    const auto access =
        RF_TRY(one_of<MountAccess>({"read", "write", "overlay", "scratch"})(values[0]));
    mounts_.push_back({values[1], values[2], access});
    return Ok{};
  };
  return {"",
          {{name(action_flag::kAction), 0, "NETWORK SECONDS", "", begin},
           {name(action_flag::kMount), 0, "ACCESS FROM TO", "", mount},
           text_flag(name(action_flag::kCgroup), 0, "DIR", "", cgroup_),
           switch_flag(name(action_flag::kEndOfOptions), 0, "", has_all_options_)}};
}

Status ActionRequest::apply_to(Job& job) const {
  if (!has_all_options_)
    return bad_input(
        "RINGFENCE_OPTIONS holds a word that is no option, or an option without its value");
  if (!cgroup_.empty() && (job.memory || job.pids || job.cpu_time))
    return bad_input(
        "-C cannot be honoured beside --memory, --pids or --cpu-time, which need a cgroup of their "
        "own; keep one");
  job.action = {.is_set = true,
                .has_loopback = network_ != Reach::none || !job.allow.empty(),
                .cgroup = cgroup_};
  job.mount.insert(job.mount.end(), mounts_.begin(), mounts_.end());
  if (timeout_ > Duration::zero()) job.timeout = std::min(timeout_, job.timeout.value_or(timeout_));
  if (network_ != Reach::host) job.net = Network::none;
  if (!job.net && job.allow.empty()) job.net = Network::host;
  // As the kernel sizes the original's directories in memory.
  if (struct sysinfo host{}; !job.tmp_size && sysinfo(&host) == 0)
    job.tmp_size = std::uint64_t{host.totalram} * host.mem_unit / 2;
  return Ok{};
}

int ActionRequest::status_of(const Job& job, const Record& record) const {
  constexpr int kBySignal = 128;
  if (record.error || (record.outcome == Outcome::cancelled && !was_stopped_))
    return kActionFailure;
  if (record.outcome == Outcome::limit_exceeded ||
      (record.outcome == Outcome::timed_out && !is_own_timeout(job, record)))
    return kBySignal + SIGKILL;
  return record.exit_code.value_or(kBySignal + record.signal.value_or(SIGKILL));
}

std::string ActionRequest::usage_of(const Record& record) {
  std::string text;
  const auto add = [&](auto number) { (text += std::to_string(number)) += ' '; };
  for (const auto& time : {record.user, record.sys}) {
    const auto micros =
        std::chrono::floor<std::chrono::microseconds>(time.value_or(Duration())).count();
    add(micros / 1'000'000);
    add(micros % 1'000'000);
  }
  add(record.max_rss_bytes.value_or(0) / 1024);
  for (const std::string_view name : kCounterNames) {
    const auto found = record.counters.find(std::string(name));
    add(found == record.counters.end() ? 0 : found->second);
  }
  return text;
}

}  // namespace ringfence
