#pragma once

#include <optional>

#include "ringfence/record.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

/// What `ringfence-linux-sandbox` asks for beyond the options of `run`, and what it is told.
class ActionRequest {
 public:
  /// They store into this object, and no help shows them.
  FlagGroup flags();
  bool is_asked() const { return network_.has_value(); }
  /// `job` has the server's defaults and RINGFENCE_OPTIONS.
  Status apply_to(Job& job) const;

  /// The wrapper has passed on a signal.
  void note_stop() { was_stopped_ = true; }
  /// Whether it ended by the -T of its wrapper.
  bool is_own_timeout(const Job& job, const Record& record) const {
    return record.outcome == Outcome::timed_out && job.timeout == timeout_ && !record.error;
  }

  /// As Bazel's wrapper would exit. After a stop that Bazel does not know of, it is never 0.
  int status_of(const Job& job, const Record& record) const;
  static std::string usage_of(const Record& record);

 private:
  enum class Reach : std::uint8_t { host, loopback, none };

  std::optional<Reach> network_;
  Duration timeout_{};
  std::vector<Mount> mounts_;
  std::string cgroup_;
  bool has_all_options_ = false;
  bool was_stopped_ = false;
};

}  // namespace ringfence
