#pragma once

#include "tools/batch/collator.hpp"
#include "tools/batch/halt.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/input/batch_input.hpp"

namespace ringfence {

/// The options of `batch`, most of which `slurm` shares.
struct BatchSettings {
  FlagGroup control_flags();
  FlagGroup output_flags();
  std::vector<Flag> results_flags();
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
  bool has_ranks = false;  ///< The input is known to hold jobs of different priorities.
  std::size_t retries = 0;
  Duration retry_delay = std::chrono::milliseconds(100);
  Duration delay{};  ///< Between two starts.
  Duration hold_results{};
  std::optional<Halt> halt;
};

}  // namespace ringfence
