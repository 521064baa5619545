// tools/bazel is `ringfence-linux-sandbox`, a replacement for the linux-sandbox program in which
// Bazel runs each action. It parses that program's options (sandbox_options.hpp), translates them
// into options of `ringfence run` (run_words.hpp), and sends the job to a server, which it starts
// if RINGFENCE_SERVER names none. action_end.hpp turns the record into what Bazel expects.
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/os/fd.hpp"
#include "core/os/os.hpp"
#include "core/os/spawn_settings.hpp"
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/bazel/action_end.hpp"
#include "tools/bazel/run_words.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/peer.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

/// A private `ringfence serve`, so that an action takes the same path with or without a shared one.
class OwnServer {
 public:
  OwnServer() = default;
  OwnServer(const OwnServer&) = delete;
  OwnServer& operator=(const OwnServer&) = delete;
  /// Waits for the server to exit, so close the connection first.
  ~OwnServer();

  /// Returns the connection. Server-wide options move from `options` to the server's command line.
  Result<Fd> start(Words& options);

 private:
  pid_t pid_ = -1;
};

constexpr int kConnectionFd = 3;

/// PATH is not searched, because it is the action's. The usual directories are tried as well,
/// because a Bazel worker may run a copy of this program from anywhere.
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
  // Keep the server out of our process group: a signal to us must stop only our own job.
  settings.detach();
  settings.place(far.get(), kConnectionFd);
  settings.place(messages.get(), STDERR_FILENO);
  Words environment = current_environment();
  // LD_PRELOAD and the like are meant for the action's programs, not for the server.
  std::erase_if(environment, [](const std::string& entry) { return entry.starts_with("LD_"); });
  pid_ = RF_TRY(settings.spawn(program, argv, c_strings(environment).data()));
  return near;
}

constexpr const char* kOptionsVariable = "RINGFENCE_OPTIONS";

Status redirect(const std::string& path, int stream) {
  if (path.empty() || path == "-") return Ok{};
  const Fd file = RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));
  return checked(dup2(file.get(), stream), Stage::streams, "redirect to", path);
}

Status check_own_option(const std::string& word) {
  const auto refuse = [&](const char* why) {
    return within(kOptionsVariable, bad_input(quote(word) + why));
  };
  // Nothing expands ~ or $ here, so `--hide ~/.ssh` would silently hide nothing.
  if (word.starts_with('~') || word.find("=~") != std::string::npos ||
      word.find('$') != std::string::npos)
    return refuse(" would not be expanded; write the path or the value out");
  if (is_among(word.substr(0, word.find('=')), "--cwd --jail"))
    return refuse(" cannot be set: an action starts in its -W, in the namespace jail");
  return Ok{};
}

Result<Words> split_options(const std::string& text) {
  auto split = split_words(text, ShellDialect::sh);
  if (!split) return within(kOptionsVariable, split.error());
  Words words = std::move(*split);
  for (const std::string& word : words) RF_CHECK(check_own_option(word));
  return words;
}

Status tell_how(const SandboxOptions& options, const std::string& server,
                const RunRequest& request) {
  Fd file;
  if (!options.debug_path.empty())
    file = RF_TRY(open_at(AT_FDCWD, options.debug_path, O_WRONLY | O_CREAT | O_TRUNC));
  return write_all(
      file ? file.get() : STDERR_FILENO,
      "ringfence-linux-sandbox: " + (server.empty() ? "alone" : "through " + printable(server)) +
          ": " + printable(shell_join(request.arguments) + " -- " + shell_join(request.command)) +
          '\n');
}

/// Arranges for this process to die with its parent. PR_SET_PDEATHSIG fires when just the parent
/// thread exits, so with -p this returns a pidfd of the parent for the caller to watch instead.
Result<Fd> end_with_parent(const SandboxOptions& options) {
  if (options.is_persistent && getppid() > 0) return open_pidfd(getppid());
  if (!options.is_persistent) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return Fd();
}

Result<int> run_action(const Words& arguments) {
  fill_closed_streams();
  const SandboxOptions options = RF_TRY(SandboxOptions::parse(arguments));
  const Fd parent = RF_TRY(end_with_parent(options));
  RF_CHECK(redirect(options.stdout_path, STDOUT_FILENO));
  RF_CHECK(redirect(options.stderr_path, STDERR_FILENO));
  Words own_options = RF_TRY(split_options(environment_variable(kOptionsVariable).value_or("")));
  unsetenv(kOptionsVariable);  // NOLINT(concurrency-mt-unsafe): one thread

  const std::string server = environment_variable(kServerVariable).value_or("");
  OwnServer own_server;
  Fd own_socket = server.empty() ? RF_TRY(own_server.start(own_options)) : Fd();
  RunRequest request{
      .command = options.command, .umask = 022, .kill_on_close = true, .joins_cgroup = true};
  request.arguments = RF_TRY(run_words_for(options, own_options));
  if (options.debugs) RF_CHECK(tell_how(options, server, request));

  std::vector stop_signals{SIGTERM, SIGALRM};
  if (options.stops_on_sigint) stop_signals.push_back(SIGINT);
  Caller caller = RF_TRY(Caller::for_program(stop_signals));
  const auto follow = [&](Fd socket) {
    ServerLink link(std::move(socket), request, parent.get());
    return caller.follow(link);
  };
  const Result<RunEnd> end =
      own_socket ? follow(std::move(own_socket)) : follow_at_server(server, follow);
  if (end) return finish_action(options, *end);
  const bool blames_options =
      failed_at(end.error(), Stage::input) && end.error().code == 0 && !own_options.empty();
  return blames_options ? within(kOptionsVariable, end.error()) : end.error();
}

}  // namespace
}  // namespace ringfence

int main(int argc, char** argv) {
  using namespace ringfence;
  const Words words(argv + std::min(argc, 1), argv + argc);
  if (words == Words{"--help"}) return write_all(STDOUT_FILENO, kSandboxHelp) ? 0 : kWrapperFailure;
  const Result<int> status = run_action(words);
  if (status) return *status;
  (void)write_all(STDERR_FILENO,
                  "ringfence-linux-sandbox: " + printable(status.error().message) + '\n');
  return kWrapperFailure;
}
