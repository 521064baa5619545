#include "tools/report/agreement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/support/hash_set.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

/// Of one input's distinct answers, and of the series named for each.
constexpr std::size_t kMostAnswersShown = 8;

/// A job that was stopped or crashed gave no answer. If it had `success`, only those codes are one.
bool has_answered(const Record& job) {
  return job.outcome == Outcome::exited && job.exit_code &&
         (job.success.empty() || job.has_success_code());
}

}  // namespace

Result<Agreement> Agreement::about(const std::string& name, Results& results) {
  Agreement agreement;
  agreement.name_ = name;
  const std::vector<std::string>& columns = results.extractor().names();
  if (const auto found = std::ranges::find(columns, name); found != columns.end())
    agreement.column_ = found - columns.begin();
  if (const auto label = results.find_label(name)) agreement.label_ = *label;
  if (agreement.column_ || agreement.label_ || name == "exit_code") return agreement;
  return bad_input("--agree: there is no column " + quote(name) + "; add --extract " +
                   printable(name) + "=REGEX, or use --agree exit_code");
}

void Agreement::note(InputAnswers& answers, Answer answer, std::size_t series) const {
  auto& distinct = answers.distinct;
  answers.is_flagged |= std::ranges::any_of(distinct, [&](const Answer& other) {
    return other.exit_code != answer.exit_code ||
           (other.hash && answer.hash && other.hash != answer.hash);
  });
  auto same = std::ranges::find_if(distinct, [&](const Answer& other) {
    return other.exit_code == answer.exit_code && other.hash == answer.hash;
  });
  if (same == distinct.end()) {
    if (distinct.size() == kMostAnswersShown) return;
    same = distinct.insert(same, std::move(answer));
  }
  if (same->series.size() < kMostAnswersShown && std::ranges::count(same->series, series) == 0)
    same->series.push_back(series);
}

Result<bool> Agreement::add(const Record& job, const Extracted& values, std::size_t input,
                            std::size_t series) {
  if (!has_answered(job)) return false;
  const std::string label(trim(label_ ? label_of(job, *label_).value_or("") : ""));
  if (!column_ && !label.empty() && !to_number<std::uint8_t>(label)) {
    return bad_input("--agree: the label " + quote(*label_) + " has the value " + quote(label) +
                     ", which is not an exit code; to compare it with the output, add --extract " +
                     printable(name_) + "=REGEX");
  }
  const auto value = column_ ? values.at(*column_) : std::to_string(*job.exit_code);
  InputAnswers& answers = inputs_[input];
  ++(value ? answers.values : without_value_);
  const std::string code = "exit " + std::to_string(*job.exit_code);
  note(answers,
       {value ? std::optional(hash_text(*value)) : std::nullopt, *job.exit_code,
        column_ ? fmt::format("{} ({})", value ? quote(*value) : "no value", code) : code},
       series);
  const bool is_wrong = value && !label.empty() && *value != label;
  if (!label.empty() && (is_wrong || !answers.label)) answers.label = quote(label);
  answers.is_flagged |= is_wrong;
  return is_wrong;
}

std::map<std::size_t, std::string> Agreement::disagreements(
    const std::vector<std::string>& series_names) const {
  std::map<std::size_t, std::string> found;
  for (const auto& [input, answers] : inputs_) {
    if (!answers.is_flagged) continue;
    std::vector<std::string> parts;
    for (const Answer& answer : answers.distinct) {
      std::vector<std::string> names;
      names.reserve(answer.series.size());
      for (const std::size_t series : answer.series) names.push_back(series_names.at(series));
      parts.push_back(answer.shown + " from " + join(names, ", "));
    }
    if (answers.label) parts.push_back("the label says " + *answers.label);
    found[input] = join(parts, "; ");
  }
  return found;
}

std::string Agreement::summary() const {
  std::uint64_t compared = 0;
  std::uint64_t flagged = 0;
  for (const auto& [input, answers] : inputs_) {
    flagged += answers.is_flagged ? 1 : 0;
    compared += answers.is_flagged || answers.values > (answers.label ? 0U : 1U) ? 1 : 0;
  }
  std::string text =
      compared == 0
          ? fmt::format("No input has two values of {} to compare.", quote(name_))
          : fmt::format("{} was compared on {}, and the answers differ on {}.", quote(name_),
                        counted(compared, "input"), flagged > 0 ? std::to_string(flagged) : "none");
  if (flagged > 0) text += " A disputed answer counts as solved, unless a label contradicts it.";
  if (without_value_ > 0)
    text += fmt::format(" {} exited without giving a value.", counted(without_value_, "job"));
  return text;
}

}  // namespace ringfence
