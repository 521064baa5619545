// Thin forms of system calls that return errors as values.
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

namespace ringfence {

/// "cannot WHAT 'SUBJECT': REASON". Its arguments are views, so that errno is still the call's.
Fault os_error(Stage stage, std::string_view what, std::string_view subject = {}, int code = errno);
/// Takes a system call's return value.
Fallible<> checked(long returned, Stage stage, std::string_view what,
                   std::string_view subject = {});
Fallible<Fd> checked_fd(long returned, Stage stage, std::string_view what,
                        std::string_view subject = {});

Fallible<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode = 0666);
/// Whether the user may do this to an open file, whatever capabilities a user namespace lends us.
/// `mode` is as for `access`.
bool user_may(int file, int mode);
Fallible<std::string> read_all(int fd, std::size_t most = SIZE_MAX);
Fallible<std::string> read_file(int directory, const std::string& path);
/// The first 4 KiB that one of the kernel's files says now. Empty if it cannot be read.
std::string current_text(int file);
/// Waits for room, even if the descriptor is non-blocking.
Fallible<> write_all(int fd, std::string_view bytes);
/// To the end of `from`.
Fallible<> copy_all(int from, int to);
/// Up to `size` bytes from `offset`, without passing through this process's memory. Returns how
/// many there were.
Fallible<std::uint64_t> copy_range(int from, std::uint64_t offset, std::uint64_t size, int to);
/// Writes to a file that exists, such as a kernel setting.
Fallible<> write_setting(int directory, const std::string& path, std::string_view text);
/// A sealed file in memory, positioned at its start.
Fallible<Fd> memory_file(std::string_view bytes);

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

/// From its start, wherever the last listing ended.
Fallible<std::vector<DirectoryEntry>> list_open_directory(int directory);

/// The name under /proc through which a descriptor can be opened again.
std::string fd_path(int fd);
Fallible<std::string> read_link(int directory, const std::string& path);
Fallible<std::string> real_path(const std::string& path);
std::string host_name();
std::optional<std::string> environment_variable(const char* name);
/// NAME=VALUE.
std::vector<std::string> current_environment();
/// The CPUs this process may use.
std::vector<unsigned> usable_cpus();

std::chrono::nanoseconds clock_now(clockid_t clock = CLOCK_MONOTONIC);
std::chrono::nanoseconds to_duration(timespec time);
timespec to_timespec(std::chrono::nanoseconds duration);
/// Returns how many are ready; 0 after `patience` or a signal.
int wait_for(std::span<pollfd> fds, std::optional<std::chrono::nanoseconds> patience);
/// As `wait_for`, but it exits if a job has lowered this process's descriptor limit so far that it
/// can never wait again.
int wait_or_exit(std::span<pollfd> fds, std::optional<std::chrono::nanoseconds> patience);
bool wait_for(int fd, short events, std::optional<std::chrono::nanoseconds> patience);

/// The null-terminated list that exec takes. It points into `texts`.
std::vector<char*> c_strings(const std::vector<std::string>& texts);
/// Like fork, with namespaces and a pidfd. Not clone3, which containers deny.
pid_t clone_process(unsigned long flags, int* pidfd = nullptr);
Fallible<Fd> open_pidfd(pid_t pid);
bool signal_pidfd(int pidfd, int signal);
/// Ends this process as the signal's default action would.
void end_by_signal(int signal);
/// Closes every descriptor from `first_to_close` up, blocks every signal, and restores each
/// signal's default action.
void shed_inherited_state(int first_to_close);

}  // namespace ringfence
