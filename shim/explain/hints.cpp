#include "shim/explain/hints.hpp"

#include <algorithm>
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

std::string with_home_expanded(const Scene& scene, const std::string& word) {
  if (word.find('/') == std::string::npos) return word;
  return with_variables_expanded(
      word, [&](std::string_view name) -> std::optional<std::string_view> {
        if (name != "HOME" && name != "TMPDIR") return std::nullopt;
        return variable_of(scene.launch, name)
            .value_or(name == "HOME" ? scene.entrance.home : scene.entrance.temporary);
      });
}

std::vector<std::string> find_hints(const Scene& scene, bool failed, KnownPrograms& known) {
  const WantedHints& wanted = scene.launch.wanted_hints;
  const bool is_watched = scene.launch.job.explain;
  const std::vector<SimpleCommand> commands = commands_of(scene.launch.job.argv);
  std::vector<std::string> hints(kHintKinds);
  if (wanted[kProgramHint] && !is_watched)
    hints[kProgramHint] = hint_at_program(scene, commands, failed, known);
  if (wanted[kOutputHint] && !failed) hints[kOutputHint] = hint_at_lost_output(scene, commands);
  // There, `rm -f` and `test -f` take a file that they cannot see for a missing one.
  if (wanted[kOutputHint] && !failed && scene.view.start_is_closed && hints[kOutputHint].empty()) {
    std::vector<SimpleCommand> probes = commands;
    std::erase_if(probes, [](const SimpleCommand& each) {
      return each.words.empty() || !is_among(last_name(each.words[0]), "rm test [");
    });
    hints[kOutputHint] = hint_at_failure(scene, probes);
  }
  if (wanted[kFailureHint] && failed && !is_watched && hints[kProgramHint].empty())
    hints[kFailureHint] = hint_at_failure(scene, commands);
  if (wanted[kFailureHint] && failed && scene.view.start_is_closed && hints[kFailureHint].empty() &&
      hints[kProgramHint].empty()) {
    hints[kFailureHint] = "the job could neither list nor write its directory, because " +
                          quote(scene.launch.job.cwd) +
                          " is too broad to grant; run it from a folder of its own, or name what "
                          "it needs with --read or --write";
  }
  if (std::ranges::all_of(hints, &std::string::empty)) hints.clear();
  return hints;
}

}  // namespace ringfence
