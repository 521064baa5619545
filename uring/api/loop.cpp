#include "uring/api/loop.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "core/job/bounds.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"
#include "shim/posix/own_cgroups.hpp"
#include "uring/api/account.hpp"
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
  HostWatch host;
};

namespace {

constexpr std::size_t kMostLaunchers = 1024;
constexpr std::size_t kCellsUnderWayPerLauncher = 8;

std::size_t launcher_count(const Options& options) {
  return options.launchers > 0 ? std::min(options.launchers, kMostLaunchers)
                               : (usable_cpus().size() + 7) / 8;
}

Configure launcher_config(const Options& options, Jail jail, const std::string& directory) {
  Configure config;
  config.jail = jail;
  config.strict = options.strict;
  if (!options.cgroup.empty()) config.cgroup = join_path(directory, options.cgroup);
  config.user_home = environment_variable("HOME").value_or("");
  for (const std::string& path : options.protect) {
    // By its real name, since a job may be able to remove a link on the way.
    const auto real = real_path(path);
    config.protect.push_back(real ? *real : join_path(directory, path));
  }
  if (jail == Jail::namespaces || config.user_home.empty()) config.account = own_account();
  config.job_open_files = options.job_open_files.value_or(descriptor_limit());
  return config;
}

}  // namespace

Fallible<std::unique_ptr<Supervisor::Loop>> Supervisor::Loop::open(const Options& options,
                                                                   Jail jail) {
  Parts parts{jail, Backend::io_uring,        RF_TRY(find_shim(options)), {}, {}, {},
              {},   RF_TRY(HostWatch::open())};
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
    : concurrency_(options.concurrency > 0 ? options.concurrency : cpus_to_fill()),
      queue_limit_(options.queue_limit),
      queue_bytes_(options.queue_bytes),
      jail_(parts.jail),
      backend_(parts.backend),
      source_(std::move(parts.source)),
      host_(std::move(parts.host)),
      waker_(std::move(parts.waker)),
      timers_(*source_, std::move(parts.timer)),
      scheduler_({concurrency_,
                  jobs_that_fit(launcher_count(options)),
                  kCellsUnderWayPerLauncher * launcher_count(options),
                  {}}),
      cells_(*source_, timers_, *this,
             {std::move(parts.shim), launcher_config(options, jail_, parts.directory),
              launcher_count(options)}),
      jobs_(*source_, timers_, scheduler_, cells_, events_,
            LaunchPlanner(parts.directory, current_environment()), jail_, host_) {
  if (options.hints) jobs_.ask_for_hints();
  await_wake();
}

Supervisor::Loop::~Loop() {
  cancel_all(true);
  cells_.shut_down();
  while (!jobs_.empty() || !cells_.empty()) poll(std::nullopt);
  waking_.abandon();
}

/// A jail can fail at its very last step, so the only test is to build one. The first job gets it.
Fallible<> Supervisor::Loop::probe() {
  for (unsigned tries = 1;; ++tries) {
    cells_.build(scheduler_.expect_cell({}), {});
    while (!probed_) poll(std::nullopt);
    if (*probed_ || tries == 4) return *probed_;
    if (probed_->error().scope != Scope::host && probed_->error().code != EPIPE) return *probed_;
    probed_.reset();
    // The kernel may still be freeing the namespaces of an earlier run.
    wait_for({}, std::chrono::milliseconds(20 * tries));
  }
}

Result<std::string> Supervisor::Loop::submit(Job&& job) {
  RF_CHECK(check_job(job));
  const std::uint64_t seq = job.seq > 0 ? job.seq : submitted_ + 1;
  const bool is_unnamed = job.id.empty();
  if (!is_unnamed && ids_.contains(job.id)) {
    return Fault{Stage::submit, EEXIST, "the id " + quote(job.id) + " is in use; choose another"};
  }
  RF_CHECK(check_room(job));
  if (job.key.empty()) job.key = job_key(job);
  if (is_unnamed) {
    // The caller may have chosen this very number as another job's name.
    for (job.id = std::to_string(seq); ids_.contains(job.id);) job.id += '+';
  }
  clamp_durations(job);
  ++submitted_;
  job.seq = seq;
  std::string id = job.id;
  ids_.emplace(id, jobs_.add(std::move(job)));
  note_work();
  return id;
}

Status Supervisor::Loop::check_room(const Job& job) const {
  if (ids_.size() < concurrency_) return Ok{};
  if (ids_.size() - concurrency_ >= queue_limit_) {
    return Fault{Stage::submit, EAGAIN, "busy: the queue is full; submit again after a result"};
  }
  if (jobs_.queued_bytes() + job_bytes(job) <= queue_bytes_) return Ok{};
  return Fault{Stage::submit, EAGAIN,
               "busy: the queue holds at most " + std::to_string(queue_bytes_) +
                   " bytes of jobs; submit again after a result"};
}

bool Supervisor::Loop::cancel(std::string_view id) {
  const auto found = ids_.find(std::string(id));
  if (found == ids_.end()) return false;
  jobs_.apply(found->second, JobEvent::cancel);
  note_work();
  return true;
}

void Supervisor::Loop::cancel_all(bool at_once) {
  set_suspended(false);
  for (const JobId job : jobs_.ids()) jobs_.apply(job, at_once ? JobEvent::kill : JobEvent::cancel);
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

void Supervisor::Loop::await_wake() {
  source_->read(waking_, waker_.get(), [this](const Completion&) { await_wake(); });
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
  follow_scheduler();
  timers_.arm();
  source_->harvest(events_.pushed() == events_before
                       ? std::min(patience, std::optional(kLongestDuration))
                       : Duration::zero());
  while (source_->dispatch_one()) timers_.fire_due();
  follow_scheduler();
  if (has_host_loop_) {
    timers_.arm();
    source_->flush();
  }
}

void Supervisor::Loop::follow_scheduler() {
  scheduler_.set_paused(suspended_ || events_.is_full());
  bool has_looked_at_host = false;
  while (const auto directive = scheduler_.next(clock_now())) {
    // A job sees the host as it is at its turn, as it would in a new supervisor.
    if (std::holds_alternative<AdmitJob>(*directive) && !std::exchange(has_looked_at_host, true) &&
        host_.has_changed())
      cells_.renew();
    std::visit([this](const auto& each) { this->carry_out(each); }, *directive);
  }
  if (const auto change = scheduler_.next_change()) scheduler_timer_.set(*change, [] {});
}

void Supervisor::Loop::carry_out(const AdmitJob& admit) { jobs_.admit(admit.job); }

void Supervisor::Loop::carry_out(const TellOfShortage& shortage) {
  Shortage described = describe_shortage(shortage.code);
  events_.notice_once(described.topic, std::move(described.notice));
}

void Supervisor::Loop::on_cell_ready(CellId cell, Features missing_layers) {
  if (!probed_) probed_ = Ok{};
  for (const std::string& layer : missing_layers.names()) {
    events_.notice_once(layer, "this host has no usable " + layer +
                                   ", so the namespace jail goes without; see ringfence doctor");
  }
  on_cell_idle(cell);
}

void Supervisor::Loop::on_cell_failed(CellId cell, const Fault& why) {
  if (probed_) {
    scheduler_.on_cell_failed(cell, why, clock_now());
  } else {
    probed_ = why;
  }
}

void Supervisor::Loop::on_cell_idle(CellId cell) { scheduler_.on_cell_idle(cell, clock_now()); }

}  // namespace ringfence
