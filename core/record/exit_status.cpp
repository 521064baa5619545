#include <cerrno>
#include <csignal>

#include "core/support/fault.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

int exit_status(const Record& record) {
  constexpr int kTimedOut = 124;
  constexpr int kFailed = 125;
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  constexpr int kSignalBase = 128;
  switch (record.outcome) {
    case Outcome::exited:
      return record.exit_code.value_or(kFailed);
    case Outcome::signaled:
      return kSignalBase + record.signal.value_or(0);
    case Outcome::timed_out:
      return kTimedOut;
    case Outcome::cancelled:
      return kSignalBase + SIGTERM;
    case Outcome::limit_exceeded:
      return kSignalBase + SIGKILL;
    case Outcome::start_failed:
      if (!record.error || !failed_at(*record.error, Stage::exec)) return kFailed;
      return record.error->code == ENOENT ? kNotFound : kNotExecutable;
    case Outcome::lost:
    case Outcome::output_failed:
      break;
  }
  return kFailed;
}

}  // namespace ringfence
