#include "tools/input/batch_input.hpp"

#include <algorithm>

#include <unistd.h>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/input/job_identity.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

void run_with(const std::string& shell, Job& job) {
  if (shell.empty() || !job.shell) return;
  job.argv = {shell, "-c", "--", *std::exchange(job.shell, std::nullopt)};
}

std::optional<Error> budget_problem(const Job& job, std::uint64_t budget) {
  if (!job.memory) {
    return bad_input("--memory-budget counts memory limits, and this job has none; add --memory");
  }
  if (*job.memory <= budget) return std::nullopt;
  return bad_input("its memory limit is above --memory-budget, so it could never start");
}

}  // namespace

Words regular_files_among(const Words& inputs) {
  Words paths;
  for (const std::string& input : inputs) {
    if (auto real = real_path(input == "-" ? "/dev/stdin" : input); real && !is_special_file(*real))
      paths.push_back(std::move(*real));
  }
  return paths;
}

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
  if (!input->problem) run_with(shell_, input->job);
  if (!input->problem) input->problem = written_.claim(input->job);
  numbering_.assign(*input);
  if (!first_priority_) first_priority_ = input->job.priority;
  has_priorities_ |= input->job.priority != *first_priority_;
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
      input->job.identity = identify_(*input);
      return input;
    }
    if (passed % kPassedBetweenLooks == 0 && wait_for(stop_fd_, POLLIN, Duration::zero()))
      return std::optional<InputJob>();
  }
}

Result<std::uint64_t> JobReader::check_all() {
  const auto overview = source_->overview();
  if (overview && overview->problem) return *overview->problem;
  std::uint64_t count = 0;
  while (const auto input = RF_TRY(next_of_any_shard())) {
    if (input->has_bad_input()) return *input->problem;
    if (is_ours(*input)) ++count;
    if (overview && input->job.seq == overview->worth_checking) {
      return overview->jobs / shard_.count +
             (shard_.index <= overview->jobs % shard_.count ? 1 : 0);
    }
  }
  return count;
}

Flag BatchInput::format_flag() {
  return parsed_flag("format", 0, "KIND",
                     "what the file of jobs holds: auto (default), json or shell", format_,
                     one_of<InputFormat>({"auto", "json", "shell"}));
}

Flag BatchInput::stored_flag() { return switch_flag("stored-template", 0, "", is_stored_); }

Status BatchInput::use_file(std::string path, const Job& defaults) {
  defaults_ = defaults;
  if (!is_stored_) {
    path_ = std::move(path);
    return Ok{};
  }
  RF_CHECK(templated.recall(path));
  return templated.prepare(defaults);
}

Status BatchInput::configure(const Arguments& arguments, const Job& defaults, std::size_t slots,
                             bool holds_stdin) {
  const Words& words = arguments.operands;
  if (is_stored_ && words.size() == 1) return use_file(words[0], defaults);
  if (arguments.had_separator && arguments.before_separator > 0) {
    return bad_input(
        quote(words[0]) +
        " comes before --; put the whole command after it, and a file of items after ::::");
  }
  const bool has_command =
      std::ranges::any_of(words, starts_a_list) || (arguments.had_separator && !words.empty());
  if (has_command || (templated.is_asked() && words.empty())) {
    RF_CHECK(templated.gather(words, defaults, slots, holds_stdin));
    return templated.prepare(defaults);
  }
  if (templated.is_asked()) {
    return bad_input(
        quote(words[0]) +
        " is not expected here; put -- before a command, and ::: or :::: before items");
  }
  if (words.size() > 1)
    return bad_input("batch takes one file of jobs; for a template, put -- before the command");
  RF_CHECK(templated.check_unused(arguments));
  return use_file(words.empty() ? "-" : words[0], defaults);
}

bool BatchInput::reads_file(const std::string& path) const {
  const auto is_it = [&](const std::string& name) {
    return name == "-" ? is_same_regular_file(path, STDIN_FILENO)
                       : is_same_regular_file(path, name);
  };
  return is_it(reads_stdin() ? "-" : path_) ||
         std::ranges::any_of(templated.parts().lists.files, is_it);
}

void BatchInput::guard_files(std::string results) {
  guarded_results_ = std::move(results);
  in_use_.add_own_output(STDOUT_FILENO, STDERR_FILENO);
  Words inputs = templated.parts().lists.files;
  inputs.push_back(reads_stdin() ? "-" : path_);
  for (std::string& path : regular_files_among(inputs)) {
    in_use_.add(path, "the batch's input");
    files_.push_back(std::move(path));
  }
}

Result<JobReader> BatchInput::open(int stop_fd) const {
  auto source = RF_TRY(pattern() ? templated.open(stop_fd)
                                 : open_job_file(path_, format_, defaults_, stop_fd));
  const auto check = [this](const Job& job) { return problem_with(job); };
  const std::string directory = RF_TRY(real_path("."));
  const auto identify = [this, directory](const InputJob& input) {
    return identity_of_work(input, defaults_, directory);
  };
  return JobReader(std::move(source), shard, templated.shell, check, identify, stop_fd);
}

Result<Job> BatchInput::in_slot(InputJob& input, std::size_t slot) const {
  if (!input.binding || !pattern()->uses_slot()) return input.job;
  input.binding->slot = slot;
  Job job = RF_TRY(pattern()->expand(*input.binding));
  job.stdin_text = input.job.stdin_text;
  run_with(templated.shell, job);
  if (const auto problem = problem_with(job)) return *problem;
  job.id = input.job.id;
  job.seq = input.job.seq;
  job.key = input.job.key;
  job.identity = input.job.identity;
  job.attempt = input.job.attempt;
  return job;
}

std::optional<Error> BatchInput::problem_with(const Job& job) const {
  if (auto problem = problem_of_input(job)) return problem;
  if (guarded_results_) {
    if (const Status safe = in_use_.check(job, ".", *guarded_results_); !safe) return safe.error();
  }
  return memory_budget ? budget_problem(job, *memory_budget) : std::nullopt;
}

}  // namespace ringfence
