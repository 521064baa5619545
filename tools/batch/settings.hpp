#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ringfence/result.hpp"
#include "tools/batch/collator.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/input/batch_input.hpp"
#include "tools/results/journal.hpp"

namespace ringfence {

/// The --halt option: stop the batch after so many failures, successes or finished jobs.
struct Halt {
  enum class Counting : std::uint8_t { failures, successes, ends };

  /// Empty for "never".
  static Result<std::optional<Halt>> parse(std::string_view text);
  /// Converts a percentage of the `total` jobs into `count`.
  Status resolve_percentage(std::optional<std::uint64_t> total);
  bool is_met(std::uint64_t succeeded, std::uint64_t failed) const;
  std::string message() const;

  bool now = false;
  Counting counting = Counting::failures;
  std::uint64_t count = 1;
  std::optional<double> share;
};

/// The options of `batch`, most of which `slurm` shares.
struct BatchSettings {
  FlagGroup control_flags();
  FlagGroup output_flags();
  std::vector<Flag> results_flags();
  Journal::Mode journal_mode() const;
  Status check() const;
  bool resumes() const { return resume || resume_failed; }

  SandboxSettings sandbox;
  BatchInput input;
  PrintStyle style;
  std::string results;
  bool resume = false;
  bool resume_failed = false;
  bool overwrite = false;
  bool quiet = false;
  bool has_priorities = false;  ///< The input is known to hold jobs of different priorities.
  std::size_t retries = 0;
  Duration retry_delay = std::chrono::milliseconds(100);
  Duration delay{};  ///< The least time between two starts.
  Duration hold_results{};
  std::optional<Halt> halt;
};

}  // namespace ringfence
