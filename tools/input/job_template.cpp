#include "tools/input/job_template.hpp"

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

void collect(std::string_view text, std::vector<Placeholder>& placeholders) {
  for (const Segment& segment : parse_pattern(text)) {
    if (segment.placeholder) placeholders.push_back(*segment.placeholder);
  }
}

}  // namespace

Result<JobTemplate> JobTemplate::make(Job pattern, std::size_t lists) {
  JobTemplate made;
  std::vector<Placeholder> placeholders;
  const auto note_foreign = [&](std::string_view text) {
    if (made.foreign_.empty()) made.foreign_ = foreign_placeholder(text).value_or("");
  };
  note_foreign(pattern.shell.value_or(join(pattern.argv, " ")));
  if (pattern.shell) {
    made.shell_ = RF_TRY(ShellPattern::parse(*pattern.shell));
    placeholders = made.shell_->placeholders();
    if (placeholders.empty() && !made.shell_->takes_more_words()) {
      return bad_input(
          "an item after this shell line would be a command or a comment; put {} where it belongs");
    }
    if (placeholders.empty()) made.shell_ = RF_TRY(ShellPattern::parse(*pattern.shell + " {}"));
  } else {
    for (const std::string& word : pattern.argv) collect(word, placeholders);
    if (placeholders.empty()) pattern.argv.emplace_back("{}");
  }
  RF_CHECK(rewrite_job_texts(pattern, [&](std::string_view text) {
    collect(text, placeholders);
    note_foreign(text);
    return std::string(text);
  }));
  for (const Placeholder& placeholder : placeholders) {
    RF_CHECK(placeholder.check(lists));
    made.uses_slot_ = made.uses_slot_ || placeholder.part == ItemPart::slot;
  }
  made.pattern_ = std::move(pattern);
  return made;
}

Result<Job> JobTemplate::expand(const Binding& binding) const {
  Job job = pattern_;
  job.argv.clear();
  for (const std::string& word : pattern_.argv) {
    for (std::string& made : expand_words(word, binding)) job.argv.push_back(std::move(made));
  }
  if (shell_) job.shell = RF_TRY(shell_->expand(binding));
  if (!rewrite_job_texts(job, [&](std::string_view text) { return expand_text(text, binding); })) {
    return bad_input("this item leaves the id or a path empty");
  }
  RF_CHECK(check_job(job));
  // The item may show nowhere else. `Numbering` adds this to the key.
  if (job.mount != pattern_.mount || job.root != pattern_.root) {
    job.key = job.root + '\0';
    for (const Mount& mount : job.mount) job.key += mount.from + '\0' + mount.to + '\0';
  }
  return job;
}

}  // namespace ringfence
