// Evidence that the sandbox misled a job that was not watched: what its command names, held against
// what it could see. Each function gives one line, or nothing.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>
#include "core/support/shell_words.hpp"
#include "shim/explain/job_context.hpp"

namespace ringfence {

/// A program that lies outside the system on the host.
struct ForeignProgram {
  std::string path;
  std::string mark;  ///< Of its installation, if it has one.
  bool is_started_by_init = false;
};

/// What a sandbox remembers between jobs, so that one which succeeds costs no search of PATH.
struct KnownPrograms {
  std::string search_path;
  std::map<std::string, std::vector<ForeignProgram>> by_name;
};

using Commands = std::span<const SimpleCommand>;

std::string hint_at_program(const JobContext& context, Commands commands, bool failed,
                            KnownPrograms& known);
std::string hint_at_lost_output(const JobContext& context, Commands commands);
std::string hint_at_failure(const JobContext& context, Commands commands);

/// What is about to vanish with the job, and may be a user's only copy: the visible names in a
/// private home that it did not start in, and what its command names in scratch space.
std::vector<std::string> paths_to_rescue(const JobContext& context,
                                         std::chrono::nanoseconds started);

/// As `Report::hints` has them, for a job that exited.
std::vector<std::string> find_hints(const JobContext& context, bool failed, KnownPrograms& known);

/// A word as the job's shell would take it, if it starts with the home directory or $TMPDIR.
std::string with_home_expanded(const JobContext& context, const std::string& word);

}  // namespace ringfence
