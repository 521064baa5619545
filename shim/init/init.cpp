#include "shim/init/init.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/os/privileges.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/host/channel.hpp"
#include "shim/init/job_run.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/spawn/spawn.hpp"

namespace ringfence {
namespace {

/// A program's peak memory figure starts from init's, so an init that has grown is replaced.
/// AddressSanitizer is slow to reuse freed memory, so it needs a far higher bound.
#ifdef RINGFENCE_SANITIZED
constexpr long kMostGrowthKib = 1L << 20U;
#else
constexpr long kMostGrowthKib = 1024;
#endif

/// For the list of what a template's import used. A fork's figure does not start from init's.
constexpr long kGrowthForTemplateKib = 16L << 10U;

long peak_kib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/// The kernel updates `peak_kib` in batches, so in a new process it can be over a MiB too low. This
/// figure is exact, but too slow to take for each job. It is 0 if /proc does not tell.
long resident_kib(const Host& host) {
  const auto text = read_file(host.tree.root.get(), "proc/self/smaps_rollup");
  if (!text) return 0;
  for (const std::string_view line : split(*text, '\n')) {
    if (line.starts_with("Rss:")) return to_number<long>(split(line, ' ').at(1)).value_or(0);
  }
  return 0;
}

/// About how much any init must grow to hold the job's paths: 1 KiB for each.
long growth_kib_for(const Launch& launch) {
  const Job& job = launch.job;
  return static_cast<long>(job.read.size() + job.write.size() + job.mkdir.size() +
                           job.mount.size() + job.layer.size());
}

Fallible<> check_fitness(InitState& sandbox) {
  Host& host = sandbox.host;
  // A mask is unmounted when the host replaces the file beneath it. A new sandbox gets new masks.
  if (RF_TRY(host.refresh())) {
    return Fault{Stage::mount, ESTALE, "the private files in /etc keep changing"};
  }
  if (host.has_its_directories() && sandbox.jail->is_fit()) return Ok{};
  return Fault{Stage::jail, ESTALE, "something keeps changing each sandbox before its job starts"};
}

Fallible<InitState> set_up_sandbox(Host& host, std::uint64_t id, const SandboxSpec& spec) {
  RF_CHECK(checked(setsid(), Stage::launcher, "start a session"));
  std::optional<Preloader> preloader;
  if (host.has_namespaces() && !spec.template_name.empty())
    preloader.emplace(RF_TRY(KeeperLink::split(host, spec)));
  prepare_for_spawning();
  sigset_t all;
  sigfillset(&all);
  Fd signals = RF_TRY(checked_fd(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), Stage::launcher,
                                 "open a signalfd"));
  std::optional<ProxyLink> proxy;
  if (spec.is_proxied()) proxy = RF_TRY(ProxyLink::create());
  auto jail =
      host.has_namespaces() ? enter_namespace_jail(host, spec) : enter_host_jail(host, id, spec);
  if (!jail && host.has_namespaces()) {
    return explain_namespace_failure(jail.error(), host.tree.root.get());
  }
  RF_CHECK(jail);
  ProcessTree processes((*jail)->own_proc());
  return InitState{host,
                   id,
                   spec,
                   std::move(signals),
                   std::move(*jail),
                   std::move(processes),
                   std::move(proxy),
                   std::move(preloader)};
}

void serve(InitState& sandbox) {
  Frame ready{FrameKind::ready, 0, {}};
  if (sandbox.host.has_namespaces()) {
    if (sandbox.host.landlock == 0) ready.report.unenforced.add({Feature::landlock});
    if (!sandbox.host.seccomp) ready.report.unenforced.add({Feature::seccomp});
  }
  if (!send_frame(ready)) return;
  const long peak_at_birth =
      std::max(peak_kib(), sandbox.host.config.reuses_sandboxes ? resident_kib(sandbox.host) : 0);
  long last_peak = peak_at_birth;
  while (auto received = await_request()) {
    auto* launch = std::get_if<Launch>(&received->request);
    if (launch == nullptr && !received->error) continue;  // A late stop for the previous job.
    Frame frame{FrameKind::report, 0, {}};
    const long most_kib = peak_at_birth + kMostGrowthKib +
                          (sandbox.preloader ? kGrowthForTemplateKib : 0) +
                          (launch != nullptr ? growth_kib_for(*launch) : 0);
    if (last_peak > most_kib) {
      frame.report.fault =
          Fault{Stage::jail, ESTALE, "the sandbox has grown too large"}.of_sandbox();
    } else if (const auto fit = check_fitness(sandbox); !fit) {
      frame.report.fault = fit.error().of_sandbox();
    } else if (received->error) {
      frame.report.fault = received->error;
    } else {
      frame.report = run_job(sandbox, std::move(*launch), std::move(received->fds));
    }
    last_peak = peak_kib();
    frame.report.reusable = frame.report.reusable && last_peak <= most_kib;
    if (!send_frame(frame) || !frame.report.reusable) return;
  }
}

void run_init(Host& host, std::uint64_t id, const SandboxSpec& spec) {
  prctl(PR_SET_NAME, kInitName);
  auto sandbox = set_up_sandbox(host, id, spec);
  if (sandbox) {
    serve(*sandbox);
  } else {
    (void)send_frame(failure_frame(sandbox.error()));
  }
}

}  // namespace

Fallible<NewSandbox> start_sandbox(Host& host, std::uint64_t sandbox, const SandboxSpec& spec) {
  RF_CHECK(host.refresh());
  host.cgroups->prepare(spec);
  SocketPair channel = RF_TRY(make_socket_pair());
  // Init makes the costly network and IPC namespaces itself, so sandboxes are built in parallel.
  const unsigned long namespaces =
      host.has_namespaces() ? CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWUTS : 0;
  int pidfd = -1;
  const pid_t pid = clone_process(namespaces | CLONE_PIDFD | SIGCHLD, &pidfd);
  if (pid < 0) {
    Fault error = os_error(Stage::launcher, "start a sandbox");
    return host.has_namespaces() ? explain_namespace_failure(error, host.tree.root.get()) : error;
  }
  if (pid > 0) return NewSandbox{pid, Fd(pidfd), std::move(channel.near)};

  if (dup3(channel.far.get(), kChannelFd, O_CLOEXEC) == kChannelFd) {
    channel = {};
    run_init(host, sandbox, spec);
  }
  // Do not return: the destructors would remove things that the launcher still owns.
  _exit(0);
}

}  // namespace ringfence
