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

/// Where one of a job's three streams leads.
enum class Route : std::uint8_t {
  null,        ///< /dev/null.
  file,        ///< The file that the job names, which init opens.
  descriptor,  ///< A descriptor that is passed with the request.
  capture,     ///< As `descriptor`, but it is a pipe that the supervisor reads.
};

/// The keys that name the files of stdin, stdout and stderr.
inline constexpr std::array kStreamFiles{&Job::stdin_file, &Job::stdout_file, &Job::stderr_file};

/// `stream` is 0, 1 or 2.
Route route_of(const Job& job, std::size_t stream);

/// Zero means the size of the caller's terminal.
struct TerminalSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
};

/// One entry of the job's `files`. The contents are concatenated in the exchange file, so that they
/// never pass through init's memory, which would count in the program's `max_rss_bytes`.
struct FileToPlace {
  std::string path;
  std::uint64_t size = 0;
  bool executable = false;
};

/// The request that carries a job to an idle init.
struct Launch {
  /// The job, with its command in `argv`, absolute paths, and the `supervisor_only` keys unset.
  Job job;
  std::vector<std::string> environment;  ///< NAME=VALUE.
  std::array<Route, 3> routes{};
  std::vector<int> descriptors;  ///< The job's numbers, from 3 up, for the extra descriptors.
  bool has_cwd = false;          ///< The job set `cwd` itself.
  std::vector<FileToPlace> files;
  std::string directory_alias;  ///< The caller's $PWD, if it differs from the real directory.
  std::string home;  ///< The caller's $HOME. Init resolves it, or supplies the supervisor's.

  WantedHints wanted_hints{};
  std::vector<unsigned> cpus;  ///< The CPUs reserved for this job.
  TerminalSize terminal_size;
  std::optional<unsigned> umask;
  std::vector<std::string> protect;  ///< The client's protected files, beside the supervisor's.
  std::string audit_id;              ///< The job's id and key, set only if it has `allow`.
  std::string audit_key;
  bool gets_trust = false;  ///< The job gets the certificates that the proxy trusts, and its CA.

  std::size_t running_jobs = 0;  ///< In the whole supervisor.
  bool has_expect = false;       ///< A memfd with the text of `expect` is passed.

  /// Whether the exchange file is passed: a memfd that carries `files` to init and `collect` back.
  bool has_exchange() const { return !files.empty() || !job.collect.empty(); }
};

/// The value of a variable in the launch's `environment`.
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
  /// Resolves a path of the job against the caller's directory, as `plan` does.
  std::string absolute(std::string_view path) const;

 private:
  std::vector<std::string> environment_for(const Job& job) const;

  std::string directory_;
  std::string directory_alias_;
  std::string home_;
  std::map<std::string, std::string> all_variables_;
  std::map<std::string, std::string> default_variables_;
  std::map<std::string, std::string> tool_variables_;  // Includes the default variables.
};

}  // namespace ringfence
