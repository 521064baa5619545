#include "core/record/names.hpp"

#include <cerrno>
#include <csignal>
#include <cstring>

#include "core/support/fault.hpp"
#include "ringfence/record.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence {

std::string_view to_string(Outcome outcome) {
  return kOutcomeNames.at(static_cast<std::size_t>(outcome));
}
std::string_view to_string(Limit limit) { return kLimitNames.at(static_cast<std::size_t>(limit)); }
std::string_view to_string(Jail jail) { return kJailNames.at(static_cast<std::size_t>(jail)); }
std::string_view to_string(Backend backend) {
  return kBackendNames.at(static_cast<std::size_t>(backend));
}

std::optional<std::string_view> errno_name(int code) {
  const char* name = code > 0 ? strerrorname_np(code) : nullptr;
  if (name == nullptr) return std::nullopt;
  return name;
}

int errno_code(std::string_view name) {
  constexpr int kHighest = 255;
  for (int code = 1; code <= kHighest; ++code) {
    if (errno_name(code) == name) return code;
  }
  return 0;
}

std::string_view version() { return RINGFENCE_VERSION; }

int exit_status(const Record& record) {
  constexpr int kTimedOut = 124;
  constexpr int kFailed = 125;
  constexpr int kNotExecutable = 126;
  constexpr int kNotFound = 127;
  constexpr int kSignalBase = 128;
  switch (record.outcome) {
    case Outcome::exited:
      if (record.succeeded()) return 0;
      return record.exit_code == 0 ? 1 : record.exit_code.value_or(kFailed);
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
