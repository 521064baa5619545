#pragma once

#include <string>
#include <vector>

#include "tools/measure/measurement.hpp"

namespace ringfence {

/// Earlier times for each candidate, from a JSON export of ours or of hyperfine's.
class Baseline {
 public:
  /// Fails unless every candidate is in the file, by name and parameters.
  static Result<Baseline> load(const std::string& path, const std::vector<Candidate>& candidates);

  struct Comparison {
    std::string text;
    bool regressed = false;
  };
  /// A regression is one whose whole interval lies above the allowed share, such as 0.05.
  Comparison compare(const Benchmark& benchmark, std::optional<double> allowed) const;

 private:
  std::vector<std::vector<double>> times_;
};

/// "5%" or "5", as 0.05.
Result<double> parse_percentage(std::string_view text);

}  // namespace ringfence
