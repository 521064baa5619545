#include "tools/bazel/own_server.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include "core/os/spawn_settings.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

constexpr int kConnectionFd = 3;

/// Not on PATH, which is the action's. A worker may run a copy of this program from anywhere.
Result<std::string> find_ringfence() {
  const auto self = read_link(AT_FDCWD, "/proc/self/exe");
  for (const std::string_view directory :
       {self ? parent_path(*self) : "/usr/bin", {"/usr/local/bin"}, {"/usr/bin"}}) {
    std::string path = join_path(directory, "ringfence");
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return bad_input(
      "there is no ringfence beside this program, nor in /usr/local/bin or /usr/bin; link to "
      "ringfence-linux-sandbox and do not copy it, or set RINGFENCE_SERVER");
}

void move_server_options(Words& options, Words& for_server) {
  Words rest;
  for (std::size_t index = 0; index < options.size(); ++index) {
    const std::string& word = options[index];
    const std::string name = word.substr(0, word.find('='));
    const bool has_value = is_among(name, kServerWideOptions) || name == "--backend";
    (has_value || word == "--strict" ? for_server : rest).push_back(word);
    if (has_value && name == word && index + 1 < options.size())
      for_server.push_back(options[++index]);
  }
  options = std::move(rest);
}

}  // namespace

OwnServer::~OwnServer() {
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

Result<Fd> OwnServer::start(Words& options) {
  const std::string program = RF_TRY(find_ringfence());
  Words argv{program,
             "serve",
             "--jail",
             "namespace",
             "-j1",
             "--connection",
             std::to_string(kConnectionFd)};
  move_server_options(options, argv);
  std::array<int, 2> ends{};
  RF_CHECK(checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), Stage::helper,
                   "make a socket pair"));
  Fd near(ends[0]);
  const Fd far(ends[1]);
  const Fd messages(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, kConnectionFd + 1));
  SpawnSettings settings;
  // A signal to our group is for us to pass on.
  settings.detach();
  settings.place(far.get(), kConnectionFd);
  settings.place(messages.get(), STDERR_FILENO);
  Words environment = current_environment();
  // Those are for the action's programs.
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("LD_"); });
  pid_ = RF_TRY(settings.spawn(program, argv, c_strings(environment).data()));
  return near;
}

}  // namespace ringfence
