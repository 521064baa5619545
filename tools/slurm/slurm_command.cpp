// tools/slurm is `ringfence slurm`, which runs a batch as a Slurm job array. It copies the input to
// a directory that the nodes share (run_directory.hpp), and submits one array task for each shard
// that has unfinished jobs (cluster.hpp). Each task runs `ringfence batch --shard`. It then waits
// for the array (array_watch.hpp) and merges the records. Start reading at `SlurmCommand::run`.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "tools/batch/outputs.hpp"
#include "tools/batch/settings.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/replace_file.hpp"
#include "tools/pipeline/buffered_output.hpp"
#include "tools/results/merger.hpp"
#include "tools/results/rerun.hpp"
#include "tools/slurm/array_watch.hpp"

namespace ringfence {
namespace {

/// The options that this command handles itself, and does not pass on to the shards.
constexpr std::array<std::string_view, 9> kOwnOptions{"--shards",    "--dir",    "--sbatch",
                                                      "--detach",    "--attach", "--results",
                                                      "--overwrite", "--json",   "--resume"};
/// The sbatch options that the user may not give, since they would break the array.
constexpr std::array<std::string_view, 9> kReservedForUs{
    "--array", "-a", "--wrap", "--chdir", "-D", "--output", "-o", "--wait", "-W"};

/// For each shard, how many of its jobs are still to run.
using Unfinished = std::map<std::uint64_t, std::uint64_t>;

class SlurmCommand final : public Command {
 public:
  Usage usage() override {
    FlagGroup control = batch_.control_flags();
    control.title = "Control, within each shard";
    control.flags[0].help =
        "run N jobs at once (default: one for each CPU of the shard's allocation)";
    FlagGroup input{"Input", batch_.input.templated.flags()};
    input.flags.push_back(batch_.input.format_flag());
    input.flags.push_back(batch_.input.stored_flag());
    input.flags.push_back(batch_.input.copy_flag());
    FlagGroup output = batch_.output_flags();
    for (Flag& flag : batch_.results_flags()) output.flags.push_back(std::move(flag));
    for (Flag& flag : output.flags) {
      if (flag.name == "results")
        flag.help = "save the merged records here (default: DIR/results.jsonl)";
      if (flag.name == "resume" || flag.name == "keep-order" || flag.name == "line-buffer")
        flag.help.clear();
    }
    return {
        {"ringfence slurm [options] --shards N --dir DIR FILE [-- SBATCH-OPTION...]",
         "ringfence slurm [options] --shards N --dir DIR -- CMD {} ::: ITEM...",
         "ringfence slurm [options] --shards N --dir DIR --sheet FILE -- CMD {COLUMN}...",
         "ringfence slurm --dir DIR"},
        "Copies the input to DIR, on a file system that the nodes share, runs it as one job array\n"
        "of N shards, merges their records, and exits as batch would. Run it again to attach, or\n"
        "to resume what is missing. Ctrl-C cancels the array; SIGHUP and SIGTERM only detach.",
        batch_.sandbox.flags_after(
            {{"Slurm",
              {parsed_flag("shards", 0, "N", "the number of array tasks", shards_, parse_positive),
               text_flag("dir", 0, "DIR", "the directory for the run's input, records and logs",
                         directory_path_),
               list_flag("sbatch", 0, "OPTION",
                         "pass this option on to sbatch, as in --sbatch=-c16", sbatch_),
               switch_flag("detach", 0, "submit, and do not wait", detach_),
               switch_flag("attach", 0,
                           "wait for the run and merge its records, but submit nothing", attach_)}},
             std::move(input),
             std::move(control),
             std::move(output)}),
        "ringfence slurm --shards 8 --dir run1 --timeout 5m jobs.jsonl -- -c 16 --time 2:00:00\n"
        "ringfence slurm --shards 8 --dir run1 --detach jobs.jsonl\n"
        "ringfence slurm --shards 8 --dir run2 --sbatch=-c16 --sheet runs.csv -- ./solve {size}\n"
        "ringfence slurm --dir run1",
        false,
        true,
        "shards dir sbatch timeout write detach"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    RF_CHECK(read_arguments(arguments));
    directory_ = RF_TRY(RunDirectory::open(directory_path_, !input_.empty()));
    Fd lock = RF_TRY(directory_.lock());
    RF_CHECK(load_or_create_state());
    Signals signals(nullptr);
    if (!attach_ && !RF_TRY(array_is_active())) RF_CHECK(submit_unfinished());
    lock.reset();

    ArrayWatch watch(directory_, state_, jobs_, batch_.quiet);
    if (!state_.array.empty() && (detach_ || !RF_TRY(watch.follow(signals)))) {
      say("detached from job array " + state_.array + "; to attach: ringfence slurm --dir " +
          shell_quote(directory_.path()));
      return Ending{0, signals.interrupt()};
    }
    return Ending{RF_TRY(collect(watch)) ? 0 : 1, signals.interrupt()};
  }

 private:
  bool has_template(const Arguments& arguments) const {
    const Words& words = arguments.operands;
    if (batch_.input.templated.is_asked() || batch_.input.templated.mark() != "{" ||
        std::ranges::any_of(words, starts_a_list))
      return true;
    // Otherwise it takes a placeholder to tell a template from a file followed by sbatch's options.
    return may_be_a_command(arguments) && std::ranges::any_of(words, [](const std::string& word) {
             return !word.starts_with('-') && has_placeholder(word);
           });
  }

  static bool has_placeholder(const std::string& word) {
    return parse_pattern(word, {}).size() > 1;
  }

  static bool may_be_a_command(const Arguments& arguments) {
    return arguments.had_separator && arguments.before_separator == 0 &&
           arguments.operands.size() > 1 && !arguments.operands[0].starts_with('-');
  }

  /// The template and its current items are saved in the run directory, for shards and later runs.
  Status read_template(const Arguments& arguments) {
    const std::size_t slots = std::max<std::size_t>(shards_, 1) *
                              std::max<std::size_t>(batch_.sandbox.options.concurrency, 1);
    RF_CHECK(batch_.input.configure(arguments, batch_.sandbox.defaults,
                                    batch_.input.templated.depends_on_slots() ? slots : 1, true));
    given_.emplace_back("--stored-template");
    input_ = "the template";
    return Ok{};
  }

  Status read_arguments(const Arguments& arguments) {
    if (directory_path_.empty())
      return bad_input("slurm needs --dir DIR, on a file system that the nodes share");
    if (attach_ && detach_) return bad_input("--attach and --detach exclude each other");
    std::span<const std::string> words = arguments.operands;
    if (has_template(arguments)) {
      RF_CHECK(read_template(arguments));
      words = {};
    } else if (may_be_a_command(arguments) && std::ranges::any_of(words, has_placeholder) &&
               access(words[0].c_str(), X_OK) == 0) {
      return bad_input(quote(words[0]) +
                       " could be a program or the file of jobs; end a template with :::: - for "
                       "items from stdin, or name the file before --");
    } else {
      RF_CHECK(batch_.input.templated.check_unused(arguments));
    }
    if (!words.empty() && (words[0] == "-" || !words[0].starts_with('-'))) {
      input_ = words[0];
      words = words.subspan(1);
    }
    if (!words.empty() && !words[0].starts_with('-')) {
      return bad_input(
          "slurm takes one file of jobs; for a template, put -- before the command, and sbatch's "
          "options in --sbatch");
    }
    for (const Words& option : arguments.given) {
      const std::string& name = option[0];
      if (is_among(name, "--dir --detach --attach --sheet --colsep --header --no-header")) continue;
      if (name == "--upstream-proxy" && option[1].find('@') != std::string::npos)
        return bad_input(
            "slurm stores its options, and so would store that password; use "
            "--upstream-proxy-file");
      given_.push_back(option.size() > 1 ? name + '=' + option[1] : name);
    }
    for (const std::string& word : words) {
      sbatch_.push_back(word);
      given_.push_back("--sbatch=" + word);
    }
    return Ok{};
  }

  /// The shards read a copy of the input. They must hide its answers in the original too.
  void name_input_files() {
    Words paths = batch_.input.templated.parts().lists.files;
    if (!batch_.input.pattern()) paths.push_back(input_);
    paths = regular_files_among(paths);
    const auto here = real_path(".");
    paths.push_back(here && is_within(*here, directory_.path()) ? directory_.jobs()
                                                                : directory_.path());
    for (const std::string& path : paths) given_.push_back("--copy-of-input=" + path);
  }

  /// Resumes the stored run when no input is given. New options are applied after the stored ones.
  Status recall(const RunDirectory::State& stored) {
    if (!batch_.results.empty() && batch_.results[0] != '/') {
      given_.push_back("--results=" + RF_TRY(real_path(".")) + '/' + batch_.results);
    }
    given_.insert(given_.begin(), stored.arguments.begin(), stored.arguments.end());
    batch_ = BatchSettings();
    sbatch_.clear();
    RF_CHECK(parse_arguments(usage(), given_));
    return checked(chdir(stored.directory.c_str()), Stage::slurm, "enter the run's directory",
                   stored.directory);
  }

  Status load_or_create_state() {
    const auto stored = RF_TRY(directory_.load());
    if (input_.empty() && !stored) {
      return bad_input(quote(directory_path_) +
                       " holds no run; start one with --shards N and a file of jobs");
    }
    if (input_.empty()) RF_CHECK(recall(*stored));
    RF_CHECK(batch_.check());
    if (batch_.halt && batch_.halt->counting == Halt::Counting::successes)
      return bad_input("--halt with success= cannot stop the other shards; use batch");
    if (shards_ == 0 && !stored) return bad_input("slurm needs --shards N");
    // Shard results also show that the run has begun, in case the array's id was never saved.
    const bool has_begun = stored && (!stored->array.empty() ||
                                      !directory_.existing_shard_results(stored->shards).empty());
    if (has_begun && shards_ != 0 && shards_ != stored->shards) {
      return bad_input(
          fmt::format("{} holds a run of {} shards; keep that number, or use a new --dir",
                      quote(directory_path_), stored->shards));
    }
    if (!has_begun && !batch_.overwrite && access(results_path().c_str(), F_OK) == 0 && !stored) {
      return bad_input(quote(results_path()) + " already exists; add --overwrite to replace it");
    }
    RF_CHECK(check_results_path(shards_ != 0 ? shards_ : stored->shards));
    if (!input_.empty()) name_input_files();
    state_ = {shards_ != 0 ? shards_ : stored->shards, RF_TRY(real_path(".")),
              stored ? stored->array : "", given_};
    std::erase(state_.arguments, "--resume-failed");

    if (input_.empty()) return count_jobs(directory_.jobs());
    if (batch_.input.pattern()) {
      jobs_ = RF_TRY(RF_TRY(batch_.input.open()).check_all());
      return directory_.adopt_input(
          RF_TRY(directory_.draft_holding(batch_.input.templated.parts().bytes())), has_begun);
    }
    Replacement draft = RF_TRY(directory_.draft_input(input_));
    if (const Status sound = count_jobs(draft.draft_path()); !sound) {
      // Make the error name the user's file instead of our copy.
      const std::string& message = sound.error().message;
      if (!message.starts_with(draft.draft_path())) return sound.error();
      return bad_input(input_ + message.substr(draft.draft_path().size()));
    }
    RF_CHECK(batch_.input.use_file(directory_.jobs(), batch_.sandbox.defaults));
    return directory_.adopt_input(std::move(draft), has_begun);
  }

  Status check_results_path(std::uint64_t shards) const {
    Words sources = directory_.existing_shard_results(shards);
    sources.insert(sources.end(), {input_, directory_.jobs(), batch_.sandbox.defaults.stdin_file,
                                   batch_.sandbox.defaults.expect_file});
    const Words& lists = batch_.input.templated.parts().lists.files;
    sources.insert(sources.end(), lists.begin(), lists.end());
    for (const std::string& source : sources) {
      if (is_same_regular_file(results_path(), source))
        return bad_input("--results names " + quote(source) +
                         ", which the run needs; name another file");
    }
    return check_can_save(results_path());
  }

  Status count_jobs(const std::string& path) {
    RF_CHECK(batch_.input.use_file(path, batch_.sandbox.defaults));
    jobs_ = RF_TRY(RF_TRY(batch_.input.open()).check_all());
    return Ok{};
  }

  std::string results_path() const {
    return batch_.results.empty() ? directory_.results() : batch_.results;
  }

  Result<bool> array_is_active() {
    // An earlier run may have ended between submitting and saving the id.
    const auto unsaved = access(directory_.script().c_str(), F_OK) == 0
                             ? RF_TRY(find_array(directory_.script()))
                             : std::nullopt;
    if (unsaved && !state_.array.starts_with(*unsaved + ';') && state_.array != *unsaved) {
      state_.array = *unsaved;
      RF_CHECK(directory_.save(state_));
    }
    if (state_.array.empty()) return false;
    const ArrayState array = RF_TRY(query_array(state_.array));
    const bool active =
        std::ranges::any_of(array, [](const auto& task) { return !task.second.has_ended(); });
    if (active) say("job array " + state_.array + " is still running");
    return active;
  }

  /// Visits each job with its merged record. A job with an outdated record counts as unfinished.
  Status for_each_job(const std::function<Status(const MergedJob&)>& visit) const {
    JobReader jobs = RF_TRY(batch_.input.open());
    // `merge_records` consumes `jobs`, so a second reader supplies the same jobs in the same order.
    JobReader inputs = RF_TRY(batch_.input.open());
    const auto judge_and_visit = [&](MergedJob job) -> Status {
      const auto input = RF_TRY(inputs.next());
      if (!job.finished || !input) return visit(job);
      const Record record = RF_TRY(parse_record(job.text));
      const auto rerun = reason_to_rerun(record, input->job, false);
      // If the job ran in this run, ignore changed files: another job may have changed them.
      job.finished = !rerun || (rerun == Rerun::files && record.started_at >= began_);
      return visit(job);
    };
    RF_CHECK(
        merge_records(directory_.existing_shard_results(state_.shards), &jobs, judge_and_visit));
    return Ok{};
  }

  Result<Words> sbatch_arguments(const std::set<std::uint64_t>& shards) const {
    Words ranges;
    for (auto first = shards.begin(); first != shards.end(); ++first) {
      const std::uint64_t low = *first;
      while (shards.contains(*first + 1)) ++first;
      ranges.push_back(low == *first ? std::to_string(low) : fmt::format("{}-{}", low, *first));
    }
    for (const std::string& word : sbatch_) {
      const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
      if (std::ranges::find(kReservedForUs, name) != kReservedForUs.end()) {
        return bad_input("sbatch's " + name + " is set by ringfence; leave it out");
      }
    }
    Words words{"--job-name=ringfence", "--nodes=1", "--ntasks=1", "--requeue"};
    words.insert(words.end(), sbatch_.begin(), sbatch_.end());
    const std::string logs = RF_TRY(directory_.log_pattern());
    words.insert(words.end(), {"--array=" + join(ranges, ","), "--chdir=" + directory_.path(),
                               "--output=" + logs, "--open-mode=append", directory_.script()});
    return words;
  }

  Status submit_unfinished() {
    std::set<std::uint64_t> shards;
    RF_CHECK(for_each_job([&](const MergedJob& job) -> Status {
      const bool wanted = !job.finished || (!job.succeeded && batch_.resume_failed);
      if (wanted) shards.insert(Shard::holding(job.seq, state_.shards));
      return Ok{};
    }));
    if (shards.empty()) return directory_.save(state_);
    const Words sbatch = RF_TRY(sbatch_arguments(shards));
    Words for_shards = given_;
    std::erase_if(for_shards, [](const std::string& word) {
      return std::ranges::find(kOwnOptions, word.substr(0, word.find('='))) != kOwnOptions.end();
    });
    RF_CHECK(directory_.write_script(state_, for_shards));
    RF_CHECK(directory_.save(state_));
    state_.array = RF_TRY(submit_array(sbatch));
    say("submitted " + counted(shards.size(), "shard") + " as job array " + state_.array);
    return directory_.save(state_);
  }

  Status print_job(const Record& record, std::string_view line) {
    if (batch_.style.json) RF_CHECK(out_.write(line, "\n"));
    for (const auto& [output, target] : {std::pair{&record.out, &out_}, {&record.err, &err_}}) {
      if (batch_.style.json || !output->kept) continue;
      for (std::string_view rest = *output->kept; !rest.empty();) {
        const auto piece = rest.substr(0, std::min(rest.find('\n'), rest.size()) + 1);
        if (batch_.style.tag) RF_CHECK(target->write(printable(record.id), "\t"));
        RF_CHECK(target->write(piece, batch_.style.tag && !piece.ends_with('\n') ? "\n" : ""));
        rest.remove_prefix(piece.size());
      }
      if (!output->truncated) continue;
      const auto log = directory_.shard_file(Shard::holding(record.seq, state_.shards),
                                             target == &out_ ? "out" : "log");
      RF_CHECK(err_.write(
          own_line("job " + record.id + ": its output is cut short here, and whole in " + log)));
    }
    return err_.write(remarks_on(record, batch_.style.json));
  }

  /// Merges, prints and reports. True if every job succeeded.
  Result<bool> collect(const ArrayWatch& watch) {
    Replacement results = RF_TRY(Replacement::begin(results_path()));
    BufferedOutput merged(results.fd(), quote(results_path()));
    Unfinished unfinished;
    Status printed = Ok{};
    const Status saved = for_each_job([&](const MergedJob& job) -> Status {
      if (!job.finished) ++unfinished[Shard::holding(job.seq, state_.shards)];
      if (!job.has_record) return Ok{};
      const Record record = RF_TRY(parse_record(job.text));
      tally_.add(record);
      if (printed) printed = print_job(record, job.text);
      return merged.write(job.text, "\n");
    });
    RF_CHECK(saved);
    RF_CHECK(merged.flush());
    RF_CHECK(results.commit());
    RF_CHECK(printed);
    RF_CHECK(out_.flush());
    if (!batch_.quiet && is_terminal(STDERR_FILENO))
      RF_CHECK(err_.write(tally_.summary(results_path())));
    RF_CHECK(err_.flush());
    for (const auto& [shard, count] : unfinished) {
      say(fmt::format("shard {} left {} unfinished: {}; see {}", shard, counted(count, "job"),
                      watch.describe(shard), directory_.shard_file(shard, "log")));
    }
    if (!unfinished.empty())
      say("to run what is missing: ringfence slurm --dir " + shell_quote(directory_.path()));
    return unfinished.empty() && tally_.all_succeeded();
  }

  std::chrono::system_clock::time_point began_ = std::chrono::system_clock::now();
  BatchSettings batch_;
  std::size_t shards_ = 0;
  std::string directory_path_;
  Words sbatch_;
  bool detach_ = false;
  bool attach_ = false;
  std::string input_;
  Words given_;  // Each option in one word, so that no value can pass for an option.
  RunDirectory directory_;
  RunDirectory::State state_;
  std::uint64_t jobs_ = 0;
  Tally tally_{std::nullopt};
  BufferedOutput out_{STDOUT_FILENO, "stdout"};
  BufferedOutput err_{STDERR_FILENO, "stderr"};
};

}  // namespace

std::unique_ptr<Command> make_slurm() { return std::make_unique<SlurmCommand>(); }

}  // namespace ringfence
