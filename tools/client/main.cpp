// tools/client is `ringfence-client`, a small program that runs one job through the server that
// RINGFENCE_SERVER names. It sends its command line unparsed, with its descriptors, and then waits
// for the job in a `Caller` (see tools/run/session.hpp). If that variable is not set, it
// executes `ringfence run` instead.
#include <csignal>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/make_flags.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/peer.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence {
namespace {

/// Executes the `ringfence` beside this program, or else the one on PATH. Returns only on failure.
Error become_run(Words words) {
  if (words != Words{"--version"}) words.insert(words.begin(), {"run", "--jobserver"});
  words.insert(words.begin(), words.back() == "--help" ? "ringfence-client" : "ringfence");
  const auto argv = c_strings(words);
  if (const auto self = read_link(AT_FDCWD, "/proc/self/exe"))
    execv(join_path(parent_path(*self), "ringfence").c_str(), argv.data());
  execvp(argv[0], argv.data());
  return bad_input("cannot run ringfence: " + errno_text(errno) +
                   "; install it beside ringfence-client, or set RINGFENCE_SERVER");
}

/// Every descriptor that the job might need. The server gives the job only those that it does need.
Result<std::vector<int>> descriptors_to_send(const Words& words) {
  constexpr std::size_t kMostInPacket = 40;
  std::set<int> numbers = descriptors_named_in(words);
  for (const int end : MakeFlags(environment_variable("MAKEFLAGS").value_or("")).ends)
    numbers.insert(end);
  numbers.insert({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  std::erase_if(numbers, [](int fd) { return fd > STDERR_FILENO ? !is_callers(fd) : fd < 0; });
  if (numbers.size() > kMostInPacket)
    return bad_input("a job can have up to 32 of your descriptors; use named pipes for more");
  return std::vector(numbers.begin(), numbers.end());
}

class AbandonableLink final : public ServerLink {
 public:
  using ServerLink::ServerLink;
  bool may_be_abandoned() const override { return true; }
};

Result<Ending> run_through(const std::string& server, const Words& words) {
  fill_closed_streams();
  RunRequest request{.arguments = words};
  request.descriptors = RF_TRY(descriptors_to_send(words));
  Caller caller = RF_TRY(Caller::for_person());
  const RunEnd end = RF_TRY(follow_at_server(server, [&](Fd socket) {
    AbandonableLink link(std::move(socket), request);
    return caller.follow(link);
  }));
  say_all(end.messages);
  return end.ending;
}

}  // namespace
}  // namespace ringfence

int main(int argc, char** argv) {
  using namespace ringfence;
  const Words words(argv + std::min(argc, 1), argv + argc);
  const std::string server = environment_variable(kServerVariable).value_or("");
  // --version and --help must work even when the server is down.
  const bool asks_about_us = words.size() == 1 && (words[0] == "--version" || words[0] == "--help");
  const Result<Ending> ending =
      server.empty() || asks_about_us ? become_run(words) : run_through(server, words);
  if (!ending) {
    (void)write_all(STDERR_FILENO, "ringfence: " + printable(ending.error().message) + '\n');
    return kOwnFailure;
  }
  if (ending->signal == 0) return ending->status;
  end_by_signal(ending->signal);
  return 128 + ending->signal;
}
