#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/measure/plan.hpp"
#include "tools/measure/statistics.hpp"
#include "tools/report/conditions.hpp"

namespace ringfence {

/// The comparison of one command with its reference or the baseline.
struct Judgement {
  std::string against;
  std::optional<Ratio> ratio;  ///< Empty if there was too little to measure.
  bool is_regression = false;
  bool is_undecided = false;  ///< The confidence interval includes the --fail-above limit.
};

/// The runs of one candidate, in the order in which they ended.
struct Measurement {
  std::vector<double> values(Metric metric) const {
    if (metric == Metric::memory) return {memory.begin(), memory.end()};
    std::vector<double> found = metric == Metric::wall ? times : user;
    for (std::size_t run = 0; metric == Metric::cpu && run < found.size(); ++run)
      found[run] += system[run];
    return found;
  }

  Candidate candidate;
  std::vector<double> times, user, system;
  std::vector<std::uint64_t> memory;
  std::vector<int> exit_codes;
  std::size_t failed_runs = 0;         ///< Those that --ignore-failure let count.
  std::optional<std::string> failure;  ///< Why the candidate's runs ended early.
  std::string failure_stderr;
  std::optional<Judgement> judgement;
};

/// How the results are shown to people.
struct Look {
  enum class TimeUnit : unsigned char { microsecond, millisecond, second };
  enum class Sorting : unsigned char { automatic, command, mean };
  enum class Style : unsigned char { automatic, basic, full, nocolor, color, none };

  std::optional<TimeUnit> unit;
  Sorting sorting = Sorting::automatic;
  Style style = Style::automatic;
};

struct Benchmark {
  std::vector<Measurement> measurements;
  std::size_t seed = 0;
  bool interleaved = true;
  std::optional<double> shell_start;  ///< The shell's start-up time, subtracted from each run.
  Metric metric = Metric::wall;
  std::optional<double> fail_above;
  bool has_baseline = false;
  bool is_cut_short = false;
  Look look;
  std::vector<int> success{0};  ///< The exit codes that are no failure.
  Conditions conditions;
};

}  // namespace ringfence
