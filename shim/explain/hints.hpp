// Finds evidence that the sandbox misled a job that was not watched with `explain`. It compares the
// words of the job's command with what the job could see, and with what it left behind. It assumes
// nothing of what a program does with its arguments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/record/hint.hpp"
#include "core/wire/proxy_messages.hpp"
#include "shim/explain/job_context.hpp"

namespace ringfence {

/// A program that lies outside the system's directories on the host.
struct ForeignProgram {
  std::string path;
  std::string mark;  ///< The file that marks its installation, such as pyvenv.cfg, if there is one.
  bool is_started_by_init = false;  ///< False for the interpreter of a script.
};

/// What a sandbox remembers between jobs, so that a job which succeeds costs no search of PATH.
struct KnownPrograms {
  std::string search_path;
  std::map<std::string, std::vector<ForeignProgram>> by_name;
};

/// Finds hints for a job that exited by itself, on the topics in `Launch::wanted_hints`.
std::vector<Hint> find_hints(const JobContext& context, bool failed, KnownPrograms& known);
/// Hints for a failed job about refused or failed connections, unless `explain` lists them already.
std::vector<Hint> network_hints(const ProxyAnswer& traffic, bool is_explained);

}  // namespace ringfence
