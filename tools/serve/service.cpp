#include "tools/serve/service.hpp"

#include "tools/io/memory_reserve.hpp"

namespace ringfence {

Status Service::start() {
  const auto wake = [&supervisor = supervisor_] { supervisor.wake(); };
  if (results_ != nullptr) RF_CHECK(results_->journal.start(Duration::zero(), wake));
  return printer_.start(wake);
}

std::optional<Error> Service::first_error() {
  if (auto error = memory_shortage()) return error;
  if (auto error = results_ != nullptr ? results_->journal.error() : std::nullopt) return error;
  return signals_.interrupt() == 0 ? printer_.error() : std::nullopt;
}

bool Service::begins_to_close() {
  signals_.deliver();
  while (const auto notice = supervisor_.next()) printer_.say(std::get<Notice>(*notice).message);
  if (signals_.interrupt() != 0) printer_.abandon_if_stalled(signals_.is_urgent());
  if ((signals_.interrupt() == 0 && !first_error()) || std::exchange(is_closing_, true))
    return false;
  supervisor_.cancel_all();
  return true;
}

void Service::wait(bool has_more_to_do) {
  std::optional<Duration> max_wait;
  if (is_closing_) max_wait = Printer::kStallCheckInterval;
  if (has_more_to_do) max_wait = Duration::zero();
  supervisor_.poll(max_wait);
}

Result<Ending> Service::finish() {
  if (results_ != nullptr) results_->journal.finish();
  for (begins_to_close();
       printer_.backlog_exceeds(0) || (results_ != nullptr && results_->journal.backlog_exceeds(0));
       begins_to_close())
    wait(false);
  if (const auto error = first_error()) return *error;
  return Ending{0, signals_.interrupt()};
}

void Service::assign_key(Job& job) {
  if (results_ == nullptr) return;
  job.key = job_key(job);
  std::uint64_t& repeat = repeats_[hash_text(job.key)];
  for (bool is_taken = true; is_taken; is_taken = results_->history.has(job.key)) {
    if (repeat > 0) job.key = job_key(job, repeat);
    ++repeat;
  }
}

bool Service::takes_records() const {
  constexpr std::size_t kMostUnsaved = 32U << 20U;
  return results_ == nullptr || !results_->journal.backlog_exceeds(kMostUnsaved);
}

void Service::keep(const Record& record) {
  if (results_ != nullptr) results_->journal.append(std::make_shared<const Record>(record));
}

}  // namespace ringfence
