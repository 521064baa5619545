#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ringfence/job.hpp"
#include "tools/input/shell_pattern.hpp"

namespace ringfence {

/// A job with placeholders in its command, id, paths and variables.
class JobTemplate {
 public:
  /// `pattern` has `argv` or `shell`. A command without a placeholder gets the items appended.
  static Result<JobTemplate> make(Job pattern, std::size_t lists);

  Result<Job> expand(const Binding& binding) const;
  bool uses_slot() const { return uses_slot_; }
  /// One of GNU parallel's placeholders that it holds as mere text. Empty if there is none.
  const std::string& foreign() const { return foreign_; }

 private:
  Job pattern_;
  std::optional<ShellPattern> shell_;
  bool uses_slot_ = false;
  std::string foreign_;
};

}  // namespace ringfence
