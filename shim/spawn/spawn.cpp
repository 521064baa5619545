#include "shim/spawn/spawn.hpp"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/os/landlock.hpp"
#include "core/os/os.hpp"
#include "core/os/privileges.hpp"
#include "shim/explain/watch_filter.hpp"
#include "shim/jail/namespaces.hpp"

namespace ringfence {
namespace {

/// Interrupts a slow exec. SIGURG is ignored by default, so a late one cannot harm the program.
constexpr int kExecAlarm = SIGURG;

// The steps below run in the vfork child, which shares init's memory, so they must not allocate.

bool join_cgroups(const SpawnPlan& plan) {
  return std::ranges::all_of(plan.cgroups, [](int fd) { return write(fd, "0", 1) == 1; });
}

bool lead_group(const SpawnPlan& plan) {
  const bool leads = plan.takes_terminal
                         ? setsid() >= 0 && ioctl(plan.streams[0], TIOCSCTTY, 0) == 0
                         : setpgid(0, 0) == 0;
  return leads && (!plan.die_with_parent || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
}

bool place_streams(const SpawnPlan& plan) {
  return dup2(plan.streams[0], 0) == 0 && dup2(plan.streams[1], 1) == 1 &&
         dup2(plan.streams[2], 2) == 2;
}

bool place_descriptors(const SpawnPlan& plan) {
  return std::ranges::all_of(plan.descriptors,
                             [](const auto& move) { return dup2(move.first, move.second) >= 0; });
}

bool set_limits(const SpawnPlan& plan) {
  return std::ranges::all_of(plan.limits, [](const ResourceLimit& limit) {
    return setrlimit(limit.resource, &limit.value) == 0;
  });
}

bool pin(const SpawnPlan& plan) {
  if (plan.cpus.empty()) return true;
  cpu_set_t own;
  CPU_ZERO(&own);
  for (const unsigned cpu : plan.cpus) CPU_SET(cpu, &own);
  return sched_setaffinity(0, sizeof own, &own) == 0;
}

bool lock_cpus(const SpawnPlan& plan) {
  return plan.cpu_lock.empty() ||
         (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load_filter(plan.cpu_lock) == 0);
}

bool set_umask(const SpawnPlan& plan) {
  if (plan.umask) umask(*plan.umask);
  return true;
}

bool fix_layout(const SpawnPlan& plan) {
  constexpr unsigned long kAsk = 0xFFFFFFFF;
  return plan.aslr ||
         personality(static_cast<unsigned long>(personality(kAsk)) | ADDR_NO_RANDOMIZE) >= 0;
}

bool take_user(const SpawnPlan& plan) {
  return plan.user_namespace < 0 || become_job_user(plan.user_namespace);
}

bool limit_own_processes(const SpawnPlan& plan) {
  return !plan.most_processes || limit_processes(0, *plan.most_processes);
}

bool shed_capabilities(const SpawnPlan& plan) {
  return !plan.drop_capabilities || drop_capabilities();
}

bool enter_directory(const SpawnPlan& plan) { return chdir(plan.start.c_str()) == 0; }

bool enter_landlock(const SpawnPlan& plan) {
  return plan.ruleset < 0 || enter_ruleset(plan.ruleset);
}

/// Arms a timer that interrupts a blocked exec, since init is suspended in vfork and cannot do
/// that. A successful exec deletes the timer.
bool limit_exec_wait(const SpawnPlan& plan) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kExecAlarm;
  const itimerspec every{to_timespec(plan.exec_timeout), to_timespec(plan.exec_timeout)};
  int timer = 0;
  // If there is no timer, the supervisor's own deadline for init still applies.
  if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0)
    syscall(SYS_timer_settime, timer, 0, &every, nullptr);
  return true;
}

bool unblock_signals(const SpawnPlan& /*plan*/) {
  sigset_t none;
  sigemptyset(&none);
  return sigprocmask(SIG_SETMASK, &none, nullptr) == 0;  // NOLINT(concurrency-mt-unsafe)
}

bool set_trap(const SpawnPlan& plan) { return plan.trap == nullptr || plan.trap->set(); }

struct Step {
  Stage stage;
  const char* what;
  bool (*run)(const SpawnPlan&);
};

constexpr std::array<Step, 18> kSteps{{
    {Stage::spawn, "make a process group", lead_group},
    {Stage::streams, "set up the streams", place_streams},
    {Stage::limits, "pin the job to its CPU", pin},
    {Stage::limits, "keep the job on its CPUs, which needs seccomp", lock_cpus},
    {Stage::spawn, "set the umask", set_umask},
    {Stage::spawn, "turn aslr off, which the container's seccomp profile must allow", fix_layout},
    {Stage::privileges, "give the job its user", take_user},
    {Stage::limits, "limit the job's processes", limit_own_processes},
    {Stage::privileges, "drop capabilities", shed_capabilities},
    {Stage::cwd, "enter the working directory", enter_directory},
    {Stage::landlock, "apply the Landlock rules", enter_landlock},
    {Stage::spawn, "set a timer", limit_exec_wait},
    {Stage::spawn, "unblock signals", unblock_signals},
    {Stage::seccomp,
     "watch the job's calls, which needs a seccomp listener, and a surrounding container may have "
     "the only one",
     set_trap},
    // Join late, so that none of the set-up is charged to the job.
    {Stage::cgroup, "join the job's cgroup, which must lie in a tree delegated to you",
     join_cgroups},
    // These come last, since they could overwrite or crowd out a descriptor that a step needs.
    {Stage::streams, "pass on the descriptors", place_descriptors},
    {Stage::limits, "set the resource limits", set_limits},
    {Stage::exec, "run the program", nullptr},
}};

/// What the child tells init, through the memory that they share.
struct Attempt {
  Spawned spawned;
  const Step* failed = nullptr;
  int code = 0;
};

[[noreturn]] void become_program(const SpawnPlan& plan, char* const* argv, char* const* env,
                                 Attempt& attempt) {
  const Step* step = kSteps.data();
  while (step->run != nullptr && step->run(plan)) ++step;
  if (step->run == nullptr) {
    attempt.spawned.started_since_epoch = clock_now(CLOCK_REALTIME);
    attempt.spawned.started = clock_now();
    syscall(SYS_execve, plan.program.c_str(), argv, env, kUnwatchedExec);
  }
  attempt.code = errno;
  attempt.failed = step;
  // `_exit` calls exit_group, which the trap would pause for init, and init is suspended in vfork.
  syscall(SYS_exit, 127);
  __builtin_unreachable();
}

[[gnu::noinline]] pid_t start_child(const SpawnPlan& plan, char* const* argv, char* const* env,
                                    Attempt& attempt) {
  const pid_t pid = vfork();  // NOLINT(*vfork): copying init's memory would cost a fifth of a job
  if (pid == 0) become_program(plan, argv, env, attempt);  // NOLINT(*Vfork)
  return pid;
}

}  // namespace

void prepare_for_spawning() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kExecAlarm, &action, nullptr);
}

Fallible<Spawned> spawn(const SpawnPlan& plan) {
  const auto argv = c_strings(plan.argv);
  const auto env = c_strings(plan.env);
  // These start times remain if the child is killed before its exec.
  Attempt attempt{{-1, clock_now(), clock_now(CLOCK_REALTIME)}};
  const pid_t pid = start_child(plan, argv.data(), env.data(), attempt);
  if (pid < 0) return os_error(Stage::spawn, "start a process");
  if (attempt.failed != nullptr) {
    waitpid(pid, nullptr, 0);
    return os_error(attempt.failed->stage, attempt.failed->what, {}, attempt.code);
  }
  attempt.spawned.pid = pid;
  return attempt.spawned;
}

void exec_program(const SpawnPlan& plan) {
  Attempt attempt;
  become_program(plan, c_strings(plan.argv).data(), c_strings(plan.env).data(), attempt);
}

}  // namespace ringfence
