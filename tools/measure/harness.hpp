// tools/measure implements `ringfence bench`, which times commands as hyperfine does. plan.hpp
// turns the options into candidates, one for each command and set of parameters. `Harness`, below,
// runs them in sandboxes and fills in a `Benchmark` (measurement.hpp). gate.hpp judges regressions,
// and presentation.hpp formats the results. bench_command.cpp calls each step.
#pragma once

#include <map>

#include "ringfence/supervisor.hpp"
#include "tools/advice/advisor.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/signals.hpp"
#include "tools/measure/measurement.hpp"

namespace ringfence {

/// Carries out a benchmark's runs and hooks.
class Harness {
 public:
  Harness(const BenchSettings& settings, const SandboxSettings& sandbox, Supervisor& supervisor,
          Signals& signals, Benchmark& benchmark);

  /// Ends early on an interrupt or a failed run. The failure is stored in the `Measurement`.
  Status run();
  bool has_failed() const { return failed_; }

 private:
  using Indices = std::vector<std::size_t>;

  bool is_stopped() const { return failed_ || signals_.interrupt() != 0; }
  Job job_for(const Candidate& candidate) const;
  Result<std::vector<Record>> run_together(std::vector<Job> jobs);
  Status calibrate();
  Status run_group(const Indices& group);
  Status run_sequence(const Indices& sequence, bool measured);
  Status run_until_decided(const Indices& group);
  std::size_t runs_wanted(std::size_t candidate) const;
  void take(std::size_t candidate, const Record& record, bool measured);
  bool run_hook(std::size_t candidate, std::string Candidate::*hook, std::string_view name,
                const std::string& iteration = {});
  void fail(std::size_t candidate, std::string what, std::string_view stderr_text);
  void show_progress(std::string_view phase, std::size_t done, std::size_t total);

  const BenchSettings& settings_;
  const Job& defaults_;
  Supervisor& supervisor_;
  Signals& signals_;
  Benchmark& benchmark_;
  Advisor advisor_;
  std::mt19937_64 random_;
  std::vector<unsigned> cpus_;
  std::vector<Duration> cost_of_a_run_;  // By candidate; includes hooks and sandbox setup.
  // The number of runs begun, keyed by the candidate and by whether the run is measured.
  std::map<std::pair<std::size_t, bool>, std::size_t> runs_begun_;
  double shell_user_ = 0;
  double shell_system_ = 0;
  Duration draw_at_{};
  bool shows_progress_ = false;
  bool failed_ = false;
};

}  // namespace ringfence
