// core/os wraps Linux system calls, and knows nothing of jobs. It is the only part of core that
// calls the kernel. The wrappers own descriptors through `Fd` (fd.hpp), and return errors as
// `Fallible` values. This file has the general ones, for files, pipes, clocks and processes. The
// others each cover one subject, such as mount_calls.hpp, landlock.hpp and process_tree.hpp.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/types.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"
#include "core/support/timestamp.hpp"

namespace ringfence {

/// A fault "cannot WHAT 'SUBJECT': REASON". It takes views, since allocating could change errno.
Fault os_error(Stage stage, std::string_view what, std::string_view subject = {}, int code = errno);
/// Turns a system call's negative return value into an `os_error`.
Fallible<> checked(long returned, Stage stage, std::string_view what,
                   std::string_view subject = {});
Fallible<Fd> checked_fd(long returned, Stage stage, std::string_view what,
                        std::string_view subject = {});

Fallible<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0666);
/// Whether the real user may access an open file, ignoring the capabilities that a user namespace
/// gives us. `mode` is as for access(2).
bool user_may(int file, int mode);
Fallible<std::string> read_all(int fd, std::size_t most = SIZE_MAX);
Fallible<std::string> read_file(int directory, const std::string& path);
/// Rereads the first 4 KiB of an open file, such as one in /proc. Empty if it cannot be read.
std::string current_text(int file);
/// Waits for room, even if the descriptor is non-blocking.
Fallible<> write_all(int fd, std::string_view bytes);
/// Copies until `from` is at its end.
Fallible<> copy_all(int from, int to);
/// Copies up to `size` bytes from `offset`, without passing them through this process's memory.
/// Returns how many were copied.
Fallible<std::uint64_t> copy_range(int from, std::uint64_t offset, std::uint64_t size, int to);
/// Writes to a file that exists, such as a kernel setting.
Fallible<> write_setting(int directory, const std::string& path, std::string_view text);
Fallible<Fd> new_memory_file();
/// Makes a file from `new_memory_file` read-only for good, and rewinds it.
Fallible<> seal_memory_file(int file);
/// A sealed memfd that holds `bytes`, positioned at its start.
Fallible<Fd> memory_file(std::string_view bytes);
/// A time that no file written from now on will precede. Since Linux 6.13 it is also later than the
/// time of every file written so far. Before that, files of the same clock tick have this very
/// time.
std::chrono::nanoseconds mark_file_time();

struct Pipe {
  Fd read;
  Fd write;
};
Fallible<Pipe> make_pipe(int flags = 0);

struct DirectoryEntry {
  std::string name;
  unsigned char type;  ///< A DT_ value other than DT_UNKNOWN.
};
Fallible<std::vector<DirectoryEntry>> list_directory(int parent, const std::string& path,
                                                     int flags = 0);

/// Rewinds the directory first, so that one descriptor can be listed repeatedly.
Fallible<std::vector<DirectoryEntry>> list_open_directory(int directory);

/// The name under /proc through which a descriptor can be opened again.
std::string fd_path(int fd);
Fallible<std::string> read_link(int directory, const std::string& path);
Fallible<std::string> real_path(const std::string& path);
std::string host_name();
std::optional<std::string> environment_variable(const char* name);
/// This process's environment, as NAME=VALUE entries.
std::vector<std::string> current_environment();
/// The CPUs this process may use.
std::vector<unsigned> usable_cpus();

std::chrono::nanoseconds clock_now(clockid_t clock = CLOCK_MONOTONIC);
Timestamp timestamp_now();
std::chrono::nanoseconds to_duration(timespec time);
timespec to_timespec(std::chrono::nanoseconds duration);
/// Polls `fds`, and returns how many are ready: 0 after `max_wait` or a signal.
int wait_for(std::span<pollfd> fds, std::optional<std::chrono::nanoseconds> max_wait);
/// As `wait_for`, but exits if a job has lowered this process's RLIMIT_NOFILE so far that poll
/// always fails with EINVAL.
int wait_or_exit(std::span<pollfd> fds, std::optional<std::chrono::nanoseconds> max_wait);
bool wait_for(int fd, short events, std::optional<std::chrono::nanoseconds> max_wait);

/// The null-terminated list that exec takes. It points into `texts`.
std::vector<char*> c_strings(const std::vector<std::string>& texts);
/// Like fork, with namespace flags and a pidfd. It avoids clone3, which containers deny.
pid_t clone_process(unsigned long flags, int* pidfd = nullptr);
Fallible<Fd> open_pidfd(pid_t pid);
bool signal_pidfd(int pidfd, int signal);
/// Ends this process as the signal's default action would.
void end_by_signal(int signal);
/// Closes every descriptor from `first_to_close` up, blocks every signal, and restores each
/// signal's default action.
void shed_inherited_state(int first_to_close);

}  // namespace ringfence
