// The entry point of `ringfence`. It finds the subcommand in `kCommands` (tools/cli/command.hpp),
// parses its options, runs it, and turns its result into an exit status or a signal.
#include <algorithm>
#include <csignal>
#include <span>

#include "core/os/os.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/try.hpp"
#include "ringfence/supervisor.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/help.hpp"
#include "tools/io/console.hpp"
#include "tools/io/memory_reserve.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

void prepare_process() {
  fill_closed_streams();
  // A failed write must come back as an error, so that the clean-up still happens.
  (void)signal(SIGPIPE, SIG_IGN);
  (void)signal(SIGXFSZ, SIG_IGN);
  // If SIGCHLD were inherited as ignored, the kernel would discard our children's exit statuses.
  (void)signal(SIGCHLD, SIG_DFL);
  keep_memory_reserve();
}

/// Copies the arguments, and then blanks a proxy's password, and every word from the text of
/// --expect on, where `ps` would show them, to a job too.
Words take_arguments(std::span<char*> arguments) {
  Words words(arguments.begin(), arguments.end());
  bool may_be_an_answer = false;  // The text of --expect, or an item that is filled into it.
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    const auto is_value_of = [&](const std::string& option) {
      return word.starts_with(option + '=') || (index > 0 && words[index - 1] == option);
    };
    may_be_an_answer |= is_value_of("--expect");
    if (may_be_an_answer) std::fill_n(arguments[index], word.size(), '*');
    const bool is_url = is_value_of("--upstream-proxy");
    const std::size_t end = word.rfind('@');
    const std::size_t scheme = word.find("://");
    const std::size_t colon = word.find(':', scheme == std::string::npos ? 0 : scheme + 1);
    if (is_url && !may_be_an_answer && end != std::string::npos && colon < end)
      std::fill(arguments[index] + colon + 1, arguments[index] + end, '*');
  }
  return words;
}

Result<Ending> show(std::string_view text) {
  RF_CHECK(print(text));
  return Ending{};
}

Result<Ending> dispatch(Words words) {
  if (words.empty()) {
    (void)write_all(STDERR_FILENO, overview_help());
    return Ending{kOwnFailure};
  }
  if (words[0] == "help" && words.size() > 1) words = {words[1], "--help"};
  const std::string name = words[0];
  words.erase(words.begin());
  if (name == "--help" || name == "-h" || name == "help") return show(overview_help());
  if (name == "--version") return show("ringfence " + std::string(version()) + '\n');
  if (name == "__generate" && words.size() == 1) return show(RF_TRY(generate_file(words[0])));

  const auto* entry = std::ranges::find(kCommands, name, &CommandEntry::name);
  if (entry == kCommands.end() && name != "__journal") {
    std::vector<std::string_view> names;
    names.reserve(kCommands.size());
    for (const CommandEntry& known : kCommands) names.push_back(known.name);
    return bad_input("unknown command " + quote(name) + "; " + guess_among(name, names));
  }
  // The first use loads simdjson, which should not wait until descriptors or memory have run out.
  if (name != "run") (void)JsonReader().parse("0");
  const auto command = entry != kCommands.end() ? entry->make() : make_journal();
  const Usage usage = command->usage();
  const Arguments arguments = RF_TRY(parse_arguments(usage, words));
  return arguments.wants_help ? show(command_help(usage)) : command->run(arguments);
}

}  // namespace
}  // namespace ringfence

int main(int argc, char** argv) {
  using namespace ringfence;
  run_shim_if_asked(argc, argv);
  prepare_process();
  Result<Ending> ending = unless_out_of_memory([&] {
    return dispatch(take_arguments({argv + std::min(argc, 1), argv + argc}));
  });
  if (!ending && failed_at(ending.error(), Stage::output) && ending.error().code == EPIPE) {
    ending = Ending{0, SIGPIPE};
  }
  if (!ending) {
    say(ending.error().message);
    return kOwnFailure;
  }
  if (ending->signal == 0) return ending->status;
  end_by_signal(ending->signal);
  // Reached if we are PID 1 of a container, which the signal does not kill.
  return 128 + ending->signal;
}
