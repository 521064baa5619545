#include "tools/serve/service.hpp"

#include <cstring>
#include <random>

#include "core/support/hash_set.hpp"
#include "core/support/timestamp.hpp"
#include "tools/io/console.hpp"
#include "tools/io/memory_reserve.hpp"
#include "tools/serve/events.hpp"

namespace ringfence {

Service::Service(Supervisor& supervisor, std::shared_ptr<const ServerSettings> settings,
                 std::unique_ptr<ServerJournal> journal)
    : sharing(supervisor.stats()),
      supervisor_(supervisor),
      settings_(std::move(settings)),
      signals_(&supervisor, settings_->listens ? kOperatorSignals : std::vector<int>()),
      journal_(std::move(journal)),
      pool_([&supervisor] { supervisor.wake(); }) {}

Status Service::start() {
  const auto wake = [&supervisor = supervisor_] { supervisor.wake(); };
  RF_CHECK(printer_.start(wake));
  if (journal_ == nullptr) return Ok{};
  key_salt_ = ' ' + std::to_string(clock_now(CLOCK_REALTIME).count()) + ' ' +
              std::to_string(std::random_device()()) + ' ';
  return journal_->start([this](const std::string& message) { log(message); }, wake);
}

void Service::log(const std::string& message) {
  constexpr std::size_t kMostUnwritten = 1U << 20U;
  if (!settings_->listens) return printer_.say(message);
  // A log that nobody reads must not fill the memory.
  if (printer_.backlog_exceeds(kMostUnwritten)) return;
  printer_.say(format_timestamp(timestamp_now()) + " [" + std::to_string(getpid()) + "] " +
               message);
}

std::optional<Error> Service::first_error() {
  if (auto error = memory_shortage()) return error;
  if (auto error = journal_ != nullptr ? journal_->error() : std::nullopt) return error;
  // Losing its log is no reason for a server to cancel its clients' jobs.
  return signals_.interrupt() == 0 && !settings_->listens ? printer_.error() : std::nullopt;
}

bool Service::handle_signals_and_faults() {
  signals_.deliver();
  pool_.deliver();
  while (const auto notice = supervisor_.next()) log(std::get<Notice>(*notice).message);
  const bool hung_up = Signals::take_request(SIGHUP);
  if ((Signals::take_request(SIGUSR1) || hung_up) && journal_ != nullptr) journal_->reopen();
  if (Signals::take_request(SIGQUIT)) drain("SIGQUIT");
  if (const int signal = signals_.interrupt(); signal != 0) {
    printer_.abandon_if_stalled(signals_.is_urgent());
    shut_down("SIG" + std::string(sigabbrev_np(signal)));
    // A second signal must not wait for a server that hangs.
    if (signals_.is_urgent()) predecessor.reset();
  } else if (const auto error = first_error()) {
    shut_down(error->message);
  }
  return is_closing_ && !std::exchange(has_told_of_closing_, true);
}

void Service::shut_down(const std::string& why) {
  if (std::exchange(is_closing_, true)) return;
  stop_asked_at_ = stop_asked_at_.value_or(clock_now());
  if (settings_->listens) log("stopping (" + why + "): all jobs are cancelled");
  supervisor_.cancel_all();
  if (predecessor != nullptr) predecessor->shut_down();
}

void Service::start_draining(const std::string& why) {
  if (std::exchange(is_draining_, true) || !settings_->listens) return;
  const ServerLoad left = load();
  log("draining (" + why + "): " + counted(left.queued + left.running, "job") + " to finish");
}

void Service::drain(const std::string& why) {
  if (stop_asked_at_) return;
  stop_asked_at_ = clock_now();
  start_draining(why);
  if (predecessor != nullptr) predecessor->ask(R"({"op":"drain"})");
}

void Service::note_replaced(pid_t successor) {
  is_replaced_ = true;
  start_draining("replaced by process " + std::to_string(successor));
}

void Service::forget_predecessor(const Status& link) {
  if (!is_closing_ && !(link && predecessor->has_drained())) {
    has_lost_predecessor_ = is_draining_;
    log(link ? "the server that was replaced ended before it had finished its jobs and saved their "
               "records"
             : "the link to the server that was replaced has failed: " + link.error().message);
  }
  predecessor.reset();
}

void Service::wait(std::optional<Duration> max_wait) {
  if (is_closing_ || is_draining_)
    max_wait = std::min(max_wait.value_or(Duration::max()), Printer::kStallCheckInterval);
  supervisor_.poll(max_wait);
}

Result<Ending> Service::finish() {
  const auto wait_until_written = [this](auto& writer) {
    for (handle_signals_and_faults(); writer.backlog_exceeds(0); handle_signals_and_faults()) {
      if (settings_->listens) printer_.abandon_if_stalled(false);
      wait(std::nullopt);
    }
  };
  if (journal_ != nullptr) {
    journal_->finish();
    wait_until_written(*journal_);
  }
  if (settings_->listens) log("stopped after " + counted(supervisor_.stats().submitted, "job"));
  wait_until_written(printer_);
  if (const auto error = first_error()) return *error;
  return Ending{0, signals_.interrupt()};
}

Status Service::check_admits() {
  if (is_closing_ || is_draining_) {
    return Fault{Stage::submit, settings_->restarts && !is_replaced_ ? ERESTART : ESHUTDOWN,
                 is_closing_ ? "the server is shutting down"
                             : "the server is draining, and accepts no more jobs"};
  }
  const auto fault = journal_ != nullptr ? journal_->fault() : std::nullopt;
  if (!fault) return Ok{};
  ++refused_;
  return Fault{Stage::results, fault->code,
               "the job is refused, because the server " + fault->message +
                   "; try again once its operator has fixed that"};
}

void Service::make_key_unique(Job& job) {
  if (journal_ != nullptr) job.key = hash_text_wide(job.key + key_salt_ + std::to_string(++keys_));
}

bool Service::takes_records() const {
  constexpr std::size_t kMostUnsaved = 32U << 20U;
  return journal_ == nullptr || !journal_->backlog_exceeds(kMostUnsaved);
}

void Service::keep(const SharedRecord& record) {
  ++records_kept_;
  if (journal_ != nullptr) journal_->append(record);
  if (!settings_->listens || !record->error) return;
  // Other errors are the job's own, such as a missing program, and only its client need hear of
  // them.
  if (record->outcome == Outcome::lost || is_shortage(record->error->code) ||
      is_among(record->error->stage, "shim launcher jail namespaces seccomp cgroup proxy"))
    log("job " + quote(record->id) + ' ' + describe_end(*record));
}

bool Service::has_unsaved_records() const { return journal_ != nullptr && journal_->unsaved() > 0; }

ServerLoad Service::load() const {
  const ServerLoad earlier = predecessor != nullptr ? predecessor->load() : ServerLoad();
  const Stats stats = supervisor_.stats();
  ServerLoad load{earlier_numbers + stats.submitted, earlier.queued + stats.queued,
                  earlier.running + stats.running};
  if (journal_ == nullptr) return load;
  // A record stays with the supervisor while its client does not read.
  std::uint64_t finished = 0;
  for (const auto& [outcome, count] : stats.finished) finished += count;
  load.unsaved = earlier.unsaved + journal_->unsaved() + finished - records_kept_;
  const auto fault = journal_->fault();
  load.journal_error = fault ? fault->message : earlier.journal_error;
  return load;
}

std::string Service::stats_event() {
  const ServerLoad all = load();
  Stats stats = supervisor_.stats();
  stats.queued = all.queued;
  stats.running = all.running;
  std::string line = to_json(stats);
  line.back() = ',';
  JsonWriter json;
  json.field("connections", connections).field("draining", is_draining_ || is_closing_);
  json.key("journal");
  if (journal_ == nullptr) return line + end_event(json.value(std::nullopt));
  json.open('{').field("error", all.journal_error);
  json.field("unsaved", all.unsaved).field("refused", refused_).close('}');
  return line + end_event(json);
}

}  // namespace ringfence
