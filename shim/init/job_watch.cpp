#include "shim/init/job_watch.hpp"

#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <cassert>
#include <csignal>

#include "core/os/os.hpp"
#include "shim/host/channel.hpp"

namespace ringfence {
namespace {

Duration from_timeval(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

std::optional<Instant> from_now(std::optional<Duration> delay) {
  if (!delay) return std::nullopt;
  return clock_now() + *delay;
}

bool is_due(std::optional<Instant> time) { return time && clock_now() >= *time; }

}  // namespace

JobWatch::JobWatch(const ProcessTree& tree, int signals, Spawned main, JobStreams& streams,
                   JobLimits& limits, std::optional<std::uint64_t> file_size, Report& report)
    : tree_(tree),
      signals_(signals),
      main_(main),
      streams_(streams),
      limits_(limits),
      file_size_(file_size),
      report_(report),
      check_limits_at_(from_now(limits.until_next_check())) {
  report.measured.user = report.measured.sys = Duration::zero();
  report.measured.max_rss_bytes = 0;
  report.measured.leftovers = 0;
}

void JobWatch::call_every_second(std::function<void()> tick) {
  tick_ = std::move(tick);
  tick_at_ = from_now(std::chrono::seconds(1));
}

void JobWatch::note(WatchEvent event) {
  const WatchPhase before = std::exchange(phase_, phase_after(phase_, event));
  if (before == WatchPhase::running && phase_ == WatchPhase::leftovers)
    kill_leftovers_at_ = from_now(grace_.value_or(Duration::zero()));
  if (before != WatchPhase::leftovers || phase_ == WatchPhase::leftovers) return;
  kill_leftovers_at_.reset();
  if (phase_ == WatchPhase::killing && grace_) count_leftovers();
}

void JobWatch::count_leftovers() {
  tree_.signal_all({SIGSTOP}, main_.pid);
  const std::vector<pid_t> leftovers = ProcessTree::living();
  *report_.measured.leftovers += leftovers.size();
  cut_short_ = FilesBeingWritten::by(leftovers);
}

void JobWatch::run() {
  while (phase_ != WatchPhase::draining) {
    wait_once();
    if (is_due(kill_at_) || is_due(kill_leftovers_at_)) note(WatchEvent::must_kill);
    if (phase_ == WatchPhase::killing) tree_.kill_all(main_.pid);
  }
  assert(report_.measured.exit_code.has_value() != report_.measured.signal.has_value());
  check_limits_at_.reset();
  if (Sampler* sampler = limits_.sampler()) sampler->note_end();
  pass_last_output();
  check_limits();
}

void JobWatch::pass_last_output() {
  if (auto& terminal = streams_.terminal()) terminal->close();
  for (auto& relay : streams_.relays()) {
    if (relay) relay->expect_no_more();
  }
  while (has_output_to_pass()) {
    wait_once();
    if (supervisor_gone_ || is_due(kill_at_)) break;
  }
  if (has_output_to_pass() && report_.stop == StopCause::none) {
    report_.fault =
        Fault{Stage::output, ETIMEDOUT, "stopped while the job's last output was still unread"};
  }
}

bool JobWatch::has_output_to_pass() const {
  return std::ranges::any_of(streams_.relays(),
                             [](const auto& relay) { return relay && relay->interest().fd >= 0; });
}

void JobWatch::lose_supervisor() {
  supervisor_gone_ = true;
  note(WatchEvent::must_kill);
}

std::optional<Duration> JobWatch::max_wait() const {
  // Kill again periodically: a scan of /proc can fail or miss a process without any signal.
  if (phase_ == WatchPhase::killing) return std::chrono::milliseconds(100);
  std::optional<Instant> next = kill_at_;
  const auto& terminal = streams_.terminal();
  for (const auto other : {check_limits_at_, kill_leftovers_at_, tick_at_,
                           terminal ? terminal->due() : std::nullopt}) {
    if (other && (!next || *other < *next)) next = other;
  }
  if (!next) return std::nullopt;
  return *next - clock_now();
}

void JobWatch::wait_once() {
  constexpr pollfd kNothing{-1, 0, 0};
  auto& relays = streams_.relays();
  auto& terminal = streams_.terminal();
  std::array fds{pollfd{signals_, POLLIN, 0},
                 supervisor_gone_ ? kNothing : kRequestPoll,
                 supervisor_gone_ ? kNothing : kSupervisorPoll,
                 pollfd{phase_ >= WatchPhase::killing ? -1 : limits_.memory_alarm(), POLLIN, 0},
                 relays[0] ? relays[0]->interest() : kNothing,
                 relays[1] ? relays[1]->interest() : kNothing,
                 pollfd{trap_ != nullptr ? trap_->descriptor() : -1, POLLIN, 0},
                 terminal ? terminal->interest() : kNothing};
  wait_or_exit(fds, max_wait());
  const auto& [child, request, supervisor, memory, out, err, call, keys] = fds;
  if (is_due(tick_at_)) {
    tick_();
    tick_at_ = from_now(std::chrono::seconds(1));
  }
  if ((call.revents & POLLIN) != 0) {
    if (const auto notice = trap_->receive()) answer_(*notice);
  } else if (call.revents != 0) {
    trap_->close();
  }

  if (child.revents != 0) read_signals();
  if (out.revents != 0) relays[0]->advance();
  if (err.revents != 0) relays[1]->advance();
  // Handle requests first, so that input does not overtake a resize that was sent before it.
  if (terminal && (keys.revents != 0 || is_due(terminal->due())) &&
      !wait_for(request.fd, POLLIN, Duration::zero()))
    terminal->advance();
  // Hang up once nobody reads the terminal's output.
  if (terminal && relays[0]->interest().fd < 0) terminal->close();
  if (memory.revents != 0 || out.revents != 0 || err.revents != 0 || is_due(check_limits_at_)) {
    check_limits();
  }
  if (supervisor.revents != 0) {
    lose_supervisor();
  } else if (request.revents != 0) {
    read_request();
  }
}

void JobWatch::read_signals() {
  std::array<signalfd_siginfo, 8> signals;  // NOLINT(*-member-init): filled by read
  const ssize_t size = read(signals_, signals.data(), sizeof signals);
  if (size <= 0) return;
  for (const auto& each :
       std::span(signals).first(static_cast<std::size_t>(size) / sizeof signals[0])) {
    if (each.ssi_signo == SIGIO && on_sigio_ && !on_sigio_()) note(WatchEvent::must_kill);
  }
  reap();
  if (limits_.sampler() != nullptr) check_limits();
  if (tells_of_stops_ && phase_ == WatchPhase::running) look_for_stop();
}

void JobWatch::read_request() {
  const auto received = receive_request();
  if (!received) return lose_supervisor();
  obey(received->request);
}

void JobWatch::obey(const Request& request) {
  if (const auto* order = std::get_if<Stop>(&request)) {
    stop(*order);
  } else if (const auto* change = std::get_if<Suspend>(&request)) {
    suspend(change->suspended);
  } else if (const auto* window = std::get_if<Resize>(&request)) {
    resize(window->size);
  } else if (const auto* signal = std::get_if<SendSignal>(&request)) {
    // Once the main process is reaped, its pid can be reused.
    if (!report_.measured.wall) kill(main_.pid, signal->number);
  }
}

void JobWatch::resize(TerminalSize size) {
  if (const auto& terminal = streams_.terminal()) return terminal->resize(size);
  if (phase_ < WatchPhase::killing) tree_.signal_all({SIGWINCH}, main_.pid);
}

void JobWatch::stop(const Stop& request) {
  const bool first = !std::exchange(stop_arrived_, true);
  const Instant kill_at = std::min(kill_at_.value_or(Instant::max()), clock_now() + request.grace);
  // If the program ended in time, its deadline must not cut off its remaining output.
  if (request.cause != StopCause::deadline || !first) kill_at_ = kill_at;
  if (!first || phase_ != WatchPhase::running) return;
  // Check this before reaping, so that a process that exits now is seen by one of the two.
  const bool exiting = is_exiting(main_.pid);
  reap();
  check_limits();
  if (exiting || phase_ != WatchPhase::running) return;
  note(WatchEvent::stopped);
  report_.stop = request.cause;
  kill_at_ = kill_at;
  if (request.grace == Duration::zero()) return;
  // Send SIGCONT too, since a stopped process cannot act on SIGTERM.
  tree_.signal_all({SIGTERM, SIGCONT}, main_.pid);
}

void JobWatch::suspend(bool suspended) {
  if (auto& terminal = streams_.terminal()) terminal->set_active(!suspended);
  if (phase_ < WatchPhase::killing) tree_.signal_all({suspended ? SIGSTOP : SIGCONT}, main_.pid);
}

void JobWatch::check_limits() {
  std::optional<Limit> hit = limits_.exceeded();
  for (const auto& relay : streams_.relays()) {
    if (!hit && relay && relay->overflowed()) hit = Limit::output_max;
  }
  if (phase_ != WatchPhase::draining) check_limits_at_ = from_now(limits_.until_next_check());
  if (!hit) return;
  note(WatchEvent::must_kill);
  if (!report_.limit && report_.stop == StopCause::none) report_.limit = hit;
}

/// Peeks at the next child that has ended, while it is still evidence for `pids` and `file_size`.
/// Returns the pid to reap: -1 for any, or 0 if no child has ended.
pid_t JobWatch::look_at_next_end() {
  siginfo_t end{};
  if (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return -1;
  if (end.si_pid == 0) return 0;
  if (Sampler* sampler = limits_.sampler()) sampler->before_reaping();
  if (file_size_ && end.si_code != CLD_EXITED && end.si_status == SIGXFSZ) {
    // Do not blame `file_size` if the process had set itself a lower limit.
    rlimit limit{};
    if (prlimit(end.si_pid, RLIMIT_FSIZE, nullptr, &limit) != 0 || limit.rlim_cur >= *file_size_)
      saw_file_size_signal_ = true;
  }
  return end.si_pid;
}

void JobWatch::reap() {
  while (phase_ != WatchPhase::draining) {
    int status = 0;
    rusage usage{};
    const pid_t next = file_size_ || limits_.sampled().pids ? look_at_next_end() : -1;
    if (next == 0) return;
    const pid_t pid = wait4(next, &status, WNOHANG | __WALL, &usage);
    if (pid > 0 && WIFSTOPPED(status)) {
      // The child called PTRACE_TRACEME. Init is not a debugger, so it detaches.
      const long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
      ptrace(PTRACE_DETACH, pid, nullptr, signal);
    } else if (pid > 0) {
      account(pid, status, usage);
    } else if (pid == 0) {
      return;
    } else if (errno == ECHILD) {
      note(WatchEvent::all_ended);
    }
  }
}

void JobWatch::look_for_stop() const {
  siginfo_t change{};
  if (waitid(P_PID, static_cast<id_t>(main_.pid), &change, WSTOPPED | WNOHANG) == 0 &&
      change.si_pid != 0 && change.si_status == SIGTSTP)
    (void)send_frame({FrameKind::stopped, 0, {}});
}

void JobWatch::account(pid_t pid, int status, const rusage& usage) {
  *report_.measured.user += from_timeval(usage.ru_utime);
  *report_.measured.sys += from_timeval(usage.ru_stime);
  report_.measured.max_rss_bytes =
      std::max(*report_.measured.max_rss_bytes, static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
  const std::array counts{usage.ru_minflt,  usage.ru_majflt, usage.ru_inblock,
                          usage.ru_oublock, usage.ru_nvcsw,  usage.ru_nivcsw};
  for (std::size_t index = 0; index < counts.size(); ++index)
    report_.measured.counters[std::string(kCounterNames.at(index))] +=
        static_cast<std::uint64_t>(counts.at(index));
  if (pid != main_.pid && streams_.terminal() && WIFSIGNALED(status) &&
      WTERMSIG(status) == SIGHUP) {
    hung_up_on_a_process_ = true;
    ++*report_.measured.leftovers;
  }
  // Once the main process is reaped, its pid can be reused.
  if (pid != main_.pid || report_.measured.wall) return;
  note(WatchEvent::main_ended);
  report_.measured.wall = clock_now() - main_.started;
  if (WIFSIGNALED(status)) {
    report_.measured.signal = WTERMSIG(status);
  } else {
    report_.measured.exit_code = WEXITSTATUS(status);
  }
}

}  // namespace ringfence
