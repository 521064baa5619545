#include "uring/sandboxes/launcher_pool.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "uring/sandboxes/helper_programs.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kWriteHistorySize = 16U << 20U;

/// The file in which all inits note the directories that jobs could write.
Fallible<Fd> make_write_history() {
  Fd file = RF_TRY(
      checked_fd(memfd_create("ringfence", MFD_CLOEXEC), Stage::launcher, "make a file in memory"));
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  const auto size = static_cast<off_t>(std::min<rlim_t>(kWriteHistorySize, limit.rlim_cur));
  RF_CHECK(checked(ftruncate(file.get(), size), Stage::launcher, "size a file in memory"));
  return file;
}

}  // namespace

Fallible<LauncherClient> LauncherPool::start_another() {
  if (!write_history_) write_history_ = RF_TRY(make_write_history());
  LauncherClient client =
      settings_.first ? std::move(*settings_.first)
                      : RF_TRY(LauncherClient::start(settings_.shim, settings_.config.jail));
  settings_.first.reset();
  RF_CHECK(client.configure(settings_.config, write_history_.get()));
  return client;
}

Fallible<LauncherId> LauncherPool::choose() {
  std::optional<LauncherId> best;
  std::size_t working = 0;
  for (const auto& [id, launcher] : launchers_) {
    if (launcher.has_ended() || launcher.dismissed) continue;
    ++working;
    if (!best || launcher.unanswered < launchers_.at(*best).unanswered) best = id;
  }
  if (best && (working >= settings_.most || launchers_.at(*best).unanswered < 2)) return *best;
  auto client = start_another();
  if (!client) return best ? Fallible<LauncherId>(*best) : client.error();
  launchers_.try_emplace(++last_id_, std::move(*client), timers_);
  await_messages(last_id_);
  return last_id_;
}

Fallible<LauncherId> LauncherPool::ask(const MakeSandbox& request) {
  const LauncherId id = RF_TRY(choose());
  Link& launcher = launchers_.at(id);
  // If the launcher has died, `read_messages` will fail the request with the launcher's own fault.
  const Fallible<> sent = send_request(launcher.client.socket.get(), request);
  if (!sent && sent.error().code != EPIPE && sent.error().code != ECONNRESET) return sent.error();
  signal_pidfd(launcher.client.pidfd.get(), SIGCONT);  // Someone may have stopped it.
  ++launcher.unanswered;
  return id;
}

void LauncherPool::await_messages(LauncherId id) {
  Link& launcher = launchers_.at(id);
  source_.await_readable(launcher.listening, launcher.client.socket.get(),
                         [this, id](const Completion&) { read_messages(id); });
}

void LauncherPool::read_messages(LauncherId id) {
  Link& launcher = launchers_.at(id);
  while (true) {
    auto message = launcher.client.receive();
    if (!message) return end(id, message.error());
    if (!*message) return await_messages(id);
    if ((*message)->frame.kind != FrameKind::gone && launcher.unanswered > 0) --launcher.unanswered;
    const std::optional<Fault>& fault = (*message)->frame.report.fault;
    if (fault && fault->stage == Stage::launcher && fault->code == kLauncherOutdated)
      dismiss(launcher);
    listener_.on_launcher_message(std::move(**message));
  }
}

void LauncherPool::end(LauncherId id, const Fault& why) {
  // A program that is not our shim may never exit by itself.
  if (why.stage == Stage::shim) kill(id);
  source_.close(std::move(launchers_.at(id).client.socket));
  await_exit(id);
  kill_after(id, kShimTimeout);
  listener_.on_launcher_end(id, why);
}

void LauncherPool::await_exit(LauncherId id) {
  Link& launcher = launchers_.at(id);
  source_.await_readable(launcher.listening, launcher.client.pidfd.get(),
                         [this, id](const Completion& completion) {
                           if (completion.error != 0) return await_exit(id);
                           LauncherClient& client = launchers_.at(id).client;
                           reap_helper(client.pidfd);
                           source_.close(std::move(client.pidfd));
                           launchers_.erase(id);
                         });
}

void LauncherPool::kill(LauncherId id) {
  const auto found = launchers_.find(id);
  if (found != launchers_.end()) signal_pidfd(found->second.client.pidfd.get(), SIGKILL);
}

void LauncherPool::kill_after(LauncherId id, Duration max_wait) {
  launchers_.at(id).overdue.set(clock_now() + max_wait, [this, id] { kill(id); });
}

/// A dismissed launcher answers its pending requests, and exits after its last sandbox has ended.
void LauncherPool::dismiss(Link& launcher) {
  if (launcher.has_ended()) return;
  if (!std::exchange(launcher.dismissed, true)) shutdown(launcher.client.socket.get(), SHUT_WR);
  signal_pidfd(launcher.client.pidfd.get(), SIGCONT);
}

void LauncherPool::dismiss_all() {
  for (auto& [id, launcher] : launchers_) dismiss(launcher);
}

void LauncherPool::shut_down() {
  dismiss_all();
  for (const auto& [id, launcher] : launchers_) {
    if (!launcher.has_ended()) kill_after(id, 2 * kShimTimeout);
  }
}

}  // namespace ringfence
