#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/measure/plan.hpp"

namespace ringfence {

/// The runs of one candidate, in the order in which they ended.
struct Measurement {
  Candidate candidate;
  std::vector<double> times, user, system;
  std::vector<std::uint64_t> memory;
  std::vector<int> exit_codes;
  std::optional<std::string> failure;  ///< What ended its runs early.
  std::string failure_stderr;
};

struct Benchmark {
  std::vector<Measurement> measurements;
  std::size_t seed = 0;
  bool interleaved = true;
  std::optional<double> shell_start;  ///< Subtracted from every time.
};

Words warnings_on(const Measurement& measurement, const Benchmark& benchmark);
/// One sentence for each command against the fastest.
Words conclusions_of(const Benchmark& benchmark);

std::string benchmark_text(const Benchmark& benchmark);
std::string benchmark_json(const Benchmark& benchmark);
std::string benchmark_csv(const Benchmark& benchmark);
std::string benchmark_markdown(const Benchmark& benchmark);
std::string benchmark_html(const Benchmark& benchmark);

}  // namespace ringfence
