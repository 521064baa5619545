#include <algorithm>

#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/io/console.hpp"
#include "tools/pipeline/buffered_output.hpp"
#include "tools/results/merger.hpp"

namespace ringfence {
namespace {

class MergeCommand final : public Command {
 public:
  Usage usage() override {
    FlagGroup identity{"With --jobs, repeat any of these options that the batch had", {}};
    for (FlagGroup& group : sandbox_.job_flags())
      std::ranges::move(group.flags, std::back_inserter(identity.flags));
    for (Flag& flag : identity.flags) {
      std::string key = flag.name;
      std::ranges::replace(key, '-', '_');
      // Jobs from a file have ids of their own.
      if (!counts_in_job_key(key) || key == "id") flag.help.clear();
    }
    return {{"ringfence merge [--jobs FILE] FILE..."},
            "Prints one final record for each job, in input order. Where a job has several, the\n"
            "last in the files as given counts.",
            {{"Options",
              {text_flag("jobs", 0, "FILE",
                         "keep only the jobs of this file, and exit 1 if one of them has no record",
                         jobs_),
               input_.format_flag(), input_.templated.shell_flag()}},
             std::move(identity)},
            "ringfence merge shard-*.jsonl > results.jsonl\n"
            "ringfence merge --jobs jobs.jsonl shard-*.jsonl > results.jsonl"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (arguments.operands.empty()) return bad_input("merge needs at least one results file");
    std::optional<JobReader> jobs;
    RF_CHECK(input_.use_file(jobs_, sandbox_.defaults));
    if (!jobs_.empty()) jobs.emplace(RF_TRY(input_.open()));

    BufferedOutput records(STDOUT_FILENO, "stdout");
    BufferedOutput messages(STDERR_FILENO, "stderr");
    std::uint64_t missing = 0;
    const auto visit = [&](const MergedJob& job) {
      if (job.has_record) return records.write(job.text, "\n");
      ++missing;
      return messages.write(own_line("job " + std::string(job.text) + " has no final record"));
    };
    const auto unlisted = RF_TRY(merge_records(arguments.operands, jobs ? &*jobs : nullptr, visit));
    RF_CHECK(records.flush());
    RF_CHECK(messages.flush());
    if (unlisted > 0) {
      say("left out " + counted(unlisted, "record") + " of jobs that are not in " + quote(jobs_) +
          "; if the batch ran with --env, --cwd, --shell or stream files, give merge the same");
    }
    return Ending{missing > 0 ? 1 : 0};
  }

 private:
  SandboxSettings sandbox_;
  BatchInput input_;
  std::string jobs_;
};

}  // namespace

std::unique_ptr<Command> make_merge() { return std::make_unique<MergeCommand>(); }

}  // namespace ringfence
