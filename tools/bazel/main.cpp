// `ringfence-linux-sandbox`: Bazel's wrapper around an action, as one job.
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

#include "core/os/os.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/try.hpp"
#include "tools/bazel/action_end.hpp"
#include "tools/bazel/own_server.hpp"
#include "tools/bazel/run_words.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/peer.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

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
  // A --hide of such a path would find nothing, and say nothing.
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

/// Returns what becomes readable when our parent dies, unless the kernel kills us then.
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
  Fd socket = RF_TRY(server.empty() ? own_server.start(own_options) : connect_to_server(server));
  RunRequest request{.command = options.command, .umask = 022, .kill_on_close = true};
  request.arguments = RF_TRY(run_words_for(options, own_options));
  if (options.debugs) RF_CHECK(tell_how(options, server, request));

  std::vector stop_signals{SIGTERM, SIGALRM};
  if (options.stops_on_sigint) stop_signals.push_back(SIGINT);
  Caller caller = RF_TRY(Caller::for_program(stop_signals));
  ServerLink link(std::move(socket), std::move(request), parent.get());
  const Result<RunEnd> end = caller.follow(link);
  if (end) return finish_action(options, *end);
  const bool blames_options = failed_at(end.error(), Stage::input) && !own_options.empty();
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
