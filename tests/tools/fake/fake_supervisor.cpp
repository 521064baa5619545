#include "tests/tools/fake/fake_supervisor.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <list>

#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

FakeHost* fake_host = nullptr;

std::string command_of(const Job& job) { return job.shell ? *job.shell : job.argv.back(); }

/// While it lives, one of this process's streams is a file.
class Redirection {
 public:
  Redirection(int stream, const std::string& path) : stream_(stream), saved_(dup(stream)) {
    dup2(open_at(AT_FDCWD, path, O_RDWR)->get(), stream);
  }
  Redirection(const Redirection&) = delete;
  Redirection& operator=(const Redirection&) = delete;
  ~Redirection() { dup2(saved_.get(), stream_); }

 private:
  int stream_;
  Fd saved_;
};

}  // namespace

FakeHost::FakeHost() : first_directory_(*real_path(".")) {
  fake_host = this;
  std::filesystem::current_path(files / "");
  script = [](const Job& /*job*/, const std::string& command) {
    if (command == "sleep") return FakeRun{.ends_after_submits = FakeRun::kNever};
    return command == "false" ? FakeRun{1} : FakeRun{0, command + '\n'};
  };
}

FakeHost::~FakeHost() {
  std::filesystem::current_path(first_directory_);
  fake_host = nullptr;
}

FakeHost::Done FakeHost::run(Words words, const std::string& input) {
  submitted.clear();
  most_at_once = 0;
  const Redirection in(0, files.write(".in", input));
  const Redirection out(1, files.write(".out", ""));
  const Redirection err(2, files.write(".err", ""));
  const auto command = std::ranges::find(kCommands, words.at(0), &CommandEntry::name)->make();
  words.erase(words.begin());
  const auto arguments = parse_arguments(command->usage(), words);
  const Result<Ending> ending = arguments ? command->run(*arguments) : arguments.error();
  if (!ending) say(ending.error().message);
  return {ending ? ending->status : kOwnFailure, files.read(".out"), files.read(".err")};
}

std::string FakeHost::commands() const {
  Words all;
  std::ranges::transform(submitted, std::back_inserter(all), command_of);
  return join(all, " ");
}

struct ClientState {
  struct Running {
    Job job;
    FakeRun run;
    bool is_cancelled = false;
  };
  std::list<Running> running;
  std::deque<Event> events;
  std::size_t live = 0;
};

class Supervisor::Loop {
 public:
  explicit Loop(const Options& given) : options(given) {}

  Client add_client() { return {*this, clients.emplace_back(std::make_shared<ClientState>())}; }

  /// Ends the oldest job that may end. False if there is none.
  bool end_one() {
    for (const auto& client : clients) {
      const auto due = std::ranges::find_if(client->running, [](const auto& each) {
        return each.is_cancelled || each.run.ends_after_submits <= fake_host->submitted.size();
      });
      if (due == client->running.end()) continue;
      const auto& [job, run, is_cancelled] = *due;
      if (job.stream_output && !run.out.empty())
        client->events.emplace_back(Chunk{job.id, Stream::out, run.out});
      Record record{.outcome = is_cancelled ? Outcome::cancelled : Outcome::exited,
                    .out = {run.out, run.out.size()},
                    .err = {"", 0},
                    .wall = run.wall,
                    .user = run.wall,
                    .sys = Duration(),
                    .max_rss_bytes = run.memory};
      copy_identity(job, record);
      record.started_at.emplace();
      if (!is_cancelled) record.exit_code = run.exit_code;
      client->events.emplace_back(std::move(record));
      client->running.erase(due);
      return true;
    }
    return false;
  }

  Options options;
  Fd woken{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  int also_wakes = -1;
  std::vector<std::shared_ptr<ClientState>> clients;
  Client own = add_client();
};

Result<Supervisor> Supervisor::create(const Options& options) {
  return Supervisor(std::make_unique<Loop>(options));
}
Supervisor::Supervisor(std::unique_ptr<Loop> loop) : loop_(std::move(loop)) {}
Supervisor::Supervisor(Supervisor&& other) noexcept = default;
Supervisor::~Supervisor() = default;

void Supervisor::poll(std::optional<Duration> max_wait) {
  if (loop_->end_one()) return;
  std::array fds{pollfd{loop_->woken.get(), POLLIN, 0}, pollfd{loop_->also_wakes, POLLIN, 0}};
  eventfd_t count = 0;
  if (wait_for(fds, max_wait) > 0) eventfd_read(loop_->woken.get(), &count);
}

std::optional<Event> Supervisor::wait() {
  while (!has_event() && live() > 0) poll(std::nullopt);
  return next();
}

void Supervisor::cancel_all(bool /*at_once*/) {
  for (const auto& client : loop_->clients) {
    for (auto& each : client->running) each.is_cancelled = true;
  }
}

void Supervisor::wake() const { eventfd_write(loop_->woken.get(), 1); }
void Supervisor::wake_on(int descriptor) { loop_->also_wakes = descriptor; }
Client Supervisor::add_client(const ClientOptions& /*options*/) { return loop_->add_client(); }
Result<std::string> Supervisor::submit(Job job) { return loop_->own.submit(std::move(job)); }
std::optional<Event> Supervisor::next() { return loop_->own.next(); }
bool Supervisor::has_event() const { return loop_->own.has_event(); }
std::size_t Supervisor::live() const { return loop_->own.live(); }
std::size_t Supervisor::concurrency() const {
  return std::max<std::size_t>(loop_->options.concurrency, 1);
}

Client::Client(Supervisor::Loop& loop, std::shared_ptr<ClientState> state)
    : loop_(&loop), state_(std::move(state)) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Result<std::string> Client::submit(Job job) {
  RF_CHECK(check_job(job));
  if (state_->live >= fake_host->room) return Fault{Stage::submit, EAGAIN, "busy"};
  if (job.key.empty()) job.key = job_key(job);
  if (job.id.empty()) job.id = std::to_string(job.seq);
  fake_host->submitted.push_back(job);
  if (job.report_start) state_->events.emplace_back(Started{job.id});
  state_->running.push_back({job, fake_host->script(job, command_of(job))});
  fake_host->most_at_once = std::max(fake_host->most_at_once, ++state_->live);
  return job.id;
}

bool Client::cancel(std::string_view id) {
  const auto found =
      std::ranges::find(state_->running, id, [](const auto& each) { return each.job.id; });
  if (found != state_->running.end()) found->is_cancelled = true;
  return found != state_->running.end();
}

void Client::cancel_all(bool /*at_once*/) {
  for (auto& each : state_->running) each.is_cancelled = true;
}

std::optional<Event> Client::next() {
  if (!has_event()) return std::nullopt;
  Event event = std::move(state_->events.front());
  state_->events.pop_front();
  if (std::holds_alternative<Record>(event)) --state_->live;
  return event;
}

bool Client::has_event() const { return !state_->events.empty(); }
std::size_t Client::live() const { return state_->live; }

// A fake job has no process, terminal or input, and a fake server no sockets.
// NOLINTBEGIN(*-convert-member-functions-to-static, *-named-parameter)
Jail Supervisor::jail() const { return Jail::namespaces; }
Backend Supervisor::backend() const { return Backend::epoll; }
Stats Supervisor::stats() const { return {}; }
std::vector<JobStatus> Supervisor::jobs(std::uint64_t, std::size_t) const { return {}; }
bool Supervisor::cancel_number(std::uint64_t) { return false; }
Reservation Supervisor::held() const { return {}; }
Reservation Supervisor::wanted() const { return {}; }
void Supervisor::set_reserved(const Reservation&) {}
// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
Watch Supervisor::watch(int socket, std::function<void(short)>) { return {*loop_, socket}; }
Watch::Watch(Watch&& other) noexcept
    : loop_(other.loop_), socket_(std::exchange(other.socket_, -1)) {}
Watch::~Watch() { const Fd owned(socket_); }
void Watch::wait_for(short) {}
Status Client::move_input(std::string_view, std::string&) { return bad_input("no input"); }
void Supervisor::set_suspended(bool) {}
Status Client::close_input(std::string_view) { return bad_input("no input"); }
Status Client::signal(std::string_view, int) { return bad_input("no process"); }
Status Client::resize(std::string_view, unsigned, unsigned) { return bad_input("no terminal"); }
std::size_t Client::unread_input(std::string_view) const { return 0; }
void Client::close_all_inputs() {}
void Client::set_suspended(bool) {}
void Client::set_stalled(bool) {}
void Client::tell_of_resize() {}
bool Client::take_suspend_request() { return false; }
// NOLINTEND(*-convert-member-functions-to-static, *-named-parameter)

}  // namespace ringfence
