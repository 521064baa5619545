// `ringfence-client`: one job through the server that RINGFENCE_SERVER names.
#include <csignal>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/peer.hpp"
#include "tools/run/session.hpp"

namespace ringfence {
namespace {

/// The one beside this program, or else that on PATH. It returns only on failure.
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

}  // namespace
}  // namespace ringfence

int main(int argc, char** argv) {
  using namespace ringfence;
  const Words words(argv + std::min(argc, 1), argv + argc);
  const std::string server = environment_variable(kServerVariable).value_or("");
  // These need no server, and must work when it is down.
  const bool asks_about_us = words.size() == 1 && (words[0] == "--version" || words[0] == "--help");
  const Result<Ending> ending =
      server.empty() || asks_about_us ? become_run(words) : run_through(server, words);
  if (!ending) {
    (void)write_all(STDERR_FILENO, "ringfence: " + printable(ending.error().message) + '\n');
    return kOwnFailure;
  }
  if (ending->signal == 0) return ending->status;
  (void)raise(ending->signal);
  return 128 + ending->signal;
}
