#pragma once

#include "tools/cli/arguments.hpp"
#include "tools/input/job_source.hpp"

namespace ringfence {

/// A template as the command line gives it: its options, its command and its items.
class TemplateInput {
 public:
  std::vector<Flag> flags();
  Flag shell_flag();
  std::vector<Flag> pipe_flags();
  /// Whether the options alone show that there is a template.
  bool is_asked() const { return !shell_line_.empty() || !sheet_.empty() || is_piped_; }
  /// Refuses the template options when the input is a file of jobs.
  Status check_unused(const Arguments& arguments) const;

  /// Reads the lists and the sheet. `slots` is the number of jobs among which -X shares the items.
  /// With `holds_stdin`, items on stdin are read into a list now, so that they can be counted.
  Status gather(const Words& words, const Job& defaults, std::size_t slots, bool holds_stdin);
  Status recall(const std::string& path);
  /// Builds the `JobTemplate`. Call after `gather` or `recall`.
  Status prepare(const Job& defaults);
  Result<std::unique_ptr<JobSource>> open(int stop_fd) const;

  const std::optional<JobTemplate>& pattern() const { return pattern_; }
  const StoredTemplate& parts() const { return parts_; }
  /// The text that every placeholder contains.
  std::string mark() const { return item_text_.empty() ? "{" : item_text_; }
  bool depends_on_slots() const { return fills_commands_; }

  std::string shell;  ///< The value of --shell, or empty for /bin/sh.

 private:
  char delimiter() const { return null_ends_items_ ? '\0' : '\n'; }
  Status check_options(const Words& words, const Job& defaults) const;
  Result<Job> command_with(const Job& defaults) const;
  Status read_sheet(const Job& defaults);

  std::string shell_line_;
  std::string sheet_;
  std::optional<char> separator_;
  std::optional<bool> has_header_;
  std::string item_text_;
  std::optional<std::size_t> most_items_;
  std::optional<std::uint64_t> block_;
  bool null_ends_items_ = false;
  bool fills_commands_ = false;
  bool never_appends_ = false;
  bool is_piped_ = false;
  StoredTemplate parts_;
  std::optional<JobTemplate> pattern_;
};

}  // namespace ringfence
