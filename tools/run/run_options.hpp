#pragma once

#include <functional>

#include "tools/cli/sandbox_flags.hpp"

namespace ringfence {

/// The command line of `ringfence run`. The client and Bazel's wrapper send one to their server.
class RunOptions {
 public:
  /// Maps a descriptor number in the caller's process to our copy of that descriptor, or to -1.
  using CallersDescriptor = std::function<int(int)>;

  /// The returned flags store their values in this object, so it must outlive them.
  Usage usage(const std::string& name);
  /// The job that the parsed options and `command` describe, on the caller's streams.
  Result<Job> job_for(const Words& command, const ClientOptions& caller,
                      const CallersDescriptor& callers) const;

  SandboxSettings sandbox;
  std::string result_path;
  bool shares_jobserver = false;

 private:
  FlagGroup wrapper_flags();
  Result<Words> argv_for(const Words& command) const;

  std::optional<std::string> line_;
  bool line_stops_at_errors_ = false;
  Job fallbacks_;  // Its `net` and `tmp_size` apply if nothing else sets them.
  std::optional<Duration> max_timeout_;
};

/// Where the caller's relative paths start.
inline std::string directory_of(const ClientOptions& caller) {
  return caller.directory.empty() ? "." : caller.directory;
}

}  // namespace ringfence
