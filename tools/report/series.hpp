// Decides which jobs of a study belong together. A series is one tool under one set of conditions,
// and gets a column in the tables and a line in the plots. The jobs of a tool form several series
// if they differ in their template or in a label that is a parameter, if a later batch replaced
// some of them, or if they differ in their limits. These are settled in that order.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/report/conditions.hpp"
#include "tools/report/results.hpp"

namespace ringfence {

/// What the jobs of one series have in common.
struct Series {
  std::size_t tool = 0;  ///< The number of their value of --by.
  std::string job_template;
  std::map<std::string, std::optional<std::string>> labels;
  std::size_t run = 1;  ///< It rises with each batch that replaced jobs of the one before.
  Limits limits;

  bool operator<(const Series& other) const {
    return std::tie(tool, job_template, labels, run, limits) <
           std::tie(other.tool, other.job_template, other.labels, other.run, other.limits);
  }
};

inline constexpr std::size_t kMostSeries = 100'000;
Error too_many_cells();

class SeriesFinder {
 public:
  /// Reads all the jobs, and adds them to `tools` and `inputs`, which must outlive the result.
  static Result<SeriesFinder> survey(Results& results, LabelValues& tools, LabelValues& inputs);

  Series series_of(const Record& job) const;
  /// The limits that the job's result stands for. They are its own, unless a later batch with other
  /// limits kept the result.
  Limits limits_of(const Record& job) const;
  /// Whether some repeats may be changed jobs, which only a batch's own records would show.
  bool has_doubtful_repeats() const { return has_doubtful_repeats_; }

 private:
  struct LatestTemplate {
    std::optional<Timestamp> start;
    std::string text;
  };
  /// For the jobs that are alike but for their limits.
  struct SharedLimits {
    Timestamp latest_batch = Timestamp::min();
    Limits limits;  // The highest of the latest batch, or those that stopped a job.
    Limits stopping;
    bool differ = false;
    bool apply_to_all = true;  // Whether every job would have had the same result under them.
  };

  SeriesFinder(const LabelValues& tools, const LabelValues& inputs)
      : tools_(&tools), inputs_(&inputs) {}

  Series by_labels(const Record& job) const;
  Series by_labels_and_run(const Record& job) const;
  Result<std::optional<std::string>> find_parameter(Results& results,
                                                    const std::vector<std::string>& names) const;
  const SharedLimits& shared_limits_of(const Series& series) const;
  Status find_runs(Results& results);
  Status find_shared_limits(Results& results);
  Status check_shared_limits(Results& results);

  const LabelValues* tools_;
  const LabelValues* inputs_;
  std::vector<LatestTemplate> templates_;  // For each tool, for the records that name none.
  std::vector<std::string> parameters_;
  std::map<std::uint64_t, std::vector<Timestamp>> run_starts_;  // By the hash of `by_labels`.
  std::map<std::uint64_t, SharedLimits> limits_;                // By that of `by_labels_and_run`.
  bool has_doubtful_repeats_ = false;
};

/// Says how `one` differs from the other series of its tool, as in "restarts=100, timeout=10 s".
std::string distinction_of(const Series& one, const std::vector<const Series*>& siblings);

}  // namespace ringfence
