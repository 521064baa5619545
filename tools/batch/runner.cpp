#include "tools/batch/runner.hpp"

#include <algorithm>

#include "tools/io/memory_reserve.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

/// How far --keep-order may run ahead of the oldest unfinished job, which bounds its memory.
constexpr std::uint64_t kOrderWindow = 50'000;
/// Jobs that wait for a retry are held in memory, so reading pauses at these limits.
constexpr std::size_t kMostRetrying = 10'000;
constexpr std::size_t kMostRetryingBytes = 64U << 20U;
/// How many jobs are read ahead, in order to start those of higher `priority` first.
constexpr std::size_t kMostReadAhead = 10'000;
constexpr std::size_t kMostReadAheadBytes = 64U << 20U;
constexpr Duration kLongestBackOff = std::chrono::minutes(1);
constexpr Duration kTokenInterval = std::chrono::milliseconds(5);
/// Skipped and invalid jobs take no slot, so without a limit they could keep us from polling.
constexpr int kJobsPerIteration = 64;
/// A job's stdout may be printed while the job runs only once it has reached this size.
constexpr std::uint64_t kWorthPrintingEarly = 1U << 20U;
constexpr std::size_t kMostStderrSearched = 4096;
/// Limits the `cancelled` records, since a template can make more jobs than fit on a disk.
constexpr std::uint64_t kMostCancelledOfTemplate = 1'000'000;

Duration back_off(Duration first, std::size_t retries_used) {
  Duration delay = first;
  for (std::size_t used = 0; used < retries_used && delay < kLongestBackOff; ++used) delay *= 2;
  return std::min(delay, std::max(first, kLongestBackOff));
}

}  // namespace

BatchRunner::BatchRunner(const BatchSettings& settings, Supervisor& supervisor,
                         BatchOutputs& outputs, const History& history,
                         const Resumption& resumption, Jobserver* jobserver)
    : settings_(settings),
      supervisor_(supervisor),
      outputs_(outputs),
      history_(history),
      resumption_(resumption),
      jobserver_(jobserver),
      signals_(&supervisor),
      advisor_(settings.sandbox.options.hints) {}

Result<Ending> BatchRunner::run() {
  const auto wake = [&supervisor = supervisor_] { supervisor.wake(); };

  RF_CHECK(outputs_.start(wake));
  reader_.emplace(RF_TRY(settings_.input.open(feeder_.stop_fd())));
  const auto read = [this]() -> Result<std::optional<ResumedJob>> {
    auto input = RF_TRY(reader_->next());
    if (reader_->has_priorities()) has_priorities_ = true;
    if (!input) return std::optional<ResumedJob>();
    return std::optional(RF_TRY(resumption_.look_up(std::move(*input))));
  };
  RF_CHECK(feeder_.start(read, wake));
  while (iterate()) supervisor_.poll(poll_timeout_);
  for (const std::string& line : {advisor_.sum_up(), resume_counts_.notice()}) {
    if (!line.empty()) outputs_.printer.say(line);
  }
  drain_outputs();
  if (!error_) error_ = first_error();
  const bool only_the_reader_left = error_ && error_->code == EPIPE && signals_.interrupt() != 0;
  if (error_ && !only_the_reader_left) return *error_;
  if (taken_ == 0 && signals_.interrupt() == 0) RF_CHECK(explain_idleness());
  return Ending{outputs_.tally.all_succeeded() || has_enough_successes_ ? 0 : 1,
                signals_.interrupt()};
}

/// Explains why no job ran. If the journal shows unsuccessful jobs and the input matches no record,
/// that is an error, since status 0 would suggest that those jobs have now succeeded.
Status BatchRunner::explain_idleness() const {
  const std::size_t left =
      history_.unsuccessful() -
      std::min<std::size_t>(history_.unsuccessful(), outputs_.tally.failed_earlier());
  const std::string what =
      "nothing ran: " + quote(settings_.results) + " shows " + counted(left, "job") +
      " that did not succeed and that this input lacks; give the same input and options as before";
  if (left > 0 && skipped_ == 0) return bad_input(what);
  if (left > 0 && settings_.resume_failed) say(what);
  if (left == 0 && skipped_ == 0 && history_.size() > 0) say("nothing ran: the input holds no job");
  return Ok{};
}

/// One iteration of the loop. Returns false once every job has its last record.
bool BatchRunner::iterate() {
  poll_timeout_.reset();
  signals_.deliver();
  if (signals_.interrupt() != 0) {
    outputs_.note_interrupt();
    wind_down(false);
  }
  if (!error_ && (error_ = first_error())) wind_down(true);
  if ((error_ || signals_.is_urgent()) && !std::exchange(input_is_dropped_, true)) feeder_.stop();
  pull_events();
  dispatch();
  if (jobserver_ != nullptr) jobserver_->keep_for(running_.size());
  if (const auto delay = outputs_.show_progress(running_.size())) wake_within(*delay);

  if (next_ || !ahead_.empty() || !running_.empty() || !retrying_.empty()) return true;
  const auto input_end = feeder_.end();
  if (input_end && !*input_end && !error_) error_ = input_end->error();
  return !input_end;
}

std::optional<Error> BatchRunner::first_error() {
  if (auto shortage = memory_shortage()) return shortage;
  // While a running job's stdout is being streamed, errors of the printer and the journal wait
  // until it ends. They would cancel it, whereas with its output buffered it would have finished.
  return printing_early_ ? outputs_.collator.error() : outputs_.error();
}

void BatchRunner::wake_within(Duration delay) {
  poll_timeout_ = std::clamp(delay, Duration::zero(), poll_timeout_.value_or(Duration::max()));
}

/// From here on, a job that has not started gets a `cancelled` record instead.
void BatchRunner::wind_down(bool cancel_running) {
  if (cancel_running) supervisor_.cancel_all();
  if (!std::exchange(winding_down_, true) && !reader_->is_finite()) feeder_.stop();
}

void BatchRunner::pull_events() {
  while (supervisor_.has_event() && outputs_.takes_events()) {
    Event event = *supervisor_.next();
    if (auto* record = std::get_if<Record>(&event)) {
      on_record(std::move(*record));
    } else if (auto* chunk = std::get_if<Chunk>(&event)) {
      on_output(std::move(*chunk));
    } else {
      outputs_.printer.say(advisor_.pass_on(std::get<Notice>(event)));
    }
  }
}

/// Whether the task's output is sure to be the next that is printed, and to be printed only once.
bool BatchRunner::is_printed_next(const Task& task) {
  if (task.retries_used < settings_.retries || !settings_.results.empty()) return false;
  if (settings_.style.keep_order) return task.ordinal == *open_ordinals_.begin();
  return supervisor_.concurrency() == 1 ||
         (running_.size() == 1 && !next_ && ahead_.empty() && retrying_.empty() && feeder_.end());
}

void BatchRunner::on_output(Chunk&& chunk) {
  Task& task = running_.at(chunk.id);
  task.had_output = true;
  if (chunk.stream == Stream::err && !task.sounded_denied)
    task.sounded_denied =
        sounds_denied(std::string_view(chunk.bytes).substr(0, kMostStderrSearched));
  const bool is_stdout = chunk.stream == Stream::out && !settings_.style.line_buffer;
  if (is_stdout) task.stdout_bytes += chunk.bytes.size();
  if (!printing_early_ && task.stdout_bytes >= kWorthPrintingEarly && is_printed_next(task))
    printing_early_ = task.ordinal;
  outputs_.collator.add_output(task.ordinal, tag_of(task.input), chunk.stream,
                               std::move(chunk.bytes),
                               is_stdout && printing_early_ == task.ordinal);
}

std::string BatchRunner::tag_of(const InputJob& input) const {
  if (!settings_.style.tag) return {};
  const auto& binding = input.binding;
  const bool by_items = binding && !binding->items.empty() && settings_.sandbox.defaults.id.empty();
  const std::string tag = printable(by_items ? binding->text() : input.job.id);
  return tag.empty() ? "''" : tag;
}

void BatchRunner::advise(const Task& task, const Record& record) {
  if (settings_.style.json) return;
  for (const std::string& line : advisor_.list_denials(record))
    outputs_.printer.say("job " + record.id + ": " + line);
  const std::string advice = task.sounded_denied ? advisor_.advise(task.input.job, record) : "";
  if (!advice.empty()) outputs_.printer.say("job " + record.id + ": " + advice);
}

/// A study needs labels, and these, to tell changed jobs from repeats.
void BatchRunner::describe_batch_in(Record& record) const {
  if (record.labels.empty()) return;
  record.batch_started_at = started_at_;
  if (const auto& pattern = settings_.input.pattern()) record.job_template = pattern->text();
}

void BatchRunner::withhold_answers(Job& job) const {
  // Without a jail nothing can be hidden, and the user has asked for that.
  if ((!job.expect && job.expect_file.empty()) || supervisor_.jail() == Jail::none) return;
  if (job.expect && job.expect != settings_.sandbox.defaults.expect)
    std::ranges::copy(settings_.input.files(), std::back_inserter(job.hide));
  // Our own output shows what earlier jobs and attempts were expected to print.
  job.protect = own_output_;
}

void BatchRunner::on_record(Record&& record) {
  Task task = std::move(running_.extract(record.id).mapped());
  free_slots_.insert(task.slot);
  advise(task, record);
  if (printing_early_ == task.ordinal) {
    printing_early_.reset();
    wake_within(Duration::zero());
  }
  memory_in_use_ -= task.input.job.memory.value_or(0);
  record.queued = record.queued.value_or(Duration::zero()) + task.waited;
  describe_batch_in(record);
  record.final = record.succeeded() || record.outcome == Outcome::cancelled ||
                 task.retries_used >= settings_.retries;
  if (record.final) return conclude(task, std::move(record));

  outputs_.add_record(task.ordinal, std::move(record), std::exchange(task.had_output, false));
  ++task.input.job.attempt;
  task.has_final_record = false;
  task.ready_since = clock_now() + back_off(settings_.retry_delay, task.retries_used++);
  retrying_bytes_ += job_bytes(task.input.job);
  retrying_.emplace(task.ready_since, std::move(task));
}

void BatchRunner::conclude(const Task& task, Record&& record) {
  open_ordinals_.erase(task.ordinal);
  // If a rerun is cancelled before it starts, the earlier record stays the journal's last. That
  // record may become valid again, for example once a mistyped option is corrected.
  const bool keeps_earlier =
      task.has_final_record && record.outcome == Outcome::cancelled && !record.started_at;
  outputs_.add_record(task.ordinal, std::move(record), task.had_output, !keeps_earlier);
  halt_if_due();
}

void BatchRunner::halt_if_due() {
  const auto& halt = settings_.halt;
  if (!halt || winding_down_) return;
  const Tally& tally = outputs_.tally;
  const bool seeks_successes = halt->counting == Halt::Counting::successes;
  // Earlier runs count only for `success=N`, so that a search that was complete stays complete.
  if (!halt->is_met(tally.succeeded() - (seeks_successes ? 0 : skipped_ - tally.failed_earlier()),
                    tally.failed_now()))
    return;
  has_enough_successes_ = seeks_successes;
  outputs_.printer.say(halt->message());
  wind_down(halt->now);
}

Record BatchRunner::record_without_start(const Task& task) const {
  Record record;
  copy_identity(task.input.job, record);
  record.error = task.input.problem;
  record.outcome = record.error ? Outcome::start_failed : Outcome::cancelled;
  record.out = record.err = {std::string(), 0, false};
  describe_batch_in(record);
  record.host = host_name();
  record.jail = supervisor_.jail();
  return record;
}

/// Tries to choose the next job. Returns true on any progress, even if `next_` is still empty.
bool BatchRunner::fetch_next() {
  const Duration now = clock_now();
  if (!retrying_.empty() && (winding_down_ || retrying_.begin()->first <= now)) {
    next_ = std::move(retrying_.extract(retrying_.begin()).mapped());
    retrying_bytes_ -= job_bytes(next_->input.job);
    return true;
  }
  if (!retrying_.empty()) wake_within(retrying_.begin()->first - now);
  const bool may_read = ahead_.size() < kMostReadAhead && ahead_bytes_ < kMostReadAheadBytes &&
                        (ahead_.empty() || (has_priorities_ && !winding_down_)) &&
                        !is_too_far_ahead();
  if (may_read && take_input()) return true;
  // If the input is a file, wait for its next job: it comes soon, and may have a higher priority.
  if (ahead_.empty() || (may_read && reader_->is_finite() && !feeder_.end())) return false;
  next_ = std::move(ahead_.extract(ahead_.begin()).mapped());
  ahead_bytes_ -= job_bytes(next_->input.job);
  return true;
}

void BatchRunner::put_ahead(Task&& task) {
  ahead_bytes_ += job_bytes(task.input.job);
  const std::pair place(-std::int64_t{task.input.job.priority}, task.ordinal);
  ahead_.emplace(place, std::move(task));
}

bool BatchRunner::is_too_far_ahead() const {
  const bool too_far_ahead =
      !open_ordinals_.empty() && ordinals_used_ - *open_ordinals_.begin() >= kOrderWindow;
  return too_far_ahead || retrying_.size() >= kMostRetrying ||
         retrying_bytes_ >= kMostRetryingBytes;
}

void BatchRunner::skip(ResumedJob&& job) {
  if (!job.stdout_to_print.empty()) {
    outputs_.print_earlier_stdout(ordinals_used_++, tag_of(job.input),
                                  std::move(job.stdout_to_print), std::move(job.mark));
  }
  outputs_.tally.add_earlier(job.earlier.succeeded);
  ++skipped_;
  halt_if_due();
}

bool BatchRunner::take_input() {
  auto job = feeder_.take();
  if (!job) return false;

  const History::Entry earlier = job->earlier;
  if (!winding_down_ || !job->rerun) resume_counts_.add(*job);
  if (job->is_skipped()) {
    skip(std::move(*job));
    return true;
  }
  ++taken_;
  job->input.job.attempt = earlier.attempts + 1;
  Task task{.input = std::move(job->input),
            .ordinal = ordinals_used_++,
            .retries_used = earlier.retries_used,
            .ready_since = clock_now(),
            .has_final_record = earlier.finished};
  if (settings_.style.keep_order) open_ordinals_.insert(task.ordinal);
  if (has_priorities_) {
    put_ahead(std::move(task));
  } else {
    next_ = std::move(task);
  }
  return true;
}

bool BatchRunner::has_room_for(const Task& task) {
  if (running_.size() >= supervisor_.concurrency()) return false;
  if (const Duration wait = next_start_ - clock_now(); wait > Duration::zero()) {
    wake_within(wait);
    return false;
  }
  const auto& budget = settings_.input.memory_budget;
  if (budget && memory_in_use_ + *task.input.job.memory > *budget) return false;
  if (jobserver_ == nullptr || jobserver_->try_to_cover(running_.size() + 1)) return true;
  wake_within(kTokenInterval);
  return false;
}

void BatchRunner::dispatch() {
  // No job could start now, and a message about an invalid job would land amid the early output.
  if (printing_early_ && !settings_.style.keep_order) return;
  // Put the chosen job back, since a job of higher priority may have been read meanwhile.
  if (next_ && has_priorities_) put_ahead(*std::exchange(next_, std::nullopt));
  for (int handled = 0; handled < kJobsPerIteration; ++handled) {
    if (!(winding_down_ ? outputs_.takes_events() : outputs_.takes_jobs())) return;
    if (!next_ && !fetch_next()) return;
    if (!next_) continue;
    const bool will_start = !winding_down_ && !next_->input.problem;
    if (will_start && !has_room_for(*next_)) return;
    Task task = *std::exchange(next_, std::nullopt);
    if (will_start) {
      if (!start(std::move(task))) return;
    } else {
      Record record = record_without_start(task);
      conclude(task, std::move(record));
      // Count the other shards' jobs too, since they are also generated and then discarded.
      const bool had_room = never_started_ < kMostCancelledOfTemplate;
      if (winding_down_ && settings_.input.pattern()) never_started_ += settings_.input.shard.count;
      if (had_room && never_started_ >= kMostCancelledOfTemplate) {
        outputs_.printer.say(
            "the next million jobs were recorded as cancelled; any others get no record");
        feeder_.stop();
      }
    }
  }
  wake_within(Duration::zero());
}

/// False if the supervisor has no room for the job yet.
bool BatchRunner::start(Task&& task) {
  task.slot = free_slots_.empty() ? running_.size() + 1 : *free_slots_.begin();
  task.waited = clock_now() - task.ready_since;
  const Job& planned = task.input.job;
  Result<Job> job = settings_.input.in_slot(task.input, task.slot);
  if (job) {
    if (settings_.input.pattern()) pass_named_descriptors(*job);
    withhold_answers(*job);
    job->env.try_emplace("PARALLEL_SEQ", std::to_string(job->seq));
    job->stream_output = !settings_.style.json;
    if (job->stream_output && settings_.results.empty()) job->output_keep = 0;
  }
  const auto id = job ? supervisor_.submit(std::move(*job)) : job.error();
  // Queued jobs hold copies of the descriptors that they name, so on EAGAIN try again later.
  if (!id && id.error().code == EAGAIN && !running_.empty()) {
    next_ = std::move(task);
    return false;
  }
  if (!id) {
    task.input.problem = id.error();
    Record record = record_without_start(task);
    conclude(task, std::move(record));
    return true;
  }
  next_start_ = clock_now() + settings_.delay;
  free_slots_.erase(task.slot);
  memory_in_use_ += planned.memory.value_or(0);
  running_.emplace(*id, std::move(task));
  return true;
}

void BatchRunner::drain_outputs() {
  while (true) {
    signals_.deliver();
    if (signals_.interrupt() != 0) outputs_.note_interrupt();
    if (outputs_.finish_saving() && outputs_.finish_printing()) return;
    if (signals_.interrupt() != 0) outputs_.printer.abandon_if_stalled(signals_.is_urgent());
    supervisor_.poll(Printer::kStallCheckInterval);
  }
}

}  // namespace ringfence
