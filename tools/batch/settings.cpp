#include "tools/batch/settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/os/own_cgroups.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// The concurrency for -j 0. If the host has room for fewer jobs, the rest wait.
constexpr std::size_t kAsManyAsPossible = 4096;

Result<std::size_t> parse_slots(std::string_view text) {
  const bool is_share = text.ends_with('%');
  const bool is_relative = !is_share && text.find_first_of("+-") == 0;
  const auto number =
      to_number<std::uint32_t>(text.substr(is_relative ? 1 : 0, text.size() - (is_share ? 1 : 0)));
  if (!number)
    return bad_input(quote(text) + " is not a whole number, a share such as 200%, or +N or -N");
  if (!is_share && !is_relative) return *number == 0 ? kAsManyAsPossible : *number;
  const std::size_t cpus = cpus_to_fill();
  if (is_share) return std::max<std::size_t>(cpus * *number / 100, 1);
  return text[0] == '+' ? cpus + *number : cpus - std::min<std::size_t>(*number, cpus - 1);
}

}  // namespace

Result<std::optional<Halt>> Halt::parse(std::string_view text) {
  constexpr std::array<std::string_view, 3> kWords{",fail=", ",success=", ",done="};
  if (text == "never") return std::optional<Halt>();
  const std::string_view when = text.substr(0, text.find(','));
  const std::string_view rest = text.substr(when.size());
  Halt halt{.now = when == "now", .count = rest.empty() ? 1U : 0U};
  for (std::size_t index = 0; index < kWords.size(); ++index) {
    if (!rest.starts_with(kWords.at(index))) continue;
    halt.counting = static_cast<Counting>(index);
    const std::string_view amount = rest.substr(kWords.at(index).size());
    halt.count = to_number<std::uint64_t>(amount).value_or(0);
    if (!amount.ends_with('%')) continue;
    const double percent = to_number<double>(amount.substr(0, amount.size() - 1)).value_or(0);
    if (percent > 0 && percent <= 100) halt.share = percent / 100;
  }
  if ((when == "soon" || halt.now) && (halt.count > 0 || halt.share)) return std::optional(halt);
  return bad_input(quote(text) +
                   " is not a rule for halting; write soon or now, or add a count or a share, as "
                   "in now,fail=3 or soon,success=1 or now,done=10%");
}

Status Halt::resolve_percentage(std::optional<std::uint64_t> total) {
  if (!share) return Ok{};
  if (!total) {
    return bad_input(
        "--halt with a share must know how many jobs there are; give them in a file, or halt on a "
        "count");
  }
  // Shrink slightly, so that floating-point error cannot round 7% of 100 up to 8.
  const double exact = static_cast<double>(*total) * *share * (1 - 1e-12);
  count = std::max<std::uint64_t>(static_cast<std::uint64_t>(std::ceil(exact)), 1);
  return Ok{};
}

bool Halt::is_met(std::uint64_t succeeded, std::uint64_t failed) const {
  return (counting != Counting::failures ? succeeded : 0) +
             (counting != Counting::successes ? failed : 0) >=
         count;
}

std::string Halt::message() const {
  constexpr std::array kOne{" failure", " success", " job"};
  constexpr std::array kMany{" failures", " successes", " jobs"};
  return "halting after " + std::to_string(count) +
         (count == 1 ? kOne : kMany).at(static_cast<std::size_t>(counting)) +
         (now ? "; stopping the running jobs" : "; starting no more jobs");
}

FlagGroup BatchSettings::control_flags() {
  return {
      "Control",
      {parsed_flag("jobs", 'j', "N",
                   "run N jobs at once (default: one for each CPU); 200% means two for each CPU, "
                   "and 0 means up to 4096",
                   sandbox.options.concurrency, parse_slots),
       parsed_flag("delay", 0, "TIME", "start jobs at least this far apart", delay, parse_duration),
       parsed_flag("retries", 0, "N", "run a failed job up to N more times", retries, parse_whole),
       parsed_flag(
           "retry-delay", 0, "TIME",
           "the wait before the first retry, which doubles for each further one (default: 100ms)",
           retry_delay, parse_duration),
       parsed_flag(
           "halt", 0, "soon|now[,fail=N]",
           "after N failures, start no more jobs (soon), or also stop those that run (now). You "
           "can count done=N instead, or in a batch success=N. N may be a share such as 10%",
           halt, Halt::parse),
       parsed_flag(
           "memory-budget", 0, "SIZE",
           "start a job only if its --memory fits into SIZE beside those of the running jobs",
           input.memory_budget, parse_size)}};
}

FlagGroup BatchSettings::output_flags() {
  return {
      "Output",
      {switch_flag("json", 0, "print each job's record as a line of JSON, instead of its output",
                   style.json),
       switch_flag("keep-order", 'k', "print the jobs' output in the order of the input",
                   style.keep_order),
       switch_flag("tag", 0, "start each line with the job's id or items", style.tag),
       switch_flag("line-buffer", 0,
                   "print each line as it comes, instead of all when the job ends",
                   style.line_buffer),
       switch_flag("quiet", 'q', "print no progress bar and no summary", quiet)}};
}

std::vector<Flag> BatchSettings::results_flags() {
  return {
      text_flag("results", 0, "FILE", "append each job's record to this file", results),
      switch_flag("resume", 0, "skip the jobs that the --results file shows as finished", resume),
      switch_flag("resume-failed", 0, "resume, and also run the failed jobs again", resume_failed),
      switch_flag("overwrite", 0, "replace the --results file if it exists", overwrite)};
}

Journal::Mode BatchSettings::journal_mode() const {
  if (resumes()) return Journal::Mode::resume;
  return overwrite ? Journal::Mode::overwrite : Journal::Mode::create;
}

Status BatchSettings::check() const {
  if (resumes() && overwrite) return bad_input("--resume and --overwrite exclude each other");
  if (style.json && (style.tag || style.line_buffer)) {
    return bad_input("--tag and --line-buffer shape the jobs' output, which --json does not print");
  }
  return sandbox.check(input.templated.mark());
}

}  // namespace ringfence
