#include "tools/run/run_request.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/support/try.hpp"
#include "tools/advice/advisor.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/io/console.hpp"
#include "tools/io/make_flags.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

void share_jobserver(Job& job, const MakeFlags& flags,
                     const RunRequest::CallersDescriptor& callers) {
  for (const char* name : {"MAKEFLAGS", "MAKELEVEL"}) job.env.try_emplace(name);
  if (!flags.fifo.empty() && is_special_file(flags.fifo)) job.write.push_back(flags.fifo);
  if (flags.ends.empty() || !is_same_file(callers(flags.ends[0]), callers(flags.ends[1]))) return;
  for (const int end : flags.ends) job.descriptor_map[end] = callers(end);
}

}  // namespace

Usage RunRequest::usage(const std::string& name) {
  const auto set_to = [this](bool value) {
    return [this, value](const Words& /*values*/) -> Status {
      shares_jobserver = value;
      return Ok{};
    };
  };
  return {{name + " [options] -- CMD [ARG...]", name + " [options] -c LINE"},
          "Runs one command in a sandbox, on your stdin, stdout and stderr, and exits with its\n"
          "status: 124 if it timed out, 125 if it could not be started, 126 or 127 if it is not\n"
          "executable or not found, 128+n if signal n killed it, 137 if it passed a limit.",
          {{"Under make",
            {parsed_flag("shell-line", 'c', "LINE", "the command, for /bin/sh", line_,
                         [](const std::string& line) { return Result<std::string>(line); }),
             switch_flag("errexit", 'e', "stop that line at its first error, as sh -e does",
                         line_stops_at_errors_),
             {"jobserver", 0, "",
              "pass on MAKEFLAGS and make's jobserver, as ringfence-client does", set_to(true)},
             {"no-jobserver", 0, "", "do not", set_to(false)}}},
           {"Results",
            {text_flag("result", 0, "FILE", "save the job's record there", result_path),
             sandbox.hints_flag()}},
           sandbox.job_flags(),
           sandbox.supervisor_flags()},
          name + " -- ls -l\n" + name + " --mkdir out --timeout 1m -- cc -o out/hello hello.c\n" +
              name + " --memory 512M --net host --result record.json -- ./fetch.sh",
          true,
          false,
          "read write timeout memory allow tools explain result"};
}

Result<Job> RunRequest::job_for(const Arguments& arguments, std::string_view make_flags,
                                const CallersDescriptor& callers) const {
  if (line_ && !arguments.operands.empty())
    return bad_input("-c is the whole command; put " + quote(arguments.operands[0]) +
                     " in its line");
  if (!line_ && arguments.operands.empty())
    return bad_input("run needs a command, as in: ringfence run -- ls -l");
  if (!line_ && line_stops_at_errors_)
    return bad_input("-e goes with -c LINE; to set a variable, use --env NAME=VALUE");
  Job job = sandbox.defaults;
  job.argv =
      line_ ? Words{"/bin/sh", line_stops_at_errors_ ? "-ec" : "-c", *line_} : arguments.operands;
  job.inherit_streams = true;
  for (const int number : descriptors_named_in(job.argv)) {
    if (callers(number) >= 0) job.descriptor_map[number] = callers(number);
  }
  if (shares_jobserver) share_jobserver(job, MakeFlags(make_flags), callers);
  RF_CHECK(check_job(job));
  return job;
}

Words RunRequest::first_words(const Job& job) const {
  if (!job.collect.empty() && result_path.empty())
    return {"what is collected goes in the record; add --result FILE to keep it"};
  const auto note = ignored_ending(result_path, "json", "ringfence report");
  return note ? Words{*note} : Words();
}

Words RunRequest::last_words(const Job& job, const Record& record,
                             std::span<const Notice> notices) const {
  Advisor advisor(sandbox.options.hints);
  Words lines;
  for (const Notice& notice : notices) lines.push_back(advisor.pass_on(notice));
  for (const std::string& refusal : record.refusals) lines.push_back("refused " + refusal);
  lines.push_back(describe_discarded(record));
  lines.push_back(describe_leftovers(record));
  lines.push_back(describe_rescued(record));
  if (record.error) {
    lines.push_back(describe_end(record));
  } else if (record.outcome == Outcome::timed_out || record.outcome == Outcome::limit_exceeded) {
    lines.push_back("the job " + describe_end(record));
  }
  std::ranges::move(advisor.list_denials(record), std::back_inserter(lines));
  lines.push_back(advisor.advise(job, record));
  lines.push_back(advisor.sum_up());
  std::erase(lines, "");
  return lines;
}

}  // namespace ringfence
