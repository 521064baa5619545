#pragma once

#include <string>
#include <vector>

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// Earlier figures for each candidate, read from a JSON export by `ringfence bench` or hyperfine.
class Baseline {
 public:
  /// Fails unless every candidate is in the file, by name and parameters.
  static Result<Baseline> load(const std::string& path, const std::vector<Candidate>& candidates,
                               Metric metric);

  /// Compares each measurement with the baseline, and sets its `judgement`.
  void judge_all(Benchmark& benchmark) const;
  const std::vector<int>& exit_codes_of(std::size_t candidate) const {
    return exit_codes_.at(candidate);
  }

 private:
  std::vector<std::vector<double>> values_;
  std::vector<std::vector<int>> exit_codes_;
};

/// Parses "5%" or "5" as 0.05.
Result<double> parse_percentage(std::string_view text);

}  // namespace ringfence
