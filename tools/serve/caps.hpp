#pragma once

#include "ringfence/job.hpp"
#include "tools/cli/arguments.hpp"

namespace ringfence {

/// The ceilings that `serve --cap` puts on the limits of every job.
class Caps {
 public:
  /// `text` is KEY=VALUE.
  Status add(std::string_view text);
  /// Call once all are added, before this process raises its own limits. `defaults` are the
  /// server's options for jobs, which it lowers to the caps.
  Status complete(Job& defaults);

  /// Lowers the job's limits to the caps, and sets those that it left out. Returns, as KEY=VALUE,
  /// the caps that are below what the job asked for.
  Words apply(Job& job) const;
  bool has(const std::string& key) const { return given_.contains(key); }
  /// As they were given.
  Words describe() const;

 private:
  Job ceilings_;
  Job if_unset_;  // What a job gets without the key, where that is below the cap.
  std::map<std::string, std::string> given_;
};

}  // namespace ringfence
