#include "uring/sandboxes/sandbox_pool.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"

namespace ringfence {
namespace {

constexpr Duration kPickUpTimeout = std::chrono::seconds(2);

/// The bytes sent to init that it has not read, including the kernel's overhead for each packet.
int unread_bytes(const Fd& channel) {
  int bytes = 0;
  return ioctl(channel.get(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

}  // namespace

SandboxPool::SandboxPool(EventSource& source, Timers& timers, SandboxListener& listener,
                         LauncherPool::Settings settings)
    : source_(source),
      timers_(timers),
      listener_(listener),
      has_namespaces_(settings.config.jail == Jail::namespaces),
      launchers_(source, timers, *this, std::move(settings)) {}

void SandboxPool::build(SandboxId id, const SandboxSpec& spec) {
  assert(!sandboxes_.contains(id) && !shutting_down_);
  Link& sandbox = sandboxes_.try_emplace(id, id, timers_).first->second;
  const auto launcher = launchers_.ask({id, spec});
  if (!launcher) {
    fail(sandbox, launcher.error());
    return note_death(id);
  }
  sandbox.launcher = *launcher;
  expect_progress(sandbox);
}

void SandboxPool::expect_progress(Link& sandbox) {
  sandbox.overdue.set(clock_now() + kShimTimeout, [this, &sandbox] {
    // If there is no init to kill, the launcher is the process that has not answered.
    if (!sandbox.pidfd) return launchers_.kill(sandbox.launcher);
    kill(sandbox.id);
    expect_progress(sandbox);
  });
}

void SandboxPool::expect_pick_up(Link& sandbox) {
  sandbox.overdue.set(clock_now() + kPickUpTimeout, [this, &sandbox] {
    if (!sandbox.has_only_its_launch || !sandbox.pidfd || unread_bytes(sandbox.channel) == 0)
      return;
    // On a busy machine, init may only be waiting for a CPU. With `preload`, it is the pidfd's
    // child.
    if (is_runnable(sandbox.pidfd.get())) return expect_pick_up(sandbox);
    kill(sandbox.id);
  });
}

void SandboxPool::on_launcher_message(LauncherClient::Reply message) {
  const SandboxId id = message.frame.number;
  const auto found = sandboxes_.find(id);
  if (found == sandboxes_.end()) return;
  Link& sandbox = found->second;
  if (message.frame.kind == FrameKind::gone) {
    sandbox.awaits_sweep = false;
    return note_death(id);
  }
  if (sandbox.phase != Link::Phase::requested) return;
  if (message.fds.size() != 2 || fcntl(message.fds[0].get(), F_SETFL, O_NONBLOCK) != 0) {
    fail(sandbox, message.frame.report.fault.value_or(
                      os_error(Stage::launcher, "receive a sandbox's descriptors", {}, EMFILE)));
    return note_death(id);
  }
  sandbox.phase = Link::Phase::starting;
  sandbox.awaits_sweep = !has_namespaces_;
  sandbox.channel = std::move(message.fds[0]);
  sandbox.pidfd = std::move(message.fds[1]);
  read_channel(sandbox);
  await_exit(sandbox);
  if (shutting_down_) retire(sandbox);
}

void SandboxPool::on_launcher_end(LauncherId launcher, const Fault& why) {
  std::vector<SandboxId> orphans;
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox.launcher == launcher) orphans.push_back(id);
  }
  // Jobs in these sandboxes keep running, since their inits report directly to the supervisor.
  for (const SandboxId orphan : orphans) {
    Link& sandbox = sandboxes_.at(orphan);
    sandbox.spent = true;
    sandbox.awaits_sweep = false;
    if (sandbox.phase == Link::Phase::requested) fail(sandbox, why);
    if (sandbox.phase == Link::Phase::idle) retire(sandbox);
    note_death(orphan);
  }
}

void SandboxPool::await_exit(Link& sandbox) {
  source_.await_readable(sandbox.awaiting_exit, sandbox.pidfd.get(),
                         [this, &sandbox](const Completion& completion) {
                           if (completion.error != 0) return await_exit(sandbox);
                           source_.close(std::move(sandbox.pidfd));
                           note_death(sandbox.id);
                         });
}

void SandboxPool::read_channel(Link& sandbox) {
  source_.read(sandbox.reading, sandbox.channel.get(),
               [this, &sandbox](const Completion& completion) { on_bytes(sandbox, completion); });
}

void SandboxPool::on_bytes(Link& sandbox, const Completion& completion) {
  // `sandbox` stays valid through these calls, since it is not erased while its channel is open.
  if (completion.error == 0 && completion.bytes.empty()) {
    lose_channel(sandbox, {Stage::report, EPIPE,
                           "the job's sandbox died before it reported how the job ended; something "
                           "killed it, so run the job again"});
    source_.close(std::move(sandbox.channel));
    return note_death(sandbox.id);
  }
  if (completion.error == ECONNRESET) sandbox.died_with_unread_request = true;
  std::vector<Frame> frames;
  const Fallible<> parsed = sandbox.garbled ? Ok{} : sandbox.frames.feed(completion.bytes, frames);
  read_channel(sandbox);
  for (Frame& frame : frames) on_frame(sandbox, std::move(frame));
  if (parsed) return;
  sandbox.garbled = true;
  kill(sandbox.id);
  lose_channel(sandbox, parsed.error());
}

void SandboxPool::on_frame(Link& sandbox, Frame&& frame) {
  sandbox.has_only_its_launch = false;
  if (sandbox.phase == Link::Phase::lent)
    return sandbox.job_listener->on_frame(sandbox.job, std::move(frame));
  if (sandbox.phase != Link::Phase::starting) return;
  if (frame.kind == FrameKind::failed) return fail(sandbox, *frame.report.fault);
  if (frame.kind != FrameKind::ready) return;
  if (sandbox.outdated) return retire(sandbox);
  sandbox.overdue.cancel();
  sandbox.phase = Link::Phase::idle;
  listener_.on_sandbox_ready(sandbox.id, frame.report.unenforced);
}

void SandboxPool::lose_channel(Link& sandbox, const Fault& why) {
  if (sandbox.phase == Link::Phase::lent) {
    sandbox.spent = true;
    // Init died before it read the launch, so the job can be retried in another sandbox.
    if (sandbox.has_only_its_launch && sandbox.died_with_unread_request) {
      return sandbox.job_listener->on_frame(sandbox.job,
                                            {FrameKind::report, 0, {.fault = why.of_sandbox()}});
    }
    sandbox.job_listener->on_channel_end(sandbox.job, why);
  } else if (sandbox.phase == Link::Phase::starting) {
    fail(sandbox, why);
  } else {
    retire(sandbox);
  }
}

/// Call when init exits, its channel closes or its launcher reports it gone. May erase the sandbox.
void SandboxPool::note_death(SandboxId id) {
  Link& sandbox = sandboxes_.at(id);
  if (sandbox.pidfd || sandbox.channel || sandbox.awaits_sweep) return;
  if (sandbox.phase == Link::Phase::lent) return sandbox.job_listener->on_shim_gone(sandbox.job);
  retire(sandbox);
  sandboxes_.erase(id);
  listener_.on_sandbox_gone(id);
}

void SandboxPool::retire(Link& sandbox) {
  if (std::exchange(sandbox.phase, Link::Phase::ending) == Link::Phase::ending) return;
  if (sandbox.channel) shutdown(sandbox.channel.get(), SHUT_WR);
  expect_progress(sandbox);
  listener_.on_sandbox_ending(sandbox.id);
}

void SandboxPool::fail(Link& sandbox, const Fault& why) {
  retire(sandbox);
  if (!shutting_down_) listener_.on_sandbox_failed(sandbox.id, why);
}

Fallible<> SandboxPool::lend(SandboxId id, JobListener& job_listener, JobId job,
                             const Request& launch, std::vector<int> fds) {
  Link& sandbox = sandboxes_.at(id);
  assert(sandbox.phase == Link::Phase::idle && sandbox.channel);
  if (auto sent = send_request(sandbox.channel.get(), launch, std::move(fds)); !sent) {
    retire(sandbox);
    return sent;
  }
  sandbox.phase = Link::Phase::lent;
  sandbox.job_listener = &job_listener;
  sandbox.job = job;
  sandbox.has_only_its_launch = true;
  expect_pick_up(sandbox);
  return Ok{};
}

void SandboxPool::send(SandboxId id, const Request& request) {
  Link& sandbox = sandboxes_.at(id);
  assert(sandbox.phase == Link::Phase::lent);
  sandbox.has_only_its_launch = false;
  // The launcher normally continues a stopped init, but the launcher may be gone or stopped too.
  if (sandbox.pidfd) signal_pidfd(sandbox.pidfd.get(), SIGCONT);
  // A failure means that init is dead or stuck, which its pidfd or a timer will reveal.
  if (sandbox.channel) (void)send_request(sandbox.channel.get(), request);
}

bool SandboxPool::lags(SandboxId id) const {
  constexpr int kHalfOfUsualBuffer = 100 << 10;
  return unread_bytes(sandboxes_.at(id).channel) > kHalfOfUsualBuffer;
}

void SandboxPool::kill(SandboxId id) {
  Link& sandbox = sandboxes_.at(id);
  sandbox.spent = true;
  if (sandbox.pidfd) signal_pidfd(sandbox.pidfd.get(), SIGKILL);
}

void SandboxPool::take_back(SandboxId id, bool reusable) {
  Link& sandbox = sandboxes_.at(id);
  if (reusable && sandbox.phase != Link::Phase::ending && !sandbox.spent && !sandbox.outdated &&
      !shutting_down_) {
    sandbox.overdue.cancel();
    sandbox.phase = Link::Phase::idle;
    return listener_.on_sandbox_idle(id);
  }
  retire(sandbox);
  note_death(id);
}

void SandboxPool::renew() {
  for (auto& [id, sandbox] : sandboxes_) {
    sandbox.outdated = true;
    if (sandbox.phase == Link::Phase::idle) retire(sandbox);
  }
  launchers_.dismiss_all();
}

void SandboxPool::shut_down() {
  shutting_down_ = true;
  for (auto& [id, sandbox] : sandboxes_) {
    if (sandbox.phase == Link::Phase::idle || sandbox.phase == Link::Phase::starting)
      retire(sandbox);
  }
  launchers_.shut_down();
}

}  // namespace ringfence
