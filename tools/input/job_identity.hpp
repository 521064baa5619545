#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/support/hash_set.hpp"
#include "tools/input/job_source.hpp"

namespace ringfence {

/// A hash of the job's key and all else that its result depends on, except for limits and the
/// grants in `defaults`. Records store it for --resume, so the encoding must never change.
std::string identity_of_work(const InputJob& input, const Job& defaults,
                             const std::string& directory);

/// Gives each job of an input its position, id and key, in about ten bytes a job.
class Numbering {
 public:
  /// An id that was used before sets `input.problem`.
  void assign(InputJob& input);

 private:
  bool claim(const std::string& id, bool is_position);

  HashSet ids_;
  std::vector<bool> position_is_id_{false};
  HashSet seen_;
  std::unordered_map<std::uint64_t, std::uint64_t> repeats_;  // Counts of duplicate jobs only.
};

}  // namespace ringfence
