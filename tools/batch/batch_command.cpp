#include <sys/stat.h>

#include "core/os/own_cgroups.hpp"
#include "tools/batch/runner.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

class BatchCommand final : public Command {
 public:
  Usage usage() override {
    FlagGroup input{"Input", settings_.input.templated.flags()};
    for (Flag& flag : settings_.input.templated.pipe_flags())
      input.flags.push_back(std::move(flag));
    input.flags.push_back(settings_.input.format_flag());
    input.flags.push_back(settings_.input.stored_flag());
    input.flags.push_back(settings_.input.copy_flag());
    input.flags.push_back(parsed_flag("shard", 0, "I/N", "run only jobs I, I+N, I+2N and so on",
                                      settings_.input.shard, Shard::parse));
    input.flags.push_back(switch_flag(
        "dry-run", 0, "print the commands, or with --json the jobs, and run nothing", dry_run_));
    FlagGroup output = settings_.output_flags();
    output.flags.push_back(settings_.sandbox.hints_flag());
    FlagGroup results{"Results", settings_.results_flags()};
    results.flags.push_back(
        parsed_flag("hold-results", 0, "TIME",
                    "after a signal, treat the jobs that ended in the last TIME as unfinished",
                    settings_.hold_results, parse_duration));
    return {
        {"ringfence batch [options] [FILE]", "ringfence batch [options] -- CMD {} ::: ITEM...",
         "ringfence batch [options] -- CMD {} :::: FILE...",
         "ringfence batch [options] --sheet FILE -- CMD {COLUMN}..."},
        "Runs many jobs, each in its own sandbox. FILE, or stdin, holds JSON jobs or shell lines.\n"
        "A command after -- runs once for each item, or for each line of stdin if it has no list.\n"
        "In the command and in options, {} is the item, {.} the item without its extension, {/} "
        "its\n"
        "file name, {/.} that name without its extension, {//} its directory, {1} the item from "
        "the\n"
        "first list, {#} the job's position, and {%} a number from 1 to -j that no other job has.\n"
        "Exits 0 if every job succeeded, 1 if not, and 125 for bad usage or input.",
        settings_.sandbox.flags_after(
            {std::move(input), settings_.control_flags(), std::move(output), std::move(results)}),
        "ringfence batch --timeout 1m --results results.jsonl jobs.jsonl\n"
        "ringfence batch --timeout 1m --results results.jsonl --resume jobs.jsonl\n"
        "ringfence batch --mkdir out -- cc -c {} -o out/{/.}.o ::: src/*.c\n"
        "find . -name '*.log' -print0 | ringfence batch -0 --tag -- grep -c ERROR\n"
        "ringfence batch --write . --shell-line 'sort {} > {.}.sorted' ::: *.txt",
        false,
        true,
        "jobs timeout memory write results resume keep-order tag dry-run"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    const MissingOutput missing = settings_.style.json ? MissingOutput::none : what_stdout_lacks();
    auto jobserver = Jobserver::from_environment();
    RF_CHECK(settings_.check());
    if ((settings_.resumes() || settings_.overwrite) && settings_.results.empty()) {
      return bad_input("--resume, --resume-failed and --overwrite need --results FILE");
    }
    Options& options = settings_.sandbox.options;
    if (settings_.input.shard.count > 1 && settings_.input.templated.depends_on_slots() &&
        options.concurrency == 0)
      return bad_input("-X shares the items by -j, so all shards must agree on it; give -j N");
    if (jobserver && options.concurrency == 0) options.concurrency = jobserver->slots.value_or(0);
    const bool needs_slots =
        options.concurrency == 0 && settings_.input.templated.depends_on_slots();
    RF_CHECK(settings_.input.configure(arguments, settings_.sandbox.defaults,
                                       needs_slots ? cpus_to_fill() : options.concurrency,
                                       settings_.halt && settings_.halt->share));
    settings_.input.guard_files(settings_.results);
    const auto total = RF_TRY(check_input());
    if (const auto& pattern = settings_.input.pattern(); pattern && !pattern->foreign().empty()) {
      say(quote(pattern->foreign()) +
          " is not a placeholder in ringfence, so it was left as it is; the placeholders are {} "
          "{.} {/} {//} {/.} {#} {%} {1}");
    }
    if (const auto& pattern = settings_.input.pattern();
        options.hints && pattern && pattern->is_only_an_item()) {
      say("hint: an item is one word, so here it names a program; to run each line as a command, "
          "leave out --shell-line");
    }
    if (dry_run_) return dry_run();
    if (settings_.halt) RF_CHECK(settings_.halt->resolve_percentage(total));
    note_ignored_ending(settings_.results, "json", "ringfence report");

    // Check the defaults now: jobs from a stream are not checked until the results file is open.
    Job sample = settings_.sandbox.defaults;
    sample.memory = 0;
    if (const auto problem = settings_.input.problem_with(sample)) return *problem;
    // JSON output is read by a program, which has no use for hints.
    if (settings_.style.json) options.hints = false;
    auto journal = RF_TRY(open_journal());
    Supervisor supervisor = RF_TRY(settings_.sandbox.start());
    if (journal && supervisor.jail() != Jail::namespaces) journal->guard();
    if (settings_.input.reads_stdin() && isatty(STDIN_FILENO) == 1) {
      say("reading from the terminal; end the input with Ctrl-D");
      settings_.quiet = true;
    }
    const Resumption resumption = RF_TRY(Resumption::begin(settings_, history_, missing));
    // With -j1, the saved output of a skipped job must not overtake the running job's output.
    if (history_.size() > 0 && missing != MissingOutput::none && supervisor.concurrency() == 1)
      settings_.style.keep_order = true;
    BatchOutputs outputs(settings_, std::move(journal), total);
    return BatchRunner(settings_, supervisor, outputs, history_, resumption,
                       jobserver ? &*jobserver : nullptr)
        .run();
  }

 private:
  /// Checks the jobs in advance and returns their number. Does neither if the input is a stream.
  Result<std::optional<std::uint64_t>> check_input() {
    // Even opening a named pipe twice would disturb its writer.
    struct stat status {};
    const std::string& path = settings_.input.path();
    if (settings_.input.reads_stdin() ||
        (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))) {
      return std::optional<std::uint64_t>();
    }
    JobReader reader = RF_TRY(settings_.input.open());
    if (!reader.is_finite()) return std::optional<std::uint64_t>();
    const std::uint64_t count = RF_TRY(reader.check_all());
    settings_.has_priorities = reader.has_priorities();
    return std::optional(count);
  }

  Result<std::unique_ptr<Journal>> open_journal() {
    if (settings_.results.empty()) return std::unique_ptr<Journal>();
    if (settings_.input.reads_file(settings_.results)) {
      return bad_input("--results names a file of jobs or items; name another file");
    }
    auto journal = std::make_unique<Journal>();
    RF_CHECK(journal->open(settings_.results, settings_.journal_mode(), history_));
    settings_.sandbox.options.protect.push_back(settings_.results);
    return journal;
  }

  Result<Ending> dry_run() {
    if (settings_.resumes()) RF_CHECK(read_history(settings_.results, history_));
    JobReader reader = RF_TRY(settings_.input.open());
    Ending ending;
    const Resumption resumption =
        RF_TRY(Resumption::begin(settings_, history_, MissingOutput::none));
    while (auto input = RF_TRY(reader.next())) {
      ResumedJob job = RF_TRY(resumption.look_up(std::move(*input)));
      if (!job.input.problem && job.is_skipped()) continue;
      if (const auto line = line_for(job.input)) {
        RF_CHECK(print((isatty(STDOUT_FILENO) == 1 ? printable(*line) : *line) + '\n'));
      } else {
        say(line.error().message);
        ending.status = 1;
      }
    }
    return ending;
  }

  Result<std::string> line_for(InputJob& input) const {
    if (input.problem) return *input.problem;
    Job job = RF_TRY(settings_.input.in_slot(input, 1));
    if (!settings_.style.json) return command_line(job.argv, job.shell);
    // An explicit id is part of the job's key, so printing a default id would change that key.
    if (!input.has_own_id) job.id.clear();
    auto json = job_to_json(job);
    return json ? json : within(input.place, json.error());
  }

  BatchSettings settings_;
  History history_;
  bool dry_run_ = false;
};

}  // namespace

std::unique_ptr<Command> make_batch() { return std::make_unique<BatchCommand>(); }

}  // namespace ringfence
