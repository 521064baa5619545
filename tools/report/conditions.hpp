// The conditions under which jobs ran, which a reader needs in order to judge their figures.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/support/json_writer.hpp"
#include "core/support/timestamp.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// By key, in seconds, bytes or a count.
using Limits = std::map<std::string, double>;

/// The limits that were set for a job. Its record also lists defaults, if the job ran into them.
Limits limits_set_for(const Record& job);
/// For example "10 s" or "512 MiB".
std::string describe_limit(const std::string& key, double amount);

class Conditions {
 public:
  void add(const Record& job) { add(job, limits_set_for(job)); }
  void add(const Record& job, const Limits& limits);
  void add(Machine machine);

  /// One sentence each for the date and the hosts, for each machine, and for the limits.
  std::vector<std::string> sentences() const;
  /// Says what may have made the figures unequal.
  std::vector<std::string> warnings() const;
  /// Writes `hosts`, `started_at`, `machines` and `limits` into an open object.
  void write(JsonWriter& json) const;
  /// The value of a limit, if all the jobs that had the limit had the same.
  std::optional<double> only_value_of(const std::string& key) const;

 private:
  struct Range {
    double least = 0;
    double most = 0;
    std::uint64_t jobs = 0;
  };

  std::string describe_limits() const;

  std::uint64_t started_ = 0;
  std::optional<Timestamp> first_start_, last_start_;
  std::set<std::string> hosts_;
  std::vector<Machine> machines_;
  std::map<std::string, Range> limits_;
  std::uint64_t sampled_ = 0;
  std::uint64_t swapped_ = 0;
  std::uint64_t throttled_ = 0;
};

}  // namespace ringfence
