#include "tools/input/job_template.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/support/fault.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

constexpr std::array kPathLists{&Job::read,
                                &Job::write,
                                &Job::mkdir,
                                &Job::hide,
                                &Job::overlay,
                                &Job::produce,
                                &Job::produce_optional,
                                &Job::produce_always,
                                &Job::collect};

static std::vector<std::string> paths_of(const Job& job) {
  std::vector<std::string> paths{job.cwd,         job.stdin_file, job.stdout_file,
                                 job.stderr_file, job.root,       job.expect_file};
  for (const auto list : kPathLists)
    paths.insert(paths.end(), (job.*list).begin(), (job.*list).end());
  for (const Mount& mount : job.mount) paths.insert(paths.end(), {mount.from, mount.to});
  for (const Layer& layer : job.layer) paths.insert(paths.end(), {layer.from, layer.to});
  return paths;
}

static std::string as_shell_line(const Job& pattern) {
  std::vector<std::string> words;
  for (const auto& [name, value] : pattern.env) {
    // A value may be a secret, and this text goes into records. A hash still shows a change.
    if (value) words.push_back(name + "=#" + hash_text_wide(*value).substr(0, 4));
  }
  if (pattern.shell) words.push_back(*pattern.shell);
  for (const std::string& word : pattern.argv)
    words.push_back(word.find(' ') == std::string::npos ? word : shell_quote(word));
  if (!pattern.stdin_file.empty()) words.push_back("< " + pattern.stdin_file);
  return join(words, " ");
}

Status check_no_name_is_left_empty(const Job& pattern, const FillIn& fill_in) {
  for (const std::string& path : paths_of(pattern)) {
    // Put a NUL in place of each empty value, to see which path components it falls in.
    const std::string marked = fill_in(path, std::string(1, '\0'));
    if (marked.find('\0') == std::string::npos) continue;
    for (const std::string_view name : split(marked, '/')) {
      if (name.find_first_not_of(std::string_view("\0.", 2)) != std::string_view::npos ||
          name.find('\0') == std::string_view::npos)
        continue;
      return Fault{
          Stage::grant, EINVAL,
          "an empty value leaves a name out of the path " + quote(path) +
              ", which would then mean another directory; fill the value in, or drop the job"};
    }
  }
  return Ok{};
}

Result<std::vector<Placeholder>> JobTemplate::placeholders_of(Job pattern,
                                                              const PatternSyntax& syntax,
                                                              bool in_options) {
  std::vector<Placeholder> placeholders;
  const auto collect = [&](std::string_view text) {
    for (const Segment& segment : parse_pattern(text, syntax)) {
      if (segment.placeholder) placeholders.push_back(*segment.placeholder);
    }
    return std::string(text);
  };
  if (pattern.shell)
    placeholders = RF_TRY(ShellPattern::parse(*pattern.shell, syntax)).placeholders();
  for (const std::string& word : pattern.argv) collect(word);
  if (in_options) RF_CHECK(rewrite_job_texts(pattern, collect));
  return placeholders;
}

Status JobTemplate::append_items() {
  if (pattern_.expect && style_.items > 1 &&
      parse_pattern(*pattern_.expect, style_.syntax).size() > 1) {
    return bad_input(
        "the command has no placeholder, so it would get all the items, with the answer for "
        "--expect; name those that it may have, as with {1} or {COLUMN}, or add --no-append");
  }
  const std::string all = style_.syntax.item.empty() ? "{}" : style_.syntax.item;
  if (!pattern_.shell) {
    pattern_.argv.push_back(all);
    return Ok{};
  }
  if (!RF_TRY(ShellPattern::parse(*pattern_.shell, style_.syntax)).takes_more_words()) {
    return bad_input("an item after this shell line would be a command or a comment; put " + all +
                     " where it belongs");
  }
  *pattern_.shell += ' ' + all;
  return Ok{};
}

Status JobTemplate::check(const Placeholder& placeholder) const {
  if (style_.repeats_words && placeholder.list != 0)
    return bad_input("with -X, a numbered placeholder would leave items out; use {}, or -n N");
  return placeholder.check(style_.items, style_.syntax);
}

Result<JobTemplate> JobTemplate::make(Job pattern, TemplateStyle style) {
  JobTemplate made;
  const auto note_foreign = [&](std::string_view text) {
    if (made.foreign_.empty() && style.syntax.item.empty())
      made.foreign_ = foreign_placeholder(text).value_or("");
    return std::string(text);
  };
  note_foreign(pattern.shell.value_or(join(pattern.argv, " ")));
  RF_CHECK(rewrite_job_texts(pattern, note_foreign));
  made.pattern_ = std::move(pattern);
  made.style_ = std::move(style);
  const PatternSyntax& syntax = made.style_.syntax;
  if (made.style_.appends && RF_TRY(placeholders_of(made.pattern_, syntax, false)).empty())
    RF_CHECK(made.append_items());
  for (const Placeholder& placeholder : RF_TRY(placeholders_of(made.pattern_, syntax, true))) {
    RF_CHECK(made.check(placeholder));
    // The item is required: without it, out/{2} would mean all of out/.
    if (!placeholder.is_alone)
      made.needed_items_ =
          std::max(made.needed_items_, static_cast<std::size_t>(std::abs(placeholder.list)));
    made.uses_slot_ = made.uses_slot_ || placeholder.part == ItemPart::slot;
  }
  made.text_ = as_shell_line(made.pattern_);
  made.has_varying_paths_ = std::ranges::any_of(
      paths_of(made.pattern_),
      [&](const std::string& path) { return parse_pattern(path, syntax).size() > 1; });
  if (made.pattern_.shell) made.shell_ = RF_TRY(ShellPattern::parse(*made.pattern_.shell, syntax));
  return made;
}

/// Each item of a bundle gets a grant, an output or a layer of its own.
void JobTemplate::repeat_paths(Job& job, const Binding& binding) const {
  for (const auto paths : kPathLists) {
    (job.*paths).clear();
    for (const std::string& path : pattern_.*paths) {
      for (std::string& made : repeat_word(parse_pattern(path, style_.syntax), binding))
        (job.*paths).push_back(std::move(made));
    }
  }
  const std::vector<Layer> whole = std::exchange(job.layer, {});
  for (std::size_t index = 0; index < whole.size(); ++index) {
    for (std::string& made :
         repeat_word(parse_pattern(pattern_.layer[index].from, style_.syntax), binding))
      job.layer.push_back({std::move(made), whole[index].to});
  }
}

Status JobTemplate::check_paths(const Binding& binding) const {
  if (!has_varying_paths_) return Ok{};
  return check_no_name_is_left_empty(pattern_, [&](std::string_view path,
                                                   const std::string& if_empty) {
    std::string text;
    for (const auto& [literal, placeholder] : parse_pattern(path, style_.syntax)) {
      const auto values = placeholder ? placeholder->values(binding) : std::vector<std::string>();
      text += literal;
      text += std::ranges::any_of(values, &std::string::empty) ? if_empty : join(values, " ");
    }
    return text;
  });
}

std::string JobTemplate::id_for(const Binding& binding) const {
  return join(expand_words(parse_pattern(pattern_.id, style_.syntax), binding), " ");
}

Result<Job> JobTemplate::expand(const Binding& binding) const {
  if (binding.set_size > 0 && binding.items.size() < needed_items_) {
    return bad_input("too few items are left for a word with {" + std::to_string(needed_items_) +
                     "} in it; give a multiple of -n");
  }
  const PatternSyntax& syntax = style_.syntax;
  Job job = pattern_;
  job.argv.clear();
  const auto words_for = style_.repeats_words ? repeat_word : expand_words;
  for (const std::string& word : pattern_.argv) {
    for (std::string& made : words_for(parse_pattern(word, syntax), binding))
      job.argv.push_back(std::move(made));
  }
  if (shell_) job.shell = RF_TRY(shell_->expand(binding, style_.repeats_words));
  const auto fill = [&](std::string_view text) {
    return join(expand_words(parse_pattern(text, syntax), binding), " ");
  };
  if (!rewrite_job_texts(job, fill))
    return bad_input("this item leaves the id, the user or the host name empty");
  if (binding.set_size > 0) repeat_paths(job, binding);
  for (std::size_t column = 0; column < binding.cells.size(); ++column)
    job.label.emplace(syntax.columns->at(column), binding.cells[column]);
  RF_CHECK(check_job(job));
  // The item may appear only in a mount, a layer or the root, so `Numbering` mixes these into the
  // key.
  if (job.mount != pattern_.mount || job.layer != pattern_.layer || job.root != pattern_.root) {
    job.key = job.root + '\0';
    for (const Mount& mount : job.mount) job.key += mount.from + '\0' + mount.to + '\0';
    for (const Layer& layer : job.layer) job.key += '\0' + layer.from + '\0' + layer.to;
  }
  return job;
}

}  // namespace ringfence
