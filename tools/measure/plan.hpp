// What a benchmark runs, and in which order.
#pragma once

#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tools/cli/arguments.hpp"

namespace ringfence {

enum class Order : unsigned char { automatic, interleaved, blocks };

enum class Metric : unsigned char { wall, cpu, memory };

struct Parameter {
  std::string name;
  Words values;
};

struct BenchSettings {
  std::vector<FlagGroup> flags();

  std::optional<std::size_t> runs;
  std::optional<std::size_t> min_runs;
  std::optional<std::size_t> max_runs;
  std::size_t warmup = 0;
  Words setup, prepare, conclude, cleanup, names, outputs;
  std::string reference;
  std::string reference_name;
  std::string input;
  Metric metric = Metric::wall;
  std::optional<double> fail_above;  ///< A fraction, such as 0.05.
  std::vector<Parameter> lists;
  Words scan;
  std::string step;
  std::string shell = "/bin/sh";
  bool no_shell = false;
  /// The exit statuses that do not end the benchmark. An empty set means all of them.
  std::optional<std::set<int>> ignored_failures;
  bool pin = false;
  Order order = Order::automatic;
  std::optional<std::size_t> seed;
};

/// One command to measure, with its parameters filled in.
struct Candidate {
  std::string name;
  Words argv;
  std::string setup, prepare, conclude, cleanup;
  std::map<std::string, std::string> parameters;
  std::string output;   ///< The value of --output.
  std::string pattern;  ///< The name or command, before the parameters were filled in.
  bool is_reference = false;
  std::optional<std::size_t> reference;  ///< The index of the candidate to compare with.
};

/// Puts the value of each parameter in the place of its {NAME}.
std::string fill_in(std::string_view text, const std::map<std::string, std::string>& parameters);

Result<std::vector<Candidate>> plan_candidates(const BenchSettings& settings, const Words& given);
/// The words that run a command line, through the shell or without one.
Result<Words> argv_for(const BenchSettings& settings, const std::string& line);

/// Returns the candidate for each run, in order. Each candidate's runs are spread evenly from start
/// to end, so equal `counts` give rounds, each shuffled separately.
std::vector<std::size_t> interleave(const std::vector<std::size_t>& counts,
                                    std::mt19937_64& random);

}  // namespace ringfence
