#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ringfence/job.hpp"
#include "tools/input/shell_pattern.hpp"

namespace ringfence {

struct TemplateStyle {
  PatternSyntax syntax;
  std::size_t items = 1;       ///< The most that one job gets.
  bool appends = true;         ///< The items follow a command that has no placeholder.
  bool repeats_words = false;  ///< For -X.
};

/// A job with placeholders in its command, id, paths and variables.
class JobTemplate {
 public:
  /// `pattern` has `argv` or `shell`.
  static Result<JobTemplate> make(Job pattern, TemplateStyle style);
  /// Those of the command, and then with `in_options` all others.
  static Result<std::vector<Placeholder>> placeholders_of(Job pattern, const PatternSyntax& syntax,
                                                          bool in_options);

  Result<Job> expand(const Binding& binding) const;
  bool uses_slot() const { return uses_slot_; }
  bool varies(std::string_view text) const { return parse_pattern(text, style_.syntax).size() > 1; }
  /// One of GNU parallel's placeholders that it holds as mere text. Empty if there is none.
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
  std::string foreign_;
};

}  // namespace ringfence
