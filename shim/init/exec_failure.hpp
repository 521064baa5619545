// Explains why a program would not run.
#pragma once

#include <string>

#include "core/job/launch.hpp"
#include "core/support/file_system.hpp"

namespace ringfence {

/// Whether a file that the kernel would not execute is text, for /bin/sh to run.
bool is_plain_script(const std::string& program);

/// `program` is as the job sees it; `files` are the host's.
Fault explain_exec_failure(const FileSystem& files, const Launch& launch,
                           const std::string& program, int code);

}  // namespace ringfence
