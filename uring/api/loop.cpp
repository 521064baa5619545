#include "uring/api/loop.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "core/job/bounds.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/os/own_cgroups.hpp"
#include "core/record/names.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "uring/api/host_facts.hpp"
#include "uring/sandboxes/host_watch.hpp"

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
  ProxyProcess::Settings proxy;
  std::optional<LauncherClient> launcher;
};

namespace {

constexpr std::size_t kMostLaunchers = 1024;
constexpr std::size_t kSandboxesUnderWayPerLauncher = 8;

std::size_t launcher_count(const Options& options) {
  return options.launchers > 0 ? std::min(options.launchers, kMostLaunchers)
                               : (usable_cpus().size() + 7) / 8;
}

Configure launcher_config(const Options& options, Jail jail, const std::string& directory) {
  Configure config;
  config.jail = jail;
  config.jail_was_named = options.jail != Jail::automatic;
  config.strict = options.strict;
  config.systemd_scope = options.systemd_scope;
  config.reuses_sandboxes = !options.only_job;
  if (!options.cgroup.empty()) config.cgroup = join_path(directory, options.cgroup);
  config.user_home = environment_variable("HOME").value_or("");
  config.watches_protected = options.watches_protected;
  for (const std::string& path : options.protect) {
    // Protect the real path, since a job may be able to remove a symlink that leads to it.
    const auto real = real_path(path);
    config.protect.push_back(real ? *real : join_path(directory, path));
  }
  // A device or a pipe, such as /dev/stderr, stores nothing that a job could read or rewrite.
  if (const auto audit = real_path(options.audit); audit && !is_special_file(*audit))
    config.protect.push_back(*audit);
  config.account = own_account();
  config.job_open_files = options.job_open_files.value_or(descriptor_limit());
  return config;
}

}  // namespace

Fallible<std::unique_ptr<Supervisor::Loop>> Supervisor::Loop::open(const Options& options,
                                                                   Jail jail) {
  ShimCommand shim = RF_TRY(find_shim(options));
  HostWatch watch = RF_TRY(HostWatch::open());
  Parts parts{jail, Backend::io_uring, std::move(shim), {}, {}, {}, {}, std::move(watch)};
  // The launcher's set-up is the longer one, so it starts first. If it cannot, `probe` tries again.
  if (auto launcher = LauncherClient::start(parts.shim, jail))
    parts.launcher.emplace(std::move(*launcher));
  parts.proxy = RF_TRY(ProxyProcess::Settings::of(options, parts.shim));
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
  RF_CHECK(loop->probe(options.only_job ? SandboxSpec::of(*options.only_job) : SandboxSpec()));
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
      directory_(parts.directory),
      environment_(current_environment()),
      own_client_(add_client({.hints = options.hints})),
      scheduler_({concurrency_, jobs_that_fit(launcher_count(options)),
                  kSandboxesUnderWayPerLauncher * launcher_count(options),
                  host_resources_for(options)}),
      sandboxes_(*source_, timers_, *this,
                 {std::move(parts.shim), launcher_config(options, jail_, parts.directory),
                  launcher_count(options), std::move(parts.launcher)}),
      feeds_(*source_),
      proxy_(*source_, std::move(parts.proxy), [this] { sandboxes_.renew(); }),
      jobs_(*source_, timers_, scheduler_, sandboxes_, feeds_, proxy_,
            devices_among(options.resources), jail_, host_, own_client_),
      has_memory_budget_(options.memory_budget) {
  await_wake();
}

Supervisor::Loop::~Loop() {
  cancel_all(true);
  sandboxes_.shut_down();
  watched_ = -1;
  sockets_.flush();
  while (!jobs_.empty() || !sandboxes_.empty() || !feeds_.empty() || !sockets_.empty())
    poll(std::nullopt);
  proxy_.end(proxy_.generation());
  while (!proxy_.empty()) poll(std::nullopt);
  watching_.abandon();
  waking_.abandon();
}

/// Tests the jail by building a sandbox, as even the last step can fail. The first job reuses it.
Fallible<> Supervisor::Loop::probe(const SandboxSpec& spec) {
  for (unsigned tries = 1;; ++tries) {
    sandboxes_.build(scheduler_.expect_sandbox(spec), spec);
    while (!probed_) poll(std::nullopt);
    // The fault may be that of the job's own needs, which says nothing about the jail.
    if (!*probed_ && spec != SandboxSpec()) {
      probed_.reset();
      return probe({});
    }
    if (*probed_ || tries == 4) return *probed_;
    if (probed_->error().scope != Scope::host && probed_->error().code != EPIPE) return *probed_;
    probed_.reset();
    // The kernel may still be freeing the namespaces of an earlier run.
    wait_for({}, std::chrono::milliseconds(20 * tries));
  }
}

Stats Supervisor::Loop::stats() const {
  HostResources free = scheduler_.free_resources();
  Stats stats = jobs_.totals();
  stats.queued = scheduler_.waiting();
  stats.running = scheduler_.running();
  stats.free = std::move(free.items);
  for (std::size_t outcome = 0; outcome < names_of(Outcome()).size(); ++outcome)
    stats.finished.try_emplace(static_cast<Outcome>(outcome));
  for (const Cpu& cpu : free.cpus) stats.free_cpus.push_back(cpu.number);
  stats.free_memory = free.memory;
  return stats;
}

void Supervisor::Loop::set_reserved(const Reservation& elsewhere) {
  scheduler_.set_reserved(elsewhere);
  note_work();
}

bool Supervisor::Loop::cancel_number(JobId job) {
  if (!jobs_.contains(job)) return false;
  jobs_.apply(job, JobEvent::cancel);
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

/// Makes `descriptor()` readable, so that an application's own event loop calls `poll`. Only `poll`
/// submits work to the event source.
void Supervisor::Loop::note_work() {
  if (has_host_loop_ && !std::exchange(host_is_told_, true)) wake();
}

void Supervisor::Loop::poll(std::optional<Duration> max_wait) {
  host_is_told_ = false;
  const std::uint64_t events_before = events_sent();
  jobs_.resume_streams();
  const bool has_copied = jobs_.copy_a_slice();
  follow_scheduler();
  sockets_.flush();
  // Do not block below if input was written: a caller may be waiting for room to write more.
  const bool has_fed = feeds_.flush();
  if (watched_ >= 0 && !watching_.in_flight())
    source_->await_readable(watching_, watched_, [](const Completion&) {});
  timers_.arm();
  source_->harvest(events_sent() == events_before && !has_fed && !has_copied && !jobs_.has_copying()
                       ? std::min(max_wait, std::optional(kLongestDuration))
                       : Duration::zero());
  while (source_->dispatch_one()) timers_.fire_due();
  jobs_.resume_streams();
  follow_scheduler();
  feeds_.flush();
  if (has_host_loop_) {
    if (jobs_.has_copying()) note_work();
    sockets_.flush();
    timers_.arm();
    source_->flush();
  }
}

void Supervisor::Loop::follow_scheduler() {
  scheduler_.set_paused(suspended_);
  bool has_looked_at_host = false;
  while (const auto directive = scheduler_.next(clock_now())) {
    // A job must see the host as it is at admission, so replace the sandboxes if it has changed.
    if (std::holds_alternative<AdmitJob>(*directive) && !std::exchange(has_looked_at_host, true) &&
        host_.has_changed())
      sandboxes_.renew();
    std::visit([this](const auto& each) { this->carry_out(each); }, *directive);
  }
  if (const auto change = scheduler_.next_change()) scheduler_timer_.set(*change, [] {});
}

void Supervisor::Loop::carry_out(const AdmitJob& admit) { jobs_.admit(admit.job); }

void Supervisor::Loop::carry_out(const TellOfShortage& shortage) {
  Shortage described = describe_shortage(shortage.code);
  own_client_->events.notice_once(described.topic, std::move(described.notice));
}

void Supervisor::Loop::on_sandbox_ready(SandboxId sandbox, Features missing_layers) {
  if (!probed_) probed_ = Ok{};
  for (const std::string& layer : missing_layers.names()) {
    own_client_->events.notice_once(
        layer, "this host has no usable " + layer +
                   ", so jobs run without that protection; see ringfence doctor");
  }
  on_sandbox_idle(sandbox);
}

void Supervisor::Loop::on_sandbox_failed(SandboxId sandbox, const Fault& why) {
  if (probed_) {
    scheduler_.on_sandbox_failed(sandbox, why, clock_now());
  } else {
    probed_ = why;
  }
}

void Supervisor::Loop::on_sandbox_idle(SandboxId sandbox) {
  scheduler_.on_sandbox_idle(sandbox, clock_now());
}

}  // namespace ringfence
