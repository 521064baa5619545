#include "tools/input/batch_input.hpp"

#include <algorithm>

#include <unistd.h>

#include "core/support/try.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"
#include "tools/cli/own_streams.hpp"
#include "tools/cli/sandbox_flags.hpp"

namespace ringfence {
namespace {

bool starts_a_list(const std::string& word) { return word == ":::" || word == "::::"; }

bool exists_on_host(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::optional<Error> budget_problem(const Job& job, std::uint64_t budget) {
  if (!job.memory) {
    return bad_input("--memory-budget counts memory limits, and this job has none; add --memory");
  }
  if (*job.memory <= budget) return std::nullopt;
  return bad_input("its memory limit is above --memory-budget, so it could never start");
}

}  // namespace

Result<Shard> Shard::parse(std::string_view text) {
  const std::size_t slash = std::min(text.find('/'), text.size());
  const auto index = to_number<std::uint64_t>(text.substr(0, slash));
  const auto count = to_number<std::uint64_t>(text.substr(std::min(slash + 1, text.size())));
  if (!index || !count || *index < 1 || *index > *count) {
    return bad_input(quote(text) + " is not I/N with I from 1 to N, as in 2/8");
  }
  return Shard{*index, *count};
}

Result<std::optional<InputJob>> JobReader::next_of_any_shard() {
  auto input = RF_TRY(source_->next());
  if (!input) return input;
  numbering_.assign(*input);
  if (!first_priority_) first_priority_ = input->job.priority;
  has_ranks_ |= input->job.priority != *first_priority_;
  if (!input->problem) input->problem = check_(input->job);
  if (input->problem) input->problem = within(input->place, *input->problem);
  return input;
}

Result<std::optional<InputJob>> JobReader::next() {
  constexpr std::uint64_t kPassedBetweenLooks = 1024;
  for (std::uint64_t passed = 1;; ++passed) {
    auto input = RF_TRY(next_of_any_shard());
    if (!input) return input;
    if (is_ours(*input)) {
      input->lacks_an_output = !std::ranges::all_of(input->job.produce, exists_on_host);
      return input;
    }
    if (passed % kPassedBetweenLooks == 0 && wait_for(stop_fd_, POLLIN, Duration::zero()))
      return std::optional<InputJob>();
  }
}

Result<std::uint64_t> JobReader::check_all() {
  const auto sketch = source_->sketch();
  if (sketch && sketch->problem) return *sketch->problem;
  std::uint64_t count = 0;
  while (const auto input = RF_TRY(next_of_any_shard())) {
    if (input->problem) return *input->problem;
    if (is_ours(*input)) ++count;
    if (sketch && input->job.seq == sketch->worth_checking) {
      return sketch->jobs / shard_.count + (shard_.index <= sketch->jobs % shard_.count ? 1 : 0);
    }
  }
  return count;
}

Flag BatchInput::format_flag() {
  return parsed_flag("format", 0, "KIND", "auto (default), json or shell", format_,
                     one_of<InputFormat>({"auto", "json", "shell"}));
}

std::vector<Flag> BatchInput::template_flags() {
  return {text_flag("shell-line", 0, "LINE", "a template for /bin/sh, with pipes and redirections",
                    shell_line_),
          switch_flag("null", '0', "items end in NUL, not in a newline", null_ends_items_)};
}

void BatchInput::use_file(std::string path, const Job& defaults) {
  path_ = std::move(path);
  defaults_ = defaults;
}

Status BatchInput::read_lists(std::span<const std::string> words) {
  bool from_files = false;
  for (const std::string& word : words) {
    if (word == ":::+" || word == "::::+") {
      return bad_input(word + " (linked lists) is not supported; write the pairs as JSON jobs");
    }
    if (starts_a_list(word)) {
      from_files = word == "::::";
      if (!from_files) lists_.emplace_back();
    } else if (from_files) {
      item_files_.push_back(word);
      lists_.push_back(RF_TRY(read_items(word, null_ends_items_ ? '\0' : '\n')));
    } else {
      lists_.back().push_back(word);
    }
  }
  if (!words.empty() && words.back() == "::::") return bad_input(":::: needs a file of items");
  return Ok{};
}

Status BatchInput::configure(const Arguments& arguments, const Job& defaults) {
  const Words& words = arguments.operands;
  if (arguments.had_separator && arguments.before_separator > 0) {
    return bad_input(
        quote(words[0]) +
        " stands before --; put the whole command after it, and a file of items after ::::");
  }
  const auto lists = std::ranges::find_if(words, starts_a_list);
  if (shell_line_.empty() && lists == words.end() && (!arguments.had_separator || words.empty())) {
    if (words.size() > 1) {
      return bad_input("batch takes one file of jobs; for a template, put -- before the command");
    }
    if (null_ends_items_) return bad_input("-0 is for a template's items; put -- CMD after it");
    use_file(words.empty() ? "-" : words[0], defaults);
    return Ok{};
  }
  Job pattern = defaults;
  pattern.argv.assign(words.begin(), lists);
  if (!shell_line_.empty()) pattern.shell = shell_line_;
  if (pattern.shell.has_value() != pattern.argv.empty()) {
    return bad_input(pattern.shell ? "--shell-line is the command; give its items after ::: or ::::"
                                   : "the template has no command; put one before :::");
  }
  RF_CHECK(read_lists({lists, words.end()}));
  pattern_ = RF_TRY(JobTemplate::make(std::move(pattern), std::max<std::size_t>(lists_.size(), 1)));
  return Ok{};
}

bool BatchInput::reads_file(const std::string& path) const {
  const auto is_it = [&](const std::string& name) {
    return name == "-" ? is_same_regular_file(path, STDIN_FILENO)
                       : is_same_regular_file(path, name);
  };
  return is_it(reads_stdin() ? "-" : path_) || std::ranges::any_of(item_files_, is_it);
}

Result<JobReader> BatchInput::open(int stop_fd) const {
  std::unique_ptr<JobSource> source;
  if (!pattern_) {
    source = RF_TRY(open_job_file(path_, format_, defaults_, stop_fd));
  } else if (lists_.empty()) {
    source = RF_TRY(open_item_stream(*pattern_, null_ends_items_ ? '\0' : '\n', stop_fd));
  } else {
    source = open_product(*pattern_, lists_);
  }
  const auto check = [this](const Job& job) { return problem_with(job); };
  return JobReader(std::move(source), shard, check, stop_fd);
}

std::optional<Error> BatchInput::problem_with(const Job& job) const {
  if (auto problem = problem_of_input(job)) return problem;
  if (guarded_results_) {
    for (const std::string* file : {&job.stdout_file, &job.stderr_file}) {
      if (!file->empty() && reads_file(*file))
        return bad_input("the job would empty " + quote(*file) +
                         ", which is the batch's input; name another file");
    }
    if (const Status safe = check_stream_files(job, *guarded_results_); !safe) return safe.error();
  }
  return memory_budget ? budget_problem(job, *memory_budget) : std::nullopt;
}

}  // namespace ringfence
