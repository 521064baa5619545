#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/schedule/demand.hpp"

namespace ringfence {

/// Finds jobs that are connected by pipes. A job that runs while its partner is still queued could
/// block for ever, holding the very slot that the partner needs.
class PipePartners {
 public:
  /// The inode numbers of a job's stdin and stdout, if they are pipes.
  struct Pipes {
    std::optional<std::uint64_t> in;
    std::optional<std::uint64_t> out;
  };

  void add(JobId job, Pipes pipes) {
    if (pipes.in || pipes.out) pipes_[job] = pipes;
    if (pipes.in) readers_.emplace(*pipes.in, job);
    if (pipes.out) writers_.emplace(*pipes.out, job);
  }

  void remove(JobId job) {
    const auto known = pipes_.extract(job);
    if (!known) return;
    readers_.erase({known.mapped().in.value_or(0), job});
    writers_.erase({known.mapped().out.value_or(0), job});
  }

  /// All the jobs in the same pipeline, including `job`. Empty if `job` has no partner.
  std::set<JobId> pipeline_of(JobId job) const {
    std::set<JobId> jobs;
    std::set<std::uint64_t> followed;
    for (std::vector next{job}; pipes_.contains(job) && !next.empty();) {
      const Pipes& pipes = pipes_.at(next.back());
      next.pop_back();
      for (const auto pipe : {pipes.in, pipes.out}) {
        if (!pipe || !has_end(readers_, *pipe) || !has_end(writers_, *pipe) ||
            !followed.insert(*pipe).second)
          continue;
        for (const Ends* ends : {&readers_, &writers_}) {
          for (auto end = ends->lower_bound({*pipe, 0}); end != ends->end() && end->first == *pipe;
               ++end) {
            if (jobs.insert(end->second).second) next.push_back(end->second);
          }
        }
      }
    }
    return jobs;
  }

 private:
  using Ends = std::set<std::pair<std::uint64_t, JobId>>;

  static bool has_end(const Ends& ends, std::uint64_t pipe) {
    const auto end = ends.lower_bound({pipe, 0});
    return end != ends.end() && end->first == pipe;
  }

  std::map<JobId, Pipes> pipes_;
  Ends readers_;
  Ends writers_;
};

}  // namespace ringfence
