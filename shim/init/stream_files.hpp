// Opens the files that a job names as its streams.
#pragma once

#include "core/view/view.hpp"
#include "shim/jail/host.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

/// Refuses a job whose stdout or stderr would empty a file that its command names.
Fallible<> check_stream_files_are_no_inputs(const Host& host, const Launch& launch,
                                            const View& view);

/// Opens one of the job's stream files without blocking, so a named pipe for stdin may have no
/// writer yet. `input` is the job's open stdin, or -1. An output that is the same file is refused.
Fallible<Fd> open_stream_file(const Host& host, const Launch& launch, const View& view,
                              std::size_t stream, const std::string& path, int input,
                              StartWait& wait);

/// Opens the job's `expect_file`. Call it before the stream files are opened, and so emptied.
Fallible<Fd> open_expect_file(const Host& host, const Launch& launch, const View& view);

/// Waits for a named pipe's writer, as a blocking open would, or the job would read EOF at once.
Fallible<> await_writer(int pipe, StartWait& wait);

}  // namespace ringfence
