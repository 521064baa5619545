#include "tools/batch/settings.hpp"

namespace ringfence {
namespace {

Result<Halt> parse_halt(std::string_view text) {
  const std::string_view when = text.substr(0, text.find(','));
  const std::string_view rest = text.substr(when.size());
  std::uint64_t failures = rest.empty() ? 1 : 0;
  if (rest.starts_with(",fail=")) failures = to_number<std::uint64_t>(rest.substr(6)).value_or(0);
  if ((when != "soon" && when != "now") || failures == 0) {
    return bad_input(quote(text) + " is not soon or now, with ,fail=N after it if you wish");
  }
  return Halt{when == "now", failures};
}

}  // namespace

FlagGroup BatchSettings::control_flags() {
  return {
      "Control",
      {sandbox.jobs_flag(),
       parsed_flag("retries", 0, "N", "run a failed job up to N more times", retries, parse_whole),
       parsed_flag("retry-delay", 0, "TIME",
                   "wait before a retry; doubles each time (default: 100ms)", retry_delay,
                   parse_duration),
       parsed_flag("halt", 0, "WHEN[,fail=N]",
                   "after N failures (1): soon starts no more, now stops all", halt, parse_halt),
       parsed_flag("memory-budget", 0, "SIZE", "run only as many as fit, by their memory limits",
                   input.memory_budget, parse_size)}};
}

FlagGroup BatchSettings::output_flags() {
  return {"Output",
          {switch_flag("json", 0, "print one record a line, not the jobs' output", style.json),
           switch_flag("keep-order", 'k', "print in the order of the input", style.keep_order),
           switch_flag("tag", 0, "start each line with the job's id or items", style.tag),
           switch_flag("line-buffer", 0, "print whole lines as they come", style.line_buffer),
           switch_flag("quiet", 'q', "no progress bar and no summary", quiet)}};
}

std::vector<Flag> BatchSettings::results_flags() {
  return {text_flag("results", 0, "FILE", "append each job's record to this file", results),
          switch_flag("resume", 0, "skip the jobs that it shows as finished", resume),
          switch_flag("resume-failed", 0, "skip only those that succeeded", resume_failed),
          switch_flag("overwrite", 0, "replace it if it exists", overwrite)};
}

Status BatchSettings::check() const {
  if (resumes() && overwrite) return bad_input("--resume and --overwrite exclude each other");
  if (style.json && (style.tag || style.line_buffer)) {
    return bad_input("--tag and --line-buffer shape the jobs' output, which --json does not print");
  }
  return sandbox.check();
}

}  // namespace ringfence
