#include "core/support/try.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"
#include "tools/cli/advisor.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/console.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/cli/own_streams.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/cli/signals.hpp"

namespace ringfence {
namespace {

class RunCommand final : public Command {
 public:
  Usage usage() override {
    return {{"ringfence run [options] -- CMD [ARG...]"},
            "Runs one command in a sandbox, on your stdin, stdout and stderr, and exits with its\n"
            "status: 124 if it timed out, 125 if it could not be started, 126 or 127 if it is not\n"
            "executable or not found, 128+n if signal n killed it, 137 if it passed a limit.",
            {{"Results",
              {text_flag("result", 0, "FILE", "save the job's record there", result_path_),
               sandbox_.hints_flag()}},
             sandbox_.job_flags(),
             sandbox_.supervisor_flags()},
            "ringfence run -- ls -l\n"
            "ringfence run --mkdir out --timeout 1m -- cc -o out/hello hello.c\n"
            "ringfence run --memory 512M --net host --result record.json -- ./fetch.sh",
            true};
  }

  Result<Ending> run(const Arguments& arguments) override {
    if (arguments.operands.empty()) {
      return bad_input("run needs a command, as in: ringfence run -- ls -l");
    }
    Job job = sandbox_.defaults;
    job.argv = arguments.operands;
    job.inherit_streams = true;
    pass_named_descriptors(job);
    RF_CHECK(check_job(job));
    RF_CHECK(check_stream_files(job, result_path_));
    // Opened first: a job with a write grant could put a symlink in the file's place.
    Fd result_file;
    if (!result_path_.empty()) {
      result_file = RF_TRY(open_result());
      note_ignored_ending(result_path_, "json", "ringfence report");
      sandbox_.options.protect.push_back(result_path_);
    }
    if (!job.collect.empty() && !result_file)
      say("what is collected goes in the record; add --result FILE to keep it");
    sandbox_.options.concurrency = 1;
    Supervisor supervisor = RF_TRY(sandbox_.start());
    while (const auto notice = supervisor.next()) say(std::get<Notice>(*notice).message);

    Signals signals(&supervisor);
    signals.share_terminal();
    RF_CHECK(supervisor.submit(job));
    const Record record = await_record(supervisor, signals);
    if (result_file) RF_CHECK(save(result_file, record));
    explain(job, record);
    return Ending{exit_status(record), signals.interrupt()};
  }

 private:
  Record await_record(Supervisor& supervisor, Signals& signals) {
    while (true) {
      supervisor.poll(std::nullopt);
      signals.deliver();
      while (auto event = supervisor.next()) {
        if (auto* record = std::get_if<Record>(&*event)) return std::move(*record);
        notices_.push_back(std::get<Notice>(*event));
      }
    }
  }

  Result<Fd> open_result() {
    Fd file = callers_output_at(result_path_);
    result_is_shared_ = static_cast<bool>(file);
    if (file) return file;
    if (is_same_regular_file(result_path_, STDIN_FILENO)) {
      return bad_input("--result names the job's input; name another file");
    }
    return open_at(AT_FDCWD, result_path_, O_WRONLY | O_CREAT | O_APPEND);
  }

  Status save(const Fd& file, const Record& record) const {
    // The job may have added to a shared file through another descriptor.
    if (result_is_shared_) lseek(file.get(), 0, SEEK_END);
    // A pipe or a device has nothing to cut.
    if (!result_is_shared_ && ftruncate(file.get(), 0) != 0 && errno != EINVAL) {
      return os_error(Stage::result, "write", result_path_);
    }
    const Status written = write_all(file.get(), to_json(record) + '\n');
    return written ? written : os_error(Stage::result, "write", result_path_, written.error().code);
  }

  void explain(const Job& job, const Record& record) const {
    Advisor advisor(sandbox_.options.hints);
    for (const Notice& notice : notices_) say(advisor.pass_on(notice));
    for (const std::string& refusal : record.refusals) say("refused " + refusal);
    if (const std::string dropped = describe_discarded(record); !dropped.empty()) say(dropped);
    if (record.error) {
      say(describe_end(record));
    } else if (record.outcome == Outcome::timed_out || record.outcome == Outcome::limit_exceeded) {
      say("the job " + describe_end(record));
    }
    for (const std::string& line : advisor.list_denials(record)) say(line);
    for (const std::string& line : {advisor.advise(job, record), advisor.sum_up()}) {
      if (!line.empty()) say(line);
    }
  }

  SandboxSettings sandbox_;
  std::string result_path_;
  bool result_is_shared_ = false;
  std::vector<Notice> notices_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<RunCommand>(); }

}  // namespace ringfence
