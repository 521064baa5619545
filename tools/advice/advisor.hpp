#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>
#include "ringfence/supervisor.hpp"

namespace ringfence {

/// Puts into words what the sandbox may have had to do with how jobs went. It says each thing once.
class Advisor {
 public:
  using Lines = std::vector<std::string>;

  explicit Advisor(bool gives_hints) : gives_hints_(gives_hints) {}

  /// The line for a notice, which may be a hint.
  std::string pass_on(const Notice& notice);
  /// What a watched job was denied, and earlier ones were not.
  Lines list_denials(const Record& record);
  /// For a job that failed without a hint. Empty if there is nothing to say.
  std::string advise(const Job& job, const Record& record);
  /// Once all jobs have ended: the options that would allow what was denied.
  std::string sum_up() const;

 private:
  std::set<std::pair<std::string, std::string>> listed_;
  std::vector<std::string> cures_;
  bool gives_hints_;
  bool has_hinted_ = false;
  bool watched_a_failure_ = false;
};

/// Whether a job's stderr has the words of an error that a sandbox can cause.
bool sounds_denied(std::string_view text);

}  // namespace ringfence
