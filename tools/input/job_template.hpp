#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ringfence/job.hpp"
#include "tools/input/shell_pattern.hpp"

namespace ringfence {

struct TemplateStyle {
  PatternSyntax syntax;
  std::size_t items = 1;       ///< The most items that one job gets.
  bool appends = true;         ///< Append the items to a command that has no placeholder.
  bool repeats_words = false;  ///< For -X.
};

/// Fills in a text's placeholders, with `if_empty` for each whose value is empty.
using FillIn = std::function<std::string(std::string_view text, const std::string& if_empty)>;
/// Fails if an empty value would drop a path component: out/{name} would then mean all of out.
Status check_no_name_is_left_empty(const Job& pattern, const FillIn& fill_in);

/// A job with placeholders in its command, id, paths and variables.
class JobTemplate {
 public:
  /// `pattern` has `argv` or `shell`.
  static Result<JobTemplate> make(Job pattern, TemplateStyle style);
  /// Returns the command's placeholders, followed by those of the options if `in_options` is set.
  static Result<std::vector<Placeholder>> placeholders_of(Job pattern, const PatternSyntax& syntax,
                                                          bool in_options);

  Result<Job> expand(const Binding& binding) const;
  /// Fails if an empty item drops a path component. That fails only this job, not the batch.
  Status check_paths(const Binding& binding) const;
  /// Expands only the id, for a job that `expand` has failed on.
  std::string id_for(const Binding& binding) const;
  bool is_only_an_item() const { return pattern_.shell == "{}"; }
  /// The template as a shell line, with the variables that it sets and its stdin.
  const std::string& text() const { return text_; }
  bool uses_slot() const { return uses_slot_; }
  /// A placeholder in the template that only GNU parallel supports, or an empty string.
  const std::string& foreign() const { return foreign_; }

 private:
  Status append_items();
  Status check(const Placeholder& placeholder) const;
  void repeat_paths(Job& job, const Binding& binding) const;

  Job pattern_;
  TemplateStyle style_;
  std::optional<ShellPattern> shell_;
  std::size_t needed_items_ = 0;
  bool uses_slot_ = false;
  bool has_varying_paths_ = false;
  std::string foreign_;
  std::string text_;
};

}  // namespace ringfence
