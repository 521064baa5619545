#include "tools/batch/jobserver.hpp"

#include <sys/stat.h>

#include "core/support/text.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

bool is_pipe(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

/// "fifo:PATH", or "R,W" with two ends of one pipe.
std::optional<std::string> path_of(std::string_view authority) {
  if (authority.starts_with("fifo:")) return std::string(authority.substr(5));
  const auto ends = split(authority, ',');
  if (ends.size() != 2) return std::nullopt;
  const std::string read_end = fd_path(to_number<int>(ends[0]).value_or(-1));
  if (!is_same_file(read_end, to_number<int>(ends[1]).value_or(-1))) {
    return std::nullopt;
  }
  return read_end;
}

}  // namespace

std::optional<Jobserver> Jobserver::from_environment() {
  const std::string flags = environment_variable("MAKEFLAGS").value_or("");
  std::optional<std::string> path;
  std::optional<std::size_t> slots;
  for (const std::string_view flag : split(flags, ' ')) {
    if (flag == "--") break;
    if (flag.starts_with("-j")) slots = to_number<std::size_t>(flag.substr(2));
    if (flag.starts_with("--jobserver-auth=") || flag.starts_with("--jobserver-fds=")) {
      path = path_of(flag.substr(flag.find('=') + 1));
    }
  }
  if (!path || !is_pipe(*path)) return std::nullopt;
  // Opened anew, since make's own descriptor must stay as it is.
  auto pipe = open_at(AT_FDCWD, *path, O_RDWR | O_NONBLOCK);
  if (!pipe) return std::nullopt;
  Jobserver server(std::move(*pipe));
  server.slots = slots;
  return server;
}

bool Jobserver::try_to_cover(std::size_t jobs) {
  for (char token = 0; tokens_.size() + 1 < jobs; tokens_ += token) {
    if (read(pipe_.get(), &token, 1) != 1) return false;
  }
  return true;
}

void Jobserver::keep_for(std::size_t jobs) {
  const std::size_t needed = jobs > 0 ? jobs - 1 : 0;
  if (!pipe_ || tokens_.size() <= needed) return;
  (void)write_all(pipe_.get(), std::string_view(tokens_).substr(needed));
  tokens_.resize(needed);
}

}  // namespace ringfence
