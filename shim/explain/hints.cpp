#include "shim/explain/hints.hpp"

#include <algorithm>
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

std::string with_home_expanded(const JobContext& context, const std::string& word) {
  if (word.find('/') == std::string::npos) return word;
  return with_variables_expanded(
      word, [&](std::string_view name) -> std::optional<std::string_view> {
        if (name != "HOME" && name != "TMPDIR") return std::nullopt;
        return variable_of(context.launch, name)
            .value_or(name == "HOME" ? context.entrance.home : context.entrance.temporary);
      });
}

std::vector<std::string> find_hints(const JobContext& context, bool failed, KnownPrograms& known) {
  const WantedHints& wanted = context.launch.wanted_hints;
  const bool is_watched = context.launch.job.explain;
  const std::vector<SimpleCommand> commands = commands_of(context.launch.job.argv);
  std::vector<std::string> hints(kHintKinds);
  if (wanted[kProgramHint] && !is_watched)
    hints[kProgramHint] = hint_at_program(context, commands, failed, known);
  if (wanted[kOutputHint] && !failed) hints[kOutputHint] = hint_at_lost_output(context, commands);
  // There, `rm -f` and `test -f` take a file that they cannot see for a missing one.
  if (wanted[kOutputHint] && !failed && context.view.start_is_closed &&
      hints[kOutputHint].empty()) {
    std::vector<SimpleCommand> probes = commands;
    std::erase_if(probes, [](const SimpleCommand& each) {
      return each.words.empty() || !is_among(last_name(each.words[0]), "rm test [");
    });
    hints[kOutputHint] = hint_at_failure(context, probes);
  }
  if (wanted[kFailureHint] && failed && !is_watched && hints[kProgramHint].empty())
    hints[kFailureHint] = hint_at_failure(context, commands);
  if (wanted[kFailureHint] && failed && context.view.start_is_closed &&
      hints[kFailureHint].empty() && hints[kProgramHint].empty()) {
    hints[kFailureHint] =
        "the job could neither list nor write its directory, because " +
        quote(context.launch.job.cwd) +
        " is too broad to grant; run it from a directory of its own, or name what "
        "it needs with --read or --write";
  }
  if (std::ranges::all_of(hints, &std::string::empty)) hints.clear();
  return hints;
}

}  // namespace ringfence
