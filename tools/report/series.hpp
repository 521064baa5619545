// Decides which jobs of a study belong together. A series is one tool under one set of conditions,
// and gets a column in the tables and a line in the plots. The jobs of a tool form several series
// if they differ in their template, in their limits, or on the same input in another label.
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
  std::map<std::string, std::optional<std::string>> labels;
  std::string job_template;
  Limits limits;
  std::size_t run = 1;  ///< Above 1 for a job that took the place of another in a changed batch.

  bool operator<(const Series& other) const {
    return std::tie(tool, labels, job_template, limits, run) <
           std::tie(other.tool, other.labels, other.job_template, other.limits, other.run);
  }
};

inline constexpr std::size_t kMostSeries = 100'000;
Error too_many_cells();

class SeriesFinder {
 public:
  /// Reads all the jobs, and adds them to `tools` and `inputs`, which must outlive the result.
  static Result<SeriesFinder> survey(Results& results, LabelValues& tools, LabelValues& inputs);

  /// Call for each job, in the order of `Results::for_each`.
  Series series_of(const Record& job);

 private:
  /// What the jobs with the same tool, labels and template have for limits.
  struct SharedLimits {
    std::optional<Timestamp> latest_start;
    Limits limits;  // Those of the latest job, or those that stopped a job.
    Limits stopped_at;
    bool differ = false;       // Whether any job had others.
    bool apply_to_all = true;  // Whether those jobs would have ended the same under `limits`.
  };
  struct LatestTemplate {
    std::optional<Timestamp> start;
    std::string text;
  };

  SeriesFinder(const LabelValues& tools, const LabelValues& inputs)
      : tools_(&tools), inputs_(&inputs) {}

  Series without_limits(const Record& job) const;
  Status find_shared_limits(Results& results);
  Status check_shared_limits(Results& results);
  Result<std::optional<std::string>> label_that_varies(Results& results,
                                                       const std::vector<std::string>& names) const;

  const LabelValues* tools_;
  const LabelValues* inputs_;
  std::vector<std::string> labels_;
  std::vector<LatestTemplate> templates_;         // For each tool. Older records name no template.
  std::map<std::uint64_t, SharedLimits> limits_;  // By the hash of `without_limits`.
  std::uint64_t position_ = 0;
  std::map<std::uint64_t, std::map<std::uint64_t, std::size_t>> runs_;  // At `position_`.
};

/// Says how `one` differs from the other series of its tool, as in "restarts=100, timeout=10 s".
std::string distinction_of(const Series& one, const std::vector<const Series*>& siblings);

}  // namespace ringfence
