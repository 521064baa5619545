#include "shim/launcher/launcher.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>
#include <unordered_map>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/try.hpp"
#include "shim/host/channel.hpp"
#include "shim/init/init.hpp"
#include "shim/jail/process_state.hpp"
#include "shim/jail/stray_descriptors.hpp"
#include "shim/spawn/limits.hpp"

namespace ringfence {
namespace {

class Launcher {
 public:
  Launcher(std::unique_ptr<Host> host, Fd children)
      : host_(std::move(host)), children_(std::move(children)), at_birth_(own_state()) {}

  void run() {
    while (serve_once()) {
    }
    // Each init notices by itself that the supervisor has left, unless a job has stopped that init.
    for (const auto& [pid, sandbox] : inits_) kill(pid, SIGCONT);
    while (!inits_.empty() && reap_one(0)) {
    }
  }

 private:
  bool serve_once() {
    std::array fds{kRequestPoll, kSupervisorPoll, pollfd{children_.get(), POLLIN, 0}};
    wait_or_exit(fds, std::nullopt);
    if (signalfd_siginfo info{};
        fds[2].revents != 0 && read(children_.get(), &info, sizeof info) > 0) {
      while (reap_one(WNOHANG)) {
      }
    }
    if (fds[1].revents != 0) return false;
    if (fds[0].revents == 0) return true;
    const auto received = receive_request();
    const auto* request = received ? std::get_if<MakeSandbox>(&received->request) : nullptr;
    if (request == nullptr) return false;
    if (auto made = make_sandbox(*request); !made) {
      if (!send_frame(failure_frame(made.error(), request->sandbox))) return false;
    }
    // Sweep after making the first sandbox, so that the first job does not wait for the sweep.
    if (!std::exchange(swept_, true)) host_->sweep();
    return true;
  }

  ProcessState own_state() const {
    return ProcessState::now(host_->config.jail == Jail::none ? host_->tree.root.get() : -1);
  }

  Fallible<> make_sandbox(const MakeSandbox& request) {
    if (!host_->has_its_directories() || own_state() != at_birth_) {
      return Fault{Stage::launcher, kLauncherOutdated, "something keeps changing each launcher"};
    }
    const NewSandbox sandbox = RF_TRY(start_sandbox(*host_, request.sandbox, request.spec));
    inits_[sandbox.pid] = request.sandbox;
    // Roll back the half-made outputs of jobs that died, before any new job can read them.
    if (!std::exchange(recovered_, true) && host_->has_namespaces()) host_->undo_log.recover();
    return send_frame({FrameKind::sandbox, request.sandbox, {}},
                      std::array{sandbox.channel.get(), sandbox.pidfd.get()});
  }

  bool reap_one(int flags) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, flags | __WALL | WUNTRACED);
    const auto init = inits_.find(pid);
    if (init == inits_.end()) return pid > 0;
    // Continue a stopped init, or its job would have no deadline and no report.
    if (WIFSTOPPED(status)) return kill(pid, SIGCONT) == 0;
    const std::uint64_t sandbox = init->second;
    inits_.erase(init);
    if (status != 0) clean_up_after(sandbox);
    if (!host_->has_namespaces()) (void)send_frame({FrameKind::gone, sandbox, {}});
    return true;
  }

  void clean_up_after(std::uint64_t sandbox) {
    if (!host_->has_namespaces()) {
      kill_orphans();
      remove_tree(host_->scratch->fd(), std::to_string(sandbox));
    }
    StrayDescriptors::release_all(host_->tree.root.get());
    host_->cgroups->remove_job(sandbox);
    host_->sweep_outputs();
  }

  /// A dead init's processes are reparented to this subreaper, one generation at a time.
  void kill_orphans() {
    while (true) {
      std::vector<pid_t> orphans = descendants_.children();
      std::erase_if(orphans, [&](pid_t pid) { return inits_.contains(pid); });
      if (orphans.empty()) return;
      for (const pid_t orphan : orphans) kill_child(orphan);
      for (const pid_t orphan : orphans) waitpid(orphan, nullptr, __WALL);
    }
  }

  std::unique_ptr<Host> host_;
  Fd children_;
  ProcessTree descendants_{-1};
  std::unordered_map<pid_t, std::uint64_t> inits_;
  ProcessState at_birth_;
  bool recovered_ = false;
  bool swept_ = false;
};

Fallible<> serve() {
  for (const int fd : {kChannelFd, kSupervisorFd}) {
    RF_CHECK(checked(fcntl(fd, F_SETFD, FD_CLOEXEC), Stage::launcher, "find the supervisor"));
  }
  const auto first = await_request();
  const auto* chosen = first ? std::get_if<ChooseJail>(&first->request) : nullptr;
  if (chosen == nullptr) return Ok{};

  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  Fd children = RF_TRY(checked_fd(signalfd(-1, &child_ended, SFD_CLOEXEC | SFD_NONBLOCK),
                                  Stage::launcher, "open a signalfd"));
  auto host = RF_TRY(Host::enter(chosen->jail));

  auto received = await_request();
  auto* config = received ? std::get_if<Configure>(&received->request) : nullptr;
  if (config == nullptr || received->fds.empty()) return Ok{};
  RF_CHECK(host->configure(std::move(*config)));
  RF_CHECK(host->write_history.map(received->fds[0]));
  received.reset();
  Launcher(std::move(host), std::move(children)).run();
  return Ok{};
}

}  // namespace

int run_launcher() {
  prctl(PR_SET_NAME, "ringfence-shim");
  shed_inherited_state(kSupervisorFd + 1);
  raise_own_descriptor_limit();
  const Fallible<> served = serve();
  if (!served) (void)send_frame(failure_frame(served.error()));
  return served ? 0 : 1;
}

}  // namespace ringfence
