#include <cerrno>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/console.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/result_file.hpp"
#include "tools/io/signals.hpp"
#include "tools/io/terminal_modes.hpp"
#include "tools/run/files_in_use.hpp"
#include "tools/run/run_request.hpp"

namespace ringfence {
namespace {

class RunCommand final : public Command {
 public:
  Usage usage() override {
    const bool is_for_client =
        std::string_view(program_invocation_short_name) == "ringfence-client";
    return request_.usage(is_for_client ? "ringfence-client" : "ringfence run");
  }

  Result<Ending> run(const Arguments& arguments) override {
    const Job job =
        RF_TRY(request_.job_for(arguments, environment_variable("MAKEFLAGS").value_or(""),
                                [](int fd) { return is_callers(fd) ? fd : -1; }));
    RF_CHECK(check_stream_files(job, request_.result_path));
    FilesInUse in_use;
    if (!job.produce.empty()) in_use.add_own_output(STDOUT_FILENO, STDERR_FILENO);
    RF_CHECK(in_use.check_outputs(job, "."));
    std::optional<ResultFile> result;
    if (!request_.result_path.empty()) {
      result = RF_TRY(ResultFile::open(request_.result_path));
      request_.sandbox.options.protect.push_back(request_.result_path);
    }
    for (const std::string& line : request_.first_words(job)) say(line);
    request_.sandbox.options.concurrency = 1;
    Supervisor supervisor = RF_TRY(request_.sandbox.start());
    while (const auto notice = supervisor.next()) say(std::get<Notice>(*notice).message);

    std::optional<TerminalModes> modes;
    if (job.tty) modes.emplace();
    Signals signals(&supervisor);
    signals.share_terminal();
    RF_CHECK(supervisor.submit(job));
    const Record record = await_record(supervisor, signals);
    modes.reset();
    if (result) RF_CHECK(result->save(to_json(record)));
    for (const std::string& line : request_.last_words(job, record, notices_)) say(line);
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

  RunRequest request_;
  std::vector<Notice> notices_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<RunCommand>(); }

}  // namespace ringfence
