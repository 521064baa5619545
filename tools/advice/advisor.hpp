// tools/advice tells the user when the sandbox may be why a job failed. It turns notices and
// records into lines for stderr: hints, denials, and the options that would allow what was denied.
// It prints nothing itself; `RunSession::closing_lines` in tools/run/session.cpp shows its use.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Remembers what it has said, so that no denial or piece of advice is repeated for a later job.
class Advisor {
 public:
  using Lines = std::vector<std::string>;

  explicit Advisor(bool gives_hints) : gives_hints_(gives_hints) {}

  /// Returns the line to print for a notice, with "hint: " in front if the notice is a hint.
  std::string pass_on(const Notice& notice);
  /// Returns a line for each new denial in the record. Only jobs run with `explain` have denials.
  Lines list_denials(const Record& record);
  /// Returns general advice for a failed job. Empty if none applies, or a hint was already given.
  std::string advise(const Job& job, const Record& record);
  /// Call after the last job. Returns a line with the options that would allow the denials.
  std::string sum_up() const;

 private:
  std::set<std::pair<std::string, std::string>> listed_;
  std::vector<std::string> cures_;
  bool gives_hints_;
  bool has_hinted_ = false;
  bool watched_a_failure_ = false;
};

/// Whether `text`, a job's stderr, contains an error message that a sandbox can cause.
bool sounds_denied(std::string_view text);

}  // namespace ringfence
