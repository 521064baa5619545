#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/job/needs.hpp"
#include "core/record/hint.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

inline constexpr std::uint64_t kDefaultScratchSize = 1U << 30U;
inline constexpr std::uint64_t kDefaultOutputMax = 1U << 30U;
inline constexpr std::uint64_t kDefaultStreamKeep = 1U << 20U;
inline constexpr std::uint64_t kDefaultFileKeep = 64U << 20U;

/// Where one of a job's three streams leads.
enum class Route : std::uint8_t {
  null,        ///< /dev/null.
  file,        ///< The file that the job names, which init opens.
  descriptor,  ///< One that comes with the request.
  capture,     ///< The same, and a pipe that the supervisor reads.
};

/// The keys that name the files of stdin, stdout and stderr.
inline constexpr std::array kStreamFiles{&Job::stdin_file, &Job::stdout_file, &Job::stderr_file};

/// `stream` is 0, 1 or 2.
Route route_of(const Job& job, std::size_t stream);

/// Zero means that of the caller's terminal.
struct TerminalSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
};

/// One of `files`. The contents follow each other in the job's exchange file, so that they never
/// pass through init's memory, from which the program's `max_rss_bytes` starts.
struct FileToPlace {
  std::string path;
  std::uint64_t size = 0;
  bool executable = false;
};

/// A job as an idle init gets it.
struct Launch {
  /// Its command is in `argv`, its paths are absolute, and the `supervisor_only` keys are unset.
  Job job;
  std::vector<std::string> environment;  ///< NAME=VALUE.
  std::array<Route, 3> routes{};
  std::vector<int> descriptors;  ///< The numbers, from 3 up, of those that follow the streams.
  bool has_cwd = false;          ///< The job named it.
  std::vector<FileToPlace> files;
  std::string directory_alias;  ///< The caller's $PWD, if that is not its directory's real name.
  std::string home;  ///< The caller's $HOME. Init resolves it, or supplies the supervisor's.

  WantedHints wanted_hints{};
  std::vector<unsigned> cpus;  ///< Its own.
  TerminalSize terminal_size;
  std::optional<unsigned> umask;
  std::vector<std::string> protect;  ///< Its client's, beside the supervisor's.
  std::string audit_id;              ///< With the next, the job's, if it has `allow`.
  std::string audit_key;
  bool gets_trust = false;  ///< It is given the certificates that the proxy trusts, and its CA.

  /// Whether a file in memory comes after the streams, for `files` and then for `collect`.
  bool has_exchange() const { return !files.empty() || !job.collect.empty(); }
};

/// From its `environment`.
inline std::optional<std::string_view> variable_of(const Launch& launch, std::string_view name) {
  for (const std::string_view entry : launch.environment) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

/// Turns jobs into launches, against the caller's directory and environment.
class LaunchPlanner {
 public:
  /// `environment` holds NAME=VALUE entries.
  LaunchPlanner(std::string directory, const std::vector<std::string>& environment);

  Launch plan(const Job& job, const Allocation& allocation = {}) const;
  /// A path of the job's, as its launch has it.
  std::string absolute(std::string_view path) const;

 private:
  std::vector<std::string> environment_for(const Job& job) const;

  std::string directory_;
  std::string directory_alias_;
  std::string home_;
  std::map<std::string, std::string> all_variables_;
  std::map<std::string, std::string> default_variables_;
  std::map<std::string, std::string> tool_variables_;  // With the default ones.
};

}  // namespace ringfence
