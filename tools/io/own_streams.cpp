#include "tools/io/own_streams.hpp"

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

Fd callers_output_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // Descriptors other than stdout and stderr count only if `path` is a symlink, like /dev/fd/3.
  std::vector<DirectoryEntry> candidates{{"1"}, {"2"}};
  if (read_link(AT_FDCWD, path)) {
    if (auto all = list_directory(AT_FDCWD, "/proc/self/fd")) candidates = std::move(*all);
  }
  for (const DirectoryEntry& entry : candidates) {
    const int fd = to_number<int>(entry.name).value_or(-1);
    const bool is_output = is_callers(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    if (is_output && is_same_file(fd, path)) {
      Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, 0));
      lseek(copy.get(), 0, SEEK_END);
      return copy;
    }
  }
  return {};
}

// Every descriptor that we open is close-on-exec, so one without that flag was inherited.
bool is_callers(int fd) { return fcntl(fd, F_GETFD) == 0; }

std::set<int> descriptors_named_in(std::span<const std::string> words) {
  constexpr std::string_view kMark = "/fd/";
  std::set<int> named;
  for (const std::string_view text : words) {
    for (std::size_t at = text.find(kMark); at != std::string_view::npos;
         at = text.find(kMark, at + 1)) {
      const std::string_view before = text.substr(0, at);
      if (!before.ends_with("/dev") && !before.ends_with("/proc/self")) continue;
      const std::string_view after = text.substr(at + kMark.size());
      const int fd =
          to_number<int>(after.substr(0, after.find_first_not_of("0123456789"))).value_or(0);
      if (fd > STDERR_FILENO) named.insert(fd);
    }
  }
  return named;
}

void pass_named_descriptors(Job& job) {
  for (const int fd :
       descriptors_named_in(job.shell ? std::span(&*job.shell, 1) : std::span(job.argv))) {
    if (is_callers(fd)) job.descriptor_map[fd] = fd;
  }
}

void fill_closed_streams() {
  for (const int fd : {0, 1, 2}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace ringfence
