#include "tools/report/job_result.hpp"

#include <cstring>

#include "tools/io/console.hpp"

namespace ringfence {

EndKind kind_of(const Record& job) {
  switch (job.outcome) {
    case Outcome::exited:
      return job.succeeded() ? EndKind::succeeded : EndKind::failed;
    case Outcome::signaled:
      return EndKind::crashed;
    case Outcome::timed_out:
      return EndKind::timeout;
    case Outcome::limit_exceeded:
      return EndKind::limit;
    case Outcome::cancelled:
      return EndKind::cancelled;
    case Outcome::start_failed:
    case Outcome::lost:
    case Outcome::output_failed:
      break;
  }
  return EndKind::error;
}

std::string result_of(const Record& job) {
  const EndKind kind = kind_of(job);
  if (kind == EndKind::succeeded) return "ok";
  if (kind == EndKind::timeout) return "timeout";
  if (kind == EndKind::failed) return "exit " + std::to_string(job.exit_code.value_or(0));
  if (kind == EndKind::limit && job.limit) return std::string(to_string(*job.limit));
  if (kind != EndKind::crashed) return std::string(to_string(job.outcome));
  const char* name = sigabbrev_np(job.signal.value_or(0));
  return name != nullptr ? std::string("SIG") + name
                         : "signal " + std::to_string(job.signal.value_or(0));
}

std::optional<double> cpu_seconds_of(const Record& job) {
  return job.user && job.sys ? std::optional(in_seconds(*job.user + *job.sys)) : std::nullopt;
}

}  // namespace ringfence
