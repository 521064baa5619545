// Finds a job's program as a shell on the host would, and explains why one would not run.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/wire/requests.hpp"
#include "shim/filesystem/paths.hpp"

namespace ringfence {

struct Program {
  std::string path;            ///< Absolute, and as it was named.
  std::optional<Place> place;  ///< Empty if it lies behind a symlink that is not trusted.
};

Fallible<Program> find_program(const Lookup& lookup, const Launch& launch, const std::string& cwd,
                               const std::function<bool(const Place&)>& usable);

/// Whether a file that the kernel would not execute is text, for /bin/sh to run.
bool is_plain_script(const std::string& program);

/// `program` is as the job sees it; `root` is the host's.
Fault explain_exec_failure(int root, const std::string& program, int code);

}  // namespace ringfence
