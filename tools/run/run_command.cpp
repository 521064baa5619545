#include <cerrno>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/run/session.hpp"

namespace ringfence {
namespace {

/// A link to a session in this process, with a supervisor that serves it alone.
class LocalLink final : public SessionLink {
 public:
  LocalLink(Supervisor& supervisor, std::function<Status(RunSession&)> begin)
      : supervisor_(supervisor), begin_(std::move(begin)) {}

  Status begin() override { return begin_(session_); }

  Status send(Control control) override {
    if (control != Control::freeze && control != Control::thaw) return session_.obey(control);
    // The supervisor is suspended with this process, so that time must not count as the job's.
    supervisor_.set_suspended(control == Control::freeze);
    return Ok{};
  }

  Result<std::string> receive(int /*wake*/, std::optional<Duration> max_wait) override {
    if (events_.empty()) supervisor_.poll(max_wait);
    session_.pass_on_stop();
    while (const auto notice = supervisor_.next()) session_.pass_on(*notice);
    while (const auto event = client_.next()) session_.pass_on(*event);
    return std::exchange(events_, {});
  }

 private:
  Status submit(const ClientOptions& caller, const Job& job) {
    client_ = supervisor_.add_client(caller);
    RF_CHECK(client_.submit(job));
    return Ok{};
  }

  Supervisor& supervisor_;
  std::function<Status(RunSession&)> begin_;
  Client client_ = supervisor_.add_client();
  std::string events_;
  RunSession session_{client_, std::bind_front(&LocalLink::submit, this), events_};
};

class RunCommand final : public Command {
 public:
  Usage usage() override {
    const bool is_for_client =
        std::string_view(program_invocation_short_name) == "ringfence-client";
    return options_.usage(is_for_client ? "ringfence-client" : "ringfence run");
  }

  Result<Ending> run(const Arguments& arguments) override {
    ClientOptions origin{.environment = current_environment()};
    const auto callers = [](int fd) { return fd < 3 || is_callers(fd) ? fd : -1; };
    const Job job = RF_TRY(options_.job_for(arguments.operands, origin, callers));
    Caller caller = RF_TRY(Caller::for_person());
    options_.sandbox.options.concurrency = 1;
    options_.sandbox.options.only_job = job;
    Supervisor supervisor = RF_TRY(options_.sandbox.start());
    RF_CHECK(protect_result(options_, origin, callers));
    supervisor.wake_on(caller.descriptor());
    while (const auto notice = supervisor.next()) say(std::get<Notice>(*notice).message);
    LocalLink link(supervisor,
                   [&](RunSession& session) { return session.begin(options_, origin, job); });
    const RunEnd end = RF_TRY(caller.follow(link));
    say_all(end.messages);
    return end.ending;
  }

 private:
  RunOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_run() { return std::make_unique<RunCommand>(); }

}  // namespace ringfence
