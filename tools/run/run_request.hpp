#pragma once

#include <functional>

#include "tools/cli/sandbox_flags.hpp"

namespace ringfence {

/// The command line of `run`, which is also that of `ringfence-client`.
class RunRequest {
 public:
  /// The descriptor here that stands for the caller's of that number, or -1.
  using CallersDescriptor = std::function<int(int)>;

  /// Its flags store into this object.
  Usage usage(const std::string& name);
  Result<Job> job_for(const Arguments& arguments, std::string_view make_flags,
                      const CallersDescriptor& callers) const;
  /// What to say before the job starts, and after it has ended.
  Words first_words(const Job& job) const;
  Words last_words(const Job& job, const Record& record, std::span<const Notice> notices) const;

  SandboxSettings sandbox;
  std::string result_path;
  bool shares_jobserver = false;

 private:
  std::optional<std::string> line_;
  bool line_stops_at_errors_ = false;
};

}  // namespace ringfence
