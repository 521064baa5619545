#include "uring/jobs/job_table.hpp"

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "uring/sandboxes/host_watch.hpp"

namespace ringfence {
namespace {

std::optional<std::uint64_t> pipe_among(const std::map<int, int>& given, int number) {
  const auto found = given.find(number);
  const auto pipe = found == given.end() ? std::nullopt : pipe_identity(found->second);
  return pipe ? std::optional(pipe->inode) : std::nullopt;
}

JobStatus::State state_of(const JobState& state) {
  if (state.stop != StopCause::none) return JobStatus::State::stopping;
  return state.phase == JobPhase::waiting ? JobStatus::State::queued : JobStatus::State::running;
}

}  // namespace

JobTable::JobTable(EventSource& source, Timers& timers, Scheduler& scheduler,
                   SandboxPool& sandboxes, InputFeeds& feeds, ProxyProcess& proxy, PathSet devices,
                   Jail jail, const HostWatch& host, std::shared_ptr<ClientState> own_client)
    : source_(source),
      timers_(timers),
      scheduler_(scheduler),
      sandboxes_(sandboxes),
      feeds_(feeds),
      proxy_(proxy),
      devices_(std::move(devices)),
      jail_(jail),
      host_(host),
      own_client_(std::move(own_client)) {}

Result<JobId> JobTable::add(std::shared_ptr<ClientState> client, Job&& job, Amounts resources) {
  RF_CHECK(check_room_for_copies(*client, job.descriptor_map.size()));
  ForeignFiles copies;
  for (auto& [number, own] : job.descriptor_map) {
    own = copies.add(RF_TRY(checked_fd(fcntl(own, F_DUPFD_CLOEXEC, 3), Stage::streams,
                                       "copy the descriptor", std::to_string(own))));
  }
  const JobId id = ++totals_.submitted;
  scheduler_.submit(id, {SandboxSpec::of(job), client->id, job.priority, std::move(resources)});
  if (job.interactive) feeds_.add(id, client);
  const std::size_t bytes = job_bytes(job);
  Entry& entry =
      jobs_.try_emplace(id, id, LiveJob(std::move(job), clock_now()), timers_).first->second;
  entry.queued_bytes = bytes;
  client->queued_bytes += bytes;
  client->descriptors += copies.size();
  copies_ += copies.size();
  entry.client = std::move(client);
  const std::map<int, int>& given = entry.live.job.descriptor_map;
  partners_.add(id, {pipe_among(given, STDIN_FILENO), pipe_among(given, STDOUT_FILENO)});
  entry.copies = std::move(copies);
  review_pipeline(partners_.pipeline_of(id));
  return id;
}

void JobTable::update_blocked(JobId id) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || found->second.sandbox == 0) return;
  const Entry& entry = found->second;
  scheduler_.set_blocked(
      id, entry.is_unread || entry.awaits_partner || entry.client->blocks_its_jobs());
}

void JobTable::review_pipeline(const std::set<JobId>& jobs) {
  const bool one_waits =
      std::ranges::any_of(jobs, [this](JobId id) { return jobs_.at(id).sandbox == 0; });
  for (const JobId id : jobs) {
    jobs_.at(id).awaits_partner = one_waits;
    update_blocked(id);
  }
}

/// Limits the descriptors that queued jobs hold, to leave some for running jobs and other clients.
Status JobTable::check_room_for_copies(const ClientState& client, std::size_t count) const {
  constexpr std::size_t kAlwaysAllowed = 8;
  if (count == 0 || client.descriptors < kAlwaysAllowed) return Ok{};
  const std::size_t limit = descriptor_limit();
  if (client.descriptors + count <= limit / 8 && copies_ + count <= limit / 4) return Ok{};
  return Fault{Stage::submit, EAGAIN,
               "busy: the jobs that wait hold too many descriptors; submit again after a result"};
}

void JobTable::close_copies(Entry& entry) {
  entry.client->descriptors -= entry.copies.size();
  copies_ -= entry.copies.size();
  entry.copies.close();
}

void JobTable::emit(ClientState& client, Event&& event) {
  if (client.is_gone) return;
  ++events_sent_;
  client.events.push(std::move(event));
  if (client.events.is_full()) scheduler_.set_client_paused(client.id, true);
  if (client.on_event) client.on_event();
}

std::vector<JobId> JobTable::ids() const {
  std::vector<JobId> all;
  all.reserve(jobs_.size());
  for (const auto& [id, entry] : jobs_) all.push_back(id);
  return all;
}

std::vector<JobStatus> JobTable::list(JobId after, std::size_t most) const {
  std::vector<JobStatus> listed;
  const Instant now = clock_now();
  for (auto each = jobs_.upper_bound(after); each != jobs_.end() && listed.size() < most; ++each) {
    const LiveJob& live = each->second.live;
    listed.push_back({each->first, live.job.id, state_of(live.state), now - live.submitted,
                      each->second.client->pid, live.job.label, live.job.argv, live.job.shell});
  }
  return listed;
}

void JobTable::admit(JobId id) {
  Entry& entry = jobs_.at(id);
  entry.live.admitted = clock_now();
  if (may_be_studied(entry.live.job)) {
    if (!machine_) machine_.emplace();
    machine_->look(*entry.live.admitted);
  }
  entry.client->queued_bytes -= std::exchange(entry.queued_bytes, 0);
  prepare_inputs(entry);
}

void JobTable::start(JobId id, SandboxId sandbox) {
  const Fallible<> launched = launch(jobs_.at(id), sandbox);
  if (launched) return;
  sandboxes_.take_back(sandbox, true);  // If sending failed, the sandbox is retired and stays so.
  // Blame the sandbox only if sending failed. The job's stdin may be too large for any sandbox.
  const Fault& why = launched.error();
  scheduler_.on_job_retry(id, why.stage == Stage::launcher ? why.of_sandbox() : why, clock_now());
  prepare_inputs(jobs_.at(id));
}

Launch JobTable::plan(const Entry& entry) const {
  const ClientState& client = *entry.client;
  const Allocation& allocation = scheduler_.allocation_of(entry.id);
  Launch launch = client.planner.plan(entry.live.job, allocation);
  launch.wanted_hints = client.wanted_hints;
  launch.running_jobs = scheduler_.running();
  launch.umask = client.umask;
  std::ranges::copy(client.protect, std::back_inserter(launch.protect));
  launch.terminal_size = entry.terminal_size;
  for (const auto& [name, items] : allocation.items) {
    std::ranges::copy_if(items, std::back_inserter(launch.job.write),
                         [&](const std::string& item) { return devices_.contains(item); });
  }
  return launch;
}

Fallible<> JobTable::launch(Entry& entry, SandboxId sandbox) {
  assert(entry.live.state.phase == JobPhase::waiting && entry.sandbox == 0);
  const Job& job = entry.live.job;
  Launch request = plan(entry);
  const auto callers = [&](int number) { return job.descriptor_map.at(number); };
  std::vector<int> passed;
  const auto inputs = entry.inputs ? std::move(entry.inputs) : std::make_unique<InputFiles>();
  std::size_t budget = SIZE_MAX;
  RF_CHECK(inputs->fill(job, budget));
  const Fd& input = inputs->input;
  if (input) RF_CHECK(seal_memory_file(input.get()));
  if (job.expect) passed.push_back(inputs->expected.get());
  if (job.interactive) {
    passed.push_back(RF_TRY(feeds_.read_end(entry.id)));
  } else if (request.routes[0] == Route::descriptor) {
    passed.push_back(input ? input.get() : callers(STDIN_FILENO));
  }
  std::array<Pipe, 2> pipes;
  for (const std::size_t stream : {0U, 1U}) {
    const Route route = request.routes.at(stream + 1);
    if (route == Route::descriptor) passed.push_back(callers(static_cast<int>(stream + 1)));
    if (route != Route::capture) continue;
    pipes.at(stream) = RF_TRY(make_pipe(O_NONBLOCK));
    passed.push_back(pipes.at(stream).write.get());
  }
  for (const int number : request.descriptors) passed.push_back(callers(number));
  if (request.has_exchange()) passed.push_back(inputs->exchange.get());
  // In the other jails, init refuses the job.
  if (!job.allow.empty() && jail_ == Jail::namespaces) {
    passed.push_back(RF_TRY(proxy_.control_socket()));
    entry.proxy_generation = proxy_.generation();
  }
  RF_CHECK(sandboxes_.lend(sandbox, *this, entry.id, std::move(request), std::move(passed)));
  if (!job.collect.empty()) entry.exchange = std::move(inputs->exchange);
  entry.sandbox = sandbox;
  if (entry.client->is_suspended) sandboxes_.send(sandbox, Suspend{true});
  update_blocked(entry.id);
  review_pipeline(partners_.pipeline_of(entry.id));
  // A late estimate, until init reports the real start. Init enforces the timeout itself, so this
  // matters only if a file system hangs init.
  entry.timeout_from = clock_now() + kShimTimeout;
  entry.paused_before_launch = timers_.time_paused();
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
  jobs_.at(id).live.failure = std::move(why);
  apply(id, JobEvent::rejected);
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
    set_timer(entry, entry.timeout_from + *live.job.timeout);
  if (commands.send_stop) {
    sandboxes_.send(entry.sandbox, Stop{live.state.stop, grace});
    if (live.state.stop == StopCause::cancel) feeds_.keep_open(id);
    scheduler_.on_stop(clock_now());
  }
  // Init may need any amount of time to pass a finished job's last output to a slow reader.
  const bool may_be_relaying =
      live.state.stop == StopCause::deadline && !live.state.killed &&
      (live.job.output_max || live.job.tty || live.job.expect || !live.job.expect_file.empty()) &&
      !(live.is_captured(0) && live.is_captured(1));
  if (commands.arm_backstop && !may_be_relaying)
    set_timer(entry, clock_now() + grace + kShimTimeout);
  if (commands.kill_shim) {
    if (!live.failure)
      live.failure = Fault{Stage::report, ETIMEDOUT,
                           "the job's sandbox did not answer when told to stop, and was killed; "
                           "check whether a file system that the job uses is hanging"};
    sandboxes_.kill(entry.sandbox);
  }
  if (commands.drain) {
    drain(id);
  } else if (commands.requeue) {
    release(entry);
    live.failure.reset();
    scheduler_.on_job_retry(id, *std::exchange(live.report, std::nullopt)->fault, clock_now());
    frees_.take(std::move(entry.exchange));
    prepare_inputs(entry);
  } else if (commands.finish) {
    release(entry);
    scheduler_.on_job_done(id);
    feeds_.drop(id);
    close_copies(entry);
    std::set<JobId> partners = partners_.pipeline_of(id);
    partners_.remove(id);
    partners.erase(id);
    review_pipeline(partners);
    entry.client->queued_bytes -= entry.queued_bytes;
    conclude_soon(entry);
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
  if (entry.sandbox == 0) return;
  entry.timer.cancel();
  sandboxes_.take_back(std::exchange(entry.sandbox, 0),
                       entry.live.report && entry.live.report->reusable);
}

void JobTable::send_to_running(const Request& request) {
  for (const auto& [id, entry] : jobs_) {
    if (entry.sandbox != 0) sandboxes_.send(entry.sandbox, request);
  }
}

Status JobTable::send_to(JobId id, const Request& request) {
  const auto found = jobs_.find(id);
  if (found == jobs_.end() || found->second.sandbox == 0)
    return Fault{Stage::submit, ENOTCONN, "the job has not started; wait for that, or cancel it"};
  if (sandboxes_.lags(found->second.sandbox))
    return Fault{Stage::submit, EAGAIN, "busy: the job has not taken its earlier requests"};
  sandboxes_.send(found->second.sandbox, request);
  return Ok{};
}

Status JobTable::resize(JobId id, TerminalSize size) {
  Entry& entry = jobs_.at(id);
  if (!entry.live.job.tty) return bad_input("the job has no terminal; submit it with 'tty'");
  entry.terminal_size = size;
  return entry.sandbox == 0 ? Ok{} : send_to(id, Resize{size});
}

void JobTable::announce(Entry& entry) {
  if (entry.live.job.report_start && !std::exchange(entry.announced, true)) {
    emit(*entry.client, Started{entry.live.job.id});
  }
}

void JobTable::pass_on_hints(ClientState& client, const std::vector<Hint>& hints) {
  for (const Hint& hint : hints) {
    ClientState& told = hint.topic() == kLimitsNotice ? *own_client_ : client;
    if (std::exchange(told.wanted_hints.at(hint.topic()), false))
      emit(told, Notice{describe_hints(hints, hint.topic()), hint.topic() < kFirstNotice});
  }
}

void JobTable::on_frame(JobId id, Frame&& frame) {
  Entry& entry = jobs_.at(id);
  const bool retryable = frame.report.retryable();
  if (entry.live.report) return;
  if (frame.kind == FrameKind::started) {
    scheduler_.on_progress();
    // The job may have been frozen and thawed before this frame was read: at most from its start
    // to the last thaw, and at most for the pauses since its launch.
    const Instant started = *frame.report.started;
    entry.timeout_from = started + std::clamp(timers_.resumed_at() - started, Duration::zero(),
                                              timers_.time_paused() - entry.paused_before_launch);
    // Close our duplicates, so that a reader of a pipe sees EOF when the job closes its end.
    close_copies(entry);
    announce(entry);
    apply(id, JobEvent::started);
  } else if (frame.kind == FrameKind::stopped) {
    entry.client->suspend_is_asked = true;
    if (entry.client->on_event) entry.client->on_event();
  } else if (frame.kind == FrameKind::report) {
    if (!retryable) scheduler_.on_progress();
    if (const auto& fault = frame.report.fault;
        fault && fault->stage == Stage::proxy && fault->code == ETIMEDOUT)
      proxy_.end(entry.proxy_generation);
    list_produced(frame.report, entry.live.job, entry.client->planner);
    pass_on_hints(*entry.client, frame.report.hints);
    entry.live.report = std::move(frame.report);
    apply(id, retryable ? JobEvent::retryable : JobEvent::report);
  }
}

void JobTable::on_channel_end(JobId id, const Fault& why) {
  LiveJob& live = jobs_.at(id).live;
  if (!live.failure) live.failure = why;
  apply(id, JobEvent::channel_end);
}

}  // namespace ringfence
