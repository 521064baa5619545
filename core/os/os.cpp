#include "core/os/os.hpp"

#include <dirent.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

using std::chrono::nanoseconds;

Fault os_error(Stage stage, std::string_view what, std::string_view subject, int code) {
  std::string message = "cannot " + std::string(what);
  if (!subject.empty()) message += ' ' + quote(subject);
  return {stage, code, message + ": " + errno_text(code)};
}

Fallible<> checked(long returned, Stage stage, std::string_view what, std::string_view subject) {
  if (returned < 0) return os_error(stage, what, subject);
  return Ok{};
}

Fallible<Fd> checked_fd(long returned, Stage stage, std::string_view what,
                        std::string_view subject) {
  if (returned < 0) return os_error(stage, what, subject);
  return Fd(static_cast<int>(returned));
}

Fallible<Fd> open_at(int directory, const std::string& path, int flags, mode_t mode) {
  int fd = -1;
  do {
    fd = openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
  } while (fd < 0 && errno == EINTR);
  return checked_fd(fd, Stage::file, "open", path);
}

namespace {

/// Passes each block to `take`, up to the end. It waits even if the descriptor is non-blocking.
template <std::size_t BlockSize>
Fallible<> read_blocks(int fd, auto take) {
  std::array<char, BlockSize> block;  // NOLINT(*-member-init): filled by read
  while (true) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count == 0) return Ok{};
    if (count > 0) {
      RF_CHECK(take(std::string_view(block.data(), static_cast<std::size_t>(count))));
    } else if (errno == EAGAIN) {
      wait_for(fd, POLLIN, std::nullopt);
    } else if (errno != EINTR) {
      return os_error(Stage::file, "read");
    }
  }
}

}  // namespace

bool user_may(int file, int mode) {
  return access(fd_path(file).c_str(), mode) == 0 || errno != EACCES;
}

Fallible<std::string> read_all(int fd, std::size_t most) {
  std::string bytes;
  RF_CHECK(read_blocks<4096>(fd, [&](std::string_view block) -> Fallible<> {
    bytes += block;
    if (bytes.size() > most)
      return Fault{Stage::input, EFBIG,
                   "it is over the limit of " + std::to_string(most >> 20U) + " MiB"};
    return Ok{};
  }));
  return bytes;
}

Fallible<> copy_all(int from, int to) {
  return read_blocks<65536>(from, [&](std::string_view block) { return write_all(to, block); });
}

Fallible<std::uint64_t> copy_range(int from, std::uint64_t offset, std::uint64_t size, int to) {
  auto at = static_cast<off_t>(offset);
  std::uint64_t copied = 0;
  for (ssize_t count = 1; count > 0 && copied < size; copied += static_cast<std::uint64_t>(count)) {
    count = sendfile(to, from, &at, std::min<std::uint64_t>(size - copied, 1U << 30U));
    RF_CHECK(checked(count, Stage::file, "copy a file"));
  }
  return copied;
}

Fallible<std::string> read_file(int directory, const std::string& path) {
  auto bytes = read_all(RF_TRY(open_at(directory, path, O_RDONLY)).get());
  if (!bytes) return os_error(Stage::file, "read", path, bytes.error().code);
  return bytes;
}

std::string current_text(int file) {
  std::array<char, 4096> text;  // NOLINT(*-member-init): filled by pread
  const ssize_t size = pread(file, text.data(), text.size(), 0);
  return {text.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

Fallible<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      wait_for(fd, POLLOUT, std::nullopt);
    } else if (errno != EINTR) {
      return os_error(Stage::file, "write");
    }
  }
  return Ok{};
}

Fallible<> write_setting(int directory, const std::string& path, std::string_view text) {
  const Fd file = RF_TRY(open_at(directory, path, O_WRONLY));
  return checked(write(file.get(), text.data(), text.size()), Stage::file, "write", path);
}

Fallible<Fd> new_memory_file() {
  return checked_fd(memfd_create("ringfence", MFD_CLOEXEC | MFD_ALLOW_SEALING), Stage::file,
                    "make a file in memory");
}

Fallible<> seal_memory_file(int file) {
  RF_CHECK(checked(lseek(file, 0, SEEK_SET), Stage::file, "rewind a file in memory"));
  return checked(fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK), Stage::file,
                 "seal a file in memory");
}

Fallible<Fd> memory_file(std::string_view bytes) {
  Fd file = RF_TRY(new_memory_file());
  RF_CHECK(write_all(file.get(), bytes));
  RF_CHECK(seal_memory_file(file.get()));
  return file;
}

nanoseconds mark_file_time() {
  // A file whose times were just read gets a fine-grained time at its next change, and the kernel
  // then gives no file an earlier one.
  const Fd file(memfd_create("ringfence", MFD_CLOEXEC));
  struct stat status {};
  const bool is_marked = fstat(file.get(), &status) == 0 && futimens(file.get(), nullptr) == 0 &&
                         fstat(file.get(), &status) == 0;
  return is_marked ? to_duration(status.st_mtim) : clock_now(CLOCK_REALTIME);
}

Fallible<Pipe> make_pipe(int flags) {
  std::array<int, 2> ends{};
  RF_CHECK(checked(pipe2(ends.data(), flags | O_CLOEXEC), Stage::streams, "make a pipe"));
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Fallible<std::vector<DirectoryEntry>> list_directory(int parent, const std::string& path,
                                                     int flags) {
  const Fd directory = RF_TRY(open_at(parent, path, O_RDONLY | O_DIRECTORY | flags));
  auto entries = list_open_directory(directory.get());
  return entries ? std::move(entries) : os_error(Stage::file, "list", path, entries.error().code);
}

Fallible<std::vector<DirectoryEntry>> list_open_directory(int directory) {
  RF_CHECK(checked(lseek(directory, 0, SEEK_SET), Stage::file, "list a directory"));
  std::vector<DirectoryEntry> entries;
  alignas(dirent64) std::array<char, 8192> block;  // NOLINT(*-member-init): filled by getdents64
  while (true) {
    const ssize_t size = getdents64(directory, block.data(), block.size());
    RF_CHECK(checked(size, Stage::file, "list a directory"));
    if (size == 0) return entries;
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      unsigned char type = entry->d_type;
      if (struct stat status{}; type == DT_UNKNOWN) {
        if (fstatat(directory, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
        type = IFTODT(status.st_mode);
      }
      entries.push_back({std::string(name), type});
    }
  }
}

std::string fd_path(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

Fallible<std::string> read_link(int directory, const std::string& path) {
  std::array<char, PATH_MAX> target;  // NOLINT(*-member-init): filled by readlinkat
  const ssize_t length = readlinkat(directory, path.c_str(), target.data(), target.size());
  RF_CHECK(checked(length, Stage::file, "read the link", path));
  return std::string(target.data(), static_cast<std::size_t>(length));
}

Fallible<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> real{};
  if (realpath(path.c_str(), real.data()) == nullptr) return os_error(Stage::file, "find", path);
  return std::string(real.data());
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never set any
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<unsigned> usable_cpus() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) return {0};
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

nanoseconds clock_now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return to_duration(time);
}

nanoseconds to_duration(timespec time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

timespec to_timespec(nanoseconds duration) {
  constexpr long kBillion = 1'000'000'000;
  const auto count = std::max(duration, nanoseconds::zero()).count();
  return {count / kBillion, count % kBillion};
}

int wait_for(std::span<pollfd> fds, std::optional<nanoseconds> max_wait) {
  const timespec limit = to_timespec(max_wait.value_or(nanoseconds::zero()));
  for (pollfd& fd : fds) fd.revents = 0;
  return std::max(ppoll(fds.data(), fds.size(), max_wait ? &limit : nullptr, nullptr), 0);
}

bool wait_for(int fd, short events, std::optional<nanoseconds> max_wait) {
  pollfd one{fd, events, 0};
  return wait_for({&one, 1}, max_wait) > 0;
}

Timestamp timestamp_now() {
  return Timestamp(std::chrono::floor<Timestamp::duration>(clock_now(CLOCK_REALTIME)));
}

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t clone_process(unsigned long flags, int* pidfd) {
#ifdef __s390__
  return static_cast<pid_t>(syscall(SYS_clone, nullptr, flags, pidfd, nullptr, nullptr));
#else
  return static_cast<pid_t>(syscall(SYS_clone, flags, nullptr, pidfd, nullptr, nullptr));
#endif
}

Fallible<Fd> open_pidfd(pid_t pid) {
  return checked_fd(syscall(SYS_pidfd_open, pid, 0), Stage::launcher,
                    "open a pidfd (Linux 5.4 or later is needed)");
}

bool signal_pidfd(int pidfd, int signal) {
  return syscall(SYS_pidfd_send_signal, pidfd, signal, nullptr, 0) == 0;
}

int wait_or_exit(std::span<pollfd> fds, std::optional<std::chrono::nanoseconds> max_wait) {
  errno = 0;
  const int ready = wait_for(fds, max_wait);
  if (errno == EINVAL) _exit(1);
  return ready;
}

void end_by_signal(int signal) {
  (void)std::signal(signal, SIG_DFL);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  (void)raise(signal);
}

void shed_inherited_state(int first_to_close) {
  if (syscall(SYS_close_range, first_to_close, ~0U, 0) != 0) {
    const auto open = list_directory(AT_FDCWD, "/proc/self/fd");
    if (!open) _exit(1);
    for (const DirectoryEntry& entry : *open) {
      const int fd = to_number<int>(entry.name).value_or(0);
      if (fd >= first_to_close) close(fd);
    }
  }
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);  // NOLINT(concurrency-mt-unsafe): one thread
  // A raw system call, since glibc will not reset the two signals that posix_spawn leaves ignored.
  const std::array<unsigned long, 4> default_action{};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / 8);
  }
}

}  // namespace ringfence
