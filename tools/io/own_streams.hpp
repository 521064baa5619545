#pragma once

#include <set>
#include <span>
#include <string>

#include "core/os/fd.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// If `path` names a regular file that we inherited open for writing, as with `>>log`, returns a
/// duplicate of that descriptor. Others may write that file too, so it must not be emptied.
Fd callers_output_at(const std::string& path);

/// Whether this descriptor was inherited from the process that started us.
bool is_callers(int fd);
/// The descriptors from 3 up that `words` mention, like the /dev/fd/63 that `<(...)` expands to.
std::set<int> descriptors_named_in(std::span<const std::string> words);
/// Gives the job each inherited descriptor that its command mentions.
void pass_named_descriptors(Job& job);

/// Opens /dev/null on any of descriptors 0 to 2 that is closed, so that no file of ours gets that
/// number. Stdout is opened read-only, so writing to it still fails.
void fill_closed_streams();

}  // namespace ringfence
