#include "uring/jobs/job_table.hpp"

#include <algorithm>

#include "core/support/try.hpp"
#include "shim/posix/os.hpp"
#include "uring/jobs/exchange.hpp"

namespace ringfence {

JobTable::JobTable(EventSource& source, Timers& timers, Scheduler& scheduler, CellPool& cells,
                   EventQueue& events, LaunchPlanner planner, Jail jail, const HostWatch& host)
    : source_(source),
      timers_(timers),
      scheduler_(scheduler),
      cells_(cells),
      events_(events),
      planner_(std::move(planner)),
      jail_(jail),
      host_(host) {}

JobId JobTable::add(Job&& job) {
  const JobId id = ++last_id_;
  scheduler_.submit(id, {CellSpec::of(job)});
  const std::size_t bytes = job_bytes(job);
  jobs_.try_emplace(id, id, LiveJob(std::move(job), clock_now()), timers_)
      .first->second.queued_bytes = bytes;
  queued_bytes_ += bytes;
  return id;
}

std::vector<JobId> JobTable::ids() const {
  std::vector<JobId> all;
  all.reserve(jobs_.size());
  for (const auto& [id, entry] : jobs_) all.push_back(id);
  std::ranges::sort(all);
  return all;
}

void JobTable::admit(JobId id) {
  Entry& entry = jobs_.at(id);
  entry.live.admitted = clock_now();
  queued_bytes_ -= std::exchange(entry.queued_bytes, 0);
}

void JobTable::start(JobId id, CellId cell) {
  const Fallible<> launched = launch(jobs_.at(id), cell);
  if (launched) return;
  cells_.take_back(cell, true);  // Unless sending to it failed, which has retired it.
  // Only a failure to send is the cell's. The job's own stdin may be too large for any.
  const Fault& why = launched.error();
  scheduler_.on_job_set_back(id, why.stage == Stage::launcher ? why.of_cell() : why, clock_now());
}

Fallible<> JobTable::launch(Entry& entry, CellId cell) {
  assert(entry.live.state.phase == JobPhase::waiting && entry.cell == 0);
  const Job& job = entry.live.job;
  Launch request = planner_.plan(job);
  request.wanted_hints = wanted_hints_;
  std::vector<int> passed;
  Fd input;
  if (job.stdin_text) input = RF_TRY(memory_file(*job.stdin_text));
  if (request.routes[0] == Route::descriptor) passed.push_back(input ? input.get() : STDIN_FILENO);
  std::array<Pipe, 2> pipes;
  for (const std::size_t stream : {0U, 1U}) {
    const Route route = request.routes.at(stream + 1);
    if (route == Route::descriptor) passed.push_back(static_cast<int>(stream + 1));
    if (route != Route::capture) continue;
    pipes.at(stream) = RF_TRY(make_pipe(O_NONBLOCK));
    passed.push_back(pipes.at(stream).write.get());
  }
  for (const int fd : job.descriptors) {
    RF_CHECK(
        checked(fcntl(fd, F_GETFD), Stage::streams, "pass on the descriptor", std::to_string(fd)));
    passed.push_back(fd);
  }
  Fd exchange;
  if (request.has_exchange()) {
    exchange = RF_TRY(make_exchange(job));
    passed.push_back(exchange.get());
  }
  RF_CHECK(cells_.lend(cell, *this, entry.id, std::move(request), std::move(passed)));
  if (!job.collect.empty()) entry.exchange = std::move(exchange);
  entry.cell = cell;
  // Until init tells of the start. It keeps to the timeout itself, unless a file system hangs it.
  entry.started = clock_now() + kShimPatience;
  apply(entry.id, JobEvent::launched);
  for (const std::size_t stream : {0U, 1U}) {
    entry.readers.at(stream).pipe = std::move(pipes.at(stream).read);
    source_.close(std::move(pipes.at(stream).write));
    if (entry.readers.at(stream).pipe) {
      read_more(entry, stream);
    } else {
      end_stream(entry, stream, false);
    }
  }
  return Ok{};
}

void JobTable::reject(JobId id, Fault why) {
  jobs_.at(id).live.trouble = std::move(why);
  apply(id, JobEvent::rejected);
  assert(!jobs_.contains(id));
}

void JobTable::apply(JobId id, JobEvent event) {
  const auto found = jobs_.find(id);
  if (found != jobs_.end()) carry_out(found->second, step(found->second.live.state, event));
}

void JobTable::carry_out(Entry& entry, const JobCommands& commands) {
  const JobId id = entry.id;
  LiveJob& live = entry.live;
  const Duration grace = live.state.killed ? Duration::zero() : live.job.grace;
  if (commands.arm_deadline && live.job.timeout)
    set_timer(entry, entry.started + *live.job.timeout);
  if (commands.send_stop) {
    cells_.send(entry.cell, Stop{live.state.stop, grace});
    scheduler_.on_stop(clock_now());
  }
  // Init may rightly take any time to pass a finished job's last bytes to a slow reader.
  const bool may_be_relaying = live.state.stop == StopCause::deadline && !live.state.killed &&
                               live.job.output_max && !(live.is_captured(0) && live.is_captured(1));
  if (commands.arm_backstop && !may_be_relaying)
    set_timer(entry, clock_now() + grace + kShimPatience);
  if (commands.kill_shim) {
    if (!live.trouble)
      live.trouble =
          Fault{Stage::report, ETIMEDOUT,
                "the job's shim did not answer a stop, and was killed; does a file system hang?"};
    cells_.kill(entry.cell);
  }
  if (commands.drain) {
    drain(id);
  } else if (commands.requeue) {
    release(entry);
    live.trouble.reset();
    scheduler_.on_job_set_back(id, *std::exchange(live.report, std::nullopt)->fault, clock_now());
  } else if (commands.finish) {
    release(entry);
    scheduler_.on_job_done(id);
    queued_bytes_ -= entry.queued_bytes;
    events_.push(live.conclude(jail_, host_.name(), clock_now()));
    jobs_.erase(id);
  }
}

void JobTable::set_timer(Entry& entry, Instant when) {
  entry.timer.set(when, [this, id = entry.id] { apply(id, JobEvent::timer); });
}

void JobTable::drain(JobId id) {
  for (const std::size_t stream : {0U, 1U}) {
    // Ending one stream may end the job, so the entry is looked up anew for each.
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return;
    Reader& reader = found->second.readers.at(stream);
    if (reader.reading.in_flight()) {
      source_.cancel(reader.reading);
    } else if (reader.pipe) {
      end_stream(found->second, stream, true);
    }
  }
}

void JobTable::release(Entry& entry) {
  assert(!entry.readers[0].pipe && !entry.readers[1].pipe);
  if (entry.cell == 0) return;
  entry.timer.cancel();
  cells_.take_back(std::exchange(entry.cell, 0), entry.live.report && entry.live.report->reusable);
}

void JobTable::send_to_running(const Request& request) {
  for (const auto& [id, entry] : jobs_) {
    if (entry.cell != 0) cells_.send(entry.cell, request);
  }
}

void JobTable::announce(Entry& entry) {
  if (entry.live.job.report_start && !std::exchange(entry.announced, true)) {
    events_.push(Started{entry.live.job.id});
  }
}

void JobTable::pass_on_hints(const std::vector<std::string>& hints) {
  for (std::size_t kind = 0; kind < std::min(hints.size(), wanted_hints_.size()); ++kind) {
    if (!hints[kind].empty() && std::exchange(wanted_hints_.at(kind), false))
      events_.push(Notice{hints[kind], true});
  }
}

void JobTable::on_frame(JobId id, Frame&& frame) {
  Entry& entry = jobs_.at(id);
  const bool bounced = frame.report.bounced();
  if (entry.live.report) return;
  if (frame.kind == FrameKind::started) {
    scheduler_.on_progress();
    entry.started = *frame.report.started;
    announce(entry);
    apply(id, JobEvent::started);
  } else if (frame.kind == FrameKind::stopped) {
    suspend_is_asked_ = true;
  } else if (frame.kind == FrameKind::report) {
    if (!bounced) scheduler_.on_progress();
    complete_report(frame.report, entry.live.job, planner_, std::exchange(entry.exchange, {}));
    pass_on_hints(frame.report.hints);
    entry.live.report = std::move(frame.report);
    apply(id, bounced ? JobEvent::bounced : JobEvent::report);
  }
}

void JobTable::on_channel_end(JobId id, const Fault& why) {
  LiveJob& live = jobs_.at(id).live;
  if (!live.trouble) live.trouble = why;
  apply(id, JobEvent::channel_end);
}

}  // namespace ringfence
