#pragma once

#include <set>
#include <span>
#include <string>

#include "core/os/fd.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// If `path` names a regular file that the caller gave us to write, as with `>>log`, a copy of that
/// descriptor. Such a file is written through it, and never emptied: it is not ours alone.
Fd callers_output_at(const std::string& path);

/// Whether the caller gave us this descriptor.
bool is_callers(int fd);
/// Those from 3 up that these words name, as `<(...)` does.
std::set<int> descriptors_named_in(std::span<const std::string> words);
/// Gives the job each descriptor of the caller's that its command names.
void pass_named_descriptors(Job& job);

/// Otherwise the first file that we open would pass for the missing stream. Writing to a missing
/// stdout still fails.
void fill_closed_streams();

}  // namespace ringfence
