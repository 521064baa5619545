#include "tools/batch/jobserver.hpp"

#include <sys/stat.h>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "tools/io/make_flags.hpp"

namespace ringfence {
namespace {

bool is_pipe(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode);
}

std::optional<std::string> path_of(const MakeFlags& flags) {
  if (!flags.fifo.empty()) return flags.fifo;
  if (flags.ends.empty() || !is_same_file(flags.ends[0], flags.ends[1])) return std::nullopt;
  return fd_path(flags.ends[0]);
}

}  // namespace

std::optional<Jobserver> Jobserver::from_environment() {
  const MakeFlags flags(environment_variable("MAKEFLAGS").value_or(""));
  const auto path = path_of(flags);
  if (!path || !is_pipe(*path)) return std::nullopt;
  // Reopen the pipe, since setting O_NONBLOCK on the inherited descriptor would affect make.
  auto pipe = open_at(AT_FDCWD, *path, O_RDWR | O_NONBLOCK);
  if (!pipe) return std::nullopt;
  Jobserver server(std::move(*pipe));
  server.slots = flags.slots;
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
