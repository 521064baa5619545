#include "tools/advice/advisor.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

constexpr std::size_t kMostListed = 100;

/// Whether the job's last command, like `grep`, uses a non-zero status as an ordinary answer.
bool only_answers(const Job& job) {
  const auto commands = job.shell ? commands_in(*job.shell) : commands_of(job.argv);
  return !commands.empty() && !commands.back().words.empty() &&
         is_among(last_name(commands.back().words[0]), "exit false test [ grep cmp diff");
}

}  // namespace

std::string Advisor::pass_on(const Notice& notice) {
  has_hinted_ |= notice.is_hint;
  return notice.is_hint ? "hint: " + notice.message : notice.message;
}

Advisor::Lines Advisor::list_denials(const Record& record) {
  Lines lines;
  if (!record.denied) return lines;
  watched_a_failure_ |= !record.succeeded() && record.started_at.has_value();
  for (const auto& [access, target, cure] : *record.denied) {
    if (listed_.size() >= kMostListed || !listed_.emplace(access, target).second) continue;
    lines.push_back(join(std::vector<std::string>{"denied:", access, target}, " "));
    if (!cure)
      lines.back() +=
          " (you withheld it, or no option can safely allow it; see programs.md in the manual)";
    if (cure && std::ranges::count(cures_, *cure) == 0) cures_.push_back(*cure);
    if (listed_.size() == kMostListed)
      lines.emplace_back("the list of denials ends here; there may be more");
  }
  return lines;
}

std::string Advisor::advise(const Job& job, const Record& record) {
  if (!gives_hints_ || has_hinted_ || job.explain || record.jail == Jail::none ||
      record.outcome != Outcome::exited || record.has_success_code() || record.exit_code == 0)
    return {};
  const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
  const bool is_at_home = job.cwd.empty() && std::ranges::any_of(job.collect, is_relative);
  if (!is_at_home && only_answers(job)) return {};
  has_hinted_ = true;
  if (is_at_home)
    return "hint: a job that collects a relative path starts in its private home; to start here, "
           "add --cwd .";
  const std::string advice =
      "if the command works without the sandbox, add --explain to see what it was denied";
  const bool has_a_place_to_write = !job.write.empty() || !job.mkdir.empty() ||
                                    !job.outputs().empty() || !job.overlay.empty() ||
                                    !job.mount.empty();
  return has_a_place_to_write ? advice
                              : advice + ". If it has to write in its directory, add --write .";
}

std::string Advisor::sum_up() const {
  if (!cures_.empty()) return "to allow it, add: " + join(cures_, " ");
  return listed_.empty() && watched_a_failure_ ? "nothing was denied" : "";
}

bool sounds_denied(std::string_view text) {
  constexpr std::array kPhrases{"No such file",   "not found",       "ermission denied",
                                "Read-only file", "not permitted",   "unreachable",
                                "not resolve",    "name resolution", "onnection refused"};
  return std::ranges::any_of(
      kPhrases, [&](const char* phrase) { return text.find(phrase) != std::string_view::npos; });
}

}  // namespace ringfence
