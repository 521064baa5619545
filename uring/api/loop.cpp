#include "uring/api/loop.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"
#include "uring/cells/shortage.hpp"

namespace ringfence {

struct Supervisor::Loop::Parts {
  Jail jail;
  Backend backend;
  ShimCommand shim;
  std::unique_ptr<EventSource> source;
  Fd waker;
  Fd timer;
  std::string directory;
};

namespace {

constexpr Token kWake{Token::Kind::wake, 0};
constexpr Token kAdmissionTimer{Token::Kind::timer, 0};
/// A killed init or launcher is worth another try. This many in a row are no accident.
constexpr unsigned kMostSetbacks = 64;

std::size_t launcher_count(const Options& options) {
  return options.launchers > 0 ? options.launchers : (usable_cpus().size() + 7) / 8;
}

Configure launcher_config(const Options& options, Jail jail, const std::string& directory) {
  Configure config;
  config.jail = jail;
  config.strict = options.strict;
  if (!options.cgroup.empty()) config.cgroup = join_path(directory, options.cgroup);
  config.user_home = environment_variable("HOME").value_or("");
  for (const std::string& path : options.protect) {
    config.protect.push_back(join_path(directory, path));
  }
  config.job_open_files = options.job_open_files.value_or(descriptor_limit());
  return config;
}

std::vector<std::string> current_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

}  // namespace

Fallible<std::unique_ptr<Supervisor::Loop>> Supervisor::Loop::open(const Options& options,
                                                                   Jail jail) {
  Parts parts{jail, Backend::io_uring, RF_TRY(find_shim(options)), {}, {}, {}, {}};
  if (options.backend != Backend::epoll) {
    auto ring = open_ring();
    if (ring) parts.source = std::move(*ring);
    if (!ring && options.backend == Backend::io_uring) {
      return Fault{Stage::backend, ring.error().code,
                   ring.error().message + "; use --backend epoll"};
    }
  }
  if (!parts.source) {
    parts.backend = Backend::epoll;
    parts.source = RF_TRY(open_epoll());
  }
  parts.waker =
      RF_TRY(checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), Stage::backend, "make an eventfd"));
  parts.timer = RF_TRY(checked_fd(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                                  Stage::backend, "make a timer"));
  const auto directory = real_path(".");
  if (!directory)
    return os_error(Stage::cwd, "find the working directory", {}, directory.error().code);
  parts.directory = *directory;
  auto loop = std::make_unique<Loop>(options, std::move(parts));
  RF_CHECK(loop->probe());
  return loop;
}

Supervisor::Loop::Loop(const Options& options, Parts parts)
    : concurrency_(options.concurrency > 0 ? options.concurrency : usable_cpus().size()),
      queue_limit_(options.queue_limit),
      jail_(parts.jail),
      backend_(parts.backend),
      shim_(std::move(parts.shim)),
      source_(std::move(parts.source)),
      waker_(std::move(parts.waker)),
      timers_(*source_, std::move(parts.timer)),
      jobs_that_fit_(jobs_that_fit(launcher_count(options))),
      cells_(*source_, timers_, *this, shim_, launcher_config(options, jail_, parts.directory),
             launcher_count(options)),
      jobs_(*source_, timers_, cells_, events_,
            LaunchPlanner(parts.directory, current_environment()), jail_,
            [this](std::uint64_t job, const Fault& why) { requeue(job, why); }),
      admission_(std::min(concurrency_, jobs_that_fit_)) {
  source_->read(waker_.get(), kWake);
}

Supervisor::Loop::~Loop() {
  cancel_all(true);
  cells_.shut_down();
  while (jobs_.size() > 0 || !cells_.is_empty()) poll(std::nullopt);
}

/// A jail can fail at its very last step, so the only test is to build one. The first job gets it.
Fallible<> Supervisor::Loop::probe() {
  for (unsigned tries = 1;; ++tries) {
    cells_.request({});
    while (!probed_) poll(std::nullopt);
    if (*probed_ || tries == 4) return *probed_;
    if (probed_->error().scope != Scope::host && probed_->error().code != EPIPE) return *probed_;
    probed_.reset();
    // The kernel may still be freeing the namespaces of an earlier run.
    wait_for({}, std::chrono::milliseconds(20 * tries));
  }
}

Result<std::string> Supervisor::Loop::submit(Job job) {
  RF_CHECK(check_job(job));
  const std::uint64_t seq = job.seq > 0 ? job.seq : submitted_ + 1;
  if (job.key.empty()) job.key = job_key(job);
  if (job.id.empty()) {
    // The caller may have chosen this very number as another job's name.
    for (job.id = std::to_string(seq); ids_.contains(job.id);) job.id += '+';
  } else if (ids_.contains(job.id)) {
    return Fault{Stage::submit, EEXIST, "the id " + quote(job.id) + " is in use; choose another"};
  }
  if (ids_.size() >= concurrency_ && ids_.size() - concurrency_ >= queue_limit_) {
    return Fault{Stage::submit, EAGAIN, "busy: the queue is full; submit again after a result"};
  }
  ++submitted_;
  job.seq = seq;
  std::string id = job.id;
  queue_.push_back(jobs_.add(std::move(job)));
  ids_.emplace(id, queue_.back());
  note_work();
  return id;
}

bool Supervisor::Loop::cancel(std::string_view id) {
  const auto found = ids_.find(std::string(id));
  if (found == ids_.end()) return false;
  const std::uint64_t number = found->second;
  if (const LiveJob* live = jobs_.find(number);
      live && live->state.phase == JobState::Phase::waiting) {
    std::erase(live->admitted ? lines_[CellSpec::of(live->job)].jobs : queue_, number);
  }
  jobs_.apply(number, JobEvent::cancel);
  note_work();
  return true;
}

void Supervisor::Loop::cancel_all(bool at_once) {
  set_suspended(false);
  queue_.clear();
  for (auto& [spec, line] : lines_) line.jobs.clear();
  for (const std::uint64_t number : jobs_.numbers()) {
    jobs_.apply(number, at_once ? JobEvent::kill : JobEvent::cancel);
  }
  note_work();
}

void Supervisor::Loop::set_suspended(bool suspended) {
  if (std::exchange(suspended_, suspended) == suspended) return;
  timers_.set_paused(suspended);
  jobs_.send_to_running(Suspend{suspended});
  note_work();
}

std::optional<Event> Supervisor::Loop::next() {
  const bool was_full = events_.is_full();
  auto event = events_.pop();
  if (const Record* record = event ? std::get_if<Record>(&*event) : nullptr) ids_.erase(record->id);
  if (was_full && !events_.is_full()) note_work();
  return event;
}

int Supervisor::Loop::descriptor() {
  if (!std::exchange(has_host_loop_, true)) {
    source_->flush();
    note_work();
  }
  return source_->descriptor();
}

void Supervisor::Loop::wake() const {
  const int saved = errno;
  eventfd_write(waker_.get(), 1);
  errno = saved;
}

/// Only `poll` talks to the ring, so a host that waits on the descriptor must be sent to call it.
void Supervisor::Loop::note_work() {
  if (has_host_loop_ && !std::exchange(host_is_told_, true)) wake();
}

void Supervisor::Loop::poll(std::optional<Duration> patience) {
  host_is_told_ = false;
  const std::uint64_t events_before = events_.pushed();
  jobs_.resume_streams();
  admit();
  timers_.arm();
  source_->harvest(events_.pushed() == events_before ? patience : Duration::zero());
  while (const auto completion = source_->take()) {
    dispatch(*completion);
    fire_timers();
  }
  admit();
  if (has_host_loop_) {
    timers_.arm();
    source_->flush();
  }
}

void Supervisor::Loop::dispatch(const Completion& completion) {
  switch (completion.token.kind) {
    case Token::Kind::wake:
      return source_->read(waker_.get(), kWake);
    case Token::Kind::timer:
      return timers_.on_completion();
    case Token::Kind::out:
    case Token::Kind::err:
      return jobs_.on_read(completion);
    default:
      return cells_.on_completion(completion);
  }
}

void Supervisor::Loop::fire_timers() {
  const Instant now = clock_now();
  while (const auto owner = timers_.pop_due(now)) {
    if (owner->kind == Token::Kind::out) {
      jobs_.apply(owner->number, JobEvent::timer);
    } else if (owner->kind != kAdmissionTimer.kind) {
      cells_.on_timer(*owner);
    }
  }
}

std::size_t Supervisor::Loop::admitted() const {
  std::size_t count = jobs_.running();
  for (const auto& [spec, line] : lines_) count += line.jobs.size();
  return count;
}

void Supervisor::Loop::admit() {
  if (suspended_ || events_.is_full() || jobs_.size() == jobs_.running()) return;
  const Instant now = clock_now();
  const std::size_t allowed = admission_.allowed(now);
  for (std::size_t count = admitted(); count < allowed && !queue_.empty(); ++count) {
    LiveJob& live = *jobs_.find(queue_.front());
    live.admitted = now;
    CellLine& line = lines_[CellSpec::of(live.job)];
    line.spec = CellSpec::of(live.job);
    line.jobs.push_back(queue_.front());
    queue_.pop_front();
  }
  if (!queue_.empty() && allowed == jobs_that_fit_ && allowed < concurrency_) {
    Shortage shortage = describe_shortage(EMFILE);
    events_.notice_once(shortage.topic, std::move(shortage.notice));
  }
  for (auto& [spec, line] : lines_) {
    if (!line.jobs.empty()) serve_line(line, allowed);
  }
  if (const auto change = admission_.next_change()) timers_.set(kAdmissionTimer, *change);
}

void Supervisor::Loop::serve_line(CellLine& line, std::size_t allowed) {
  // Spare cells of other kinds save a mixed batch from building one per job, unless room is short.
  const auto most_cells = [&] {
    return admission_.next_change() ? allowed : std::min(jobs_that_fit_, 2 * allowed + 8);
  };
  while (cells_.size() - cells_.ending() > most_cells() && cells_.retire_one_idle()) {
  }
  while (!line.jobs.empty() && jobs_.running() < allowed) {
    if (cells_.has_idle(line.spec)) {
      const Fallible<> launched = jobs_.launch(line.jobs.front());
      if (launched) {
        line.jobs.pop_front();
      } else {
        on_setback(line, launched.error());
        if (launched.error().scope == Scope::host) return;
      }
    } else if (cells_.coming(line.spec) >= line.jobs.size() || cells_.is_saturated()) {
      return;
    } else if (cells_.size() < most_cells()) {
      const std::size_t before = cells_.size();
      cells_.request(line.spec);
      if (cells_.size() == before && admission_.next_change()) return;
    } else {
      if (cells_.ending() == 0) cells_.retire_one_idle();
      return;
    }
    allowed = admission_.allowed(clock_now());
  }
}

void Supervisor::Loop::requeue(std::uint64_t job, const Fault& why) {
  CellLine& line = lines_[CellSpec::of(jobs_.find(job)->job)];
  line.jobs.push_front(job);
  on_setback(line, why);
}

/// Something kept the first job of a line from starting. It tries again unless that is hopeless.
void Supervisor::Loop::on_setback(CellLine& line, const Fault& error) {
  bool hopeful = false;
  if (error.scope == Scope::host) {
    Shortage shortage = describe_shortage(error.code);
    events_.notice_once(shortage.topic, std::move(shortage.notice));
    cells_.retire_one_idle();
    hopeful = admission_.note_shortage(cells_.size() - cells_.ending(), clock_now());
  } else {
    hopeful = ++setbacks_in_a_row_ < kMostSetbacks;
  }
  if (hopeful || line.jobs.empty()) return;
  const std::uint64_t job = line.jobs.front();
  line.jobs.pop_front();
  jobs_.reject(job, error);
}

void Supervisor::Loop::on_cell_ready(Features missing_layers) {
  if (!probed_) probed_ = Ok{};
  for (const std::string& layer : missing_layers.names()) {
    events_.notice_once(layer, "this host has no usable " + layer +
                                   ", so the namespace jail goes without; see ringfence doctor");
  }
}

void Supervisor::Loop::on_cell_failed(const CellSpec& spec, const Fault& error) {
  if (probed_) {
    on_setback(lines_[spec], error);
  } else {
    probed_ = error;
  }
}

void Supervisor::Loop::on_frame(std::uint64_t job, Frame frame) {
  if (frame.report.started || (frame.kind == FrameKind::report && !frame.report.bounced())) {
    setbacks_in_a_row_ = 0;
    admission_.note_success();
  }
  jobs_.on_frame(job, std::move(frame));
}

void Supervisor::Loop::on_channel_end(std::uint64_t job, const Fault& why) {
  jobs_.on_channel_end(job, why);
}

void Supervisor::Loop::on_shim_gone(std::uint64_t job) { jobs_.apply(job, JobEvent::shim_gone); }

}  // namespace ringfence
