#include "shim/init/program_start.hpp"

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/init/exec_failure.hpp"

namespace ringfence {
namespace {

void set_unless_named(std::vector<std::string>& env, const std::string& prefix,
                      const std::string& value) {
  const auto names_it = [&](const std::string& entry) { return entry.starts_with(prefix); };
  if (!value.empty() && std::ranges::none_of(env, names_it)) env.push_back(prefix + value);
}

bool failed_with(const Fallible<Spawned>& main, int code) {
  return !main && main.error().stage == Stage::exec && main.error().code == code;
}

Fallible<Spawned> spawn_when_free(SpawnPlan& plan, CallTrap* trap, StartWait& wait) {
  using namespace std::chrono_literals;
  const Instant began = clock_now();
  // It grows, so that a slow file system gets all the time that it needs.
  plan.exec_patience = 50ms;
  while (true) {
    auto main = spawn(plan);
    if (trap != nullptr) trap->take_listener();
    // A fork in the caller may briefly hold a copy of the descriptor that wrote the program.
    const bool is_busy = failed_with(main, ETXTBSY) && clock_now() - began < 250ms;
    if (!is_busy && !failed_with(main, EINTR)) return main;
    wait.begin_at(began);
    RF_CHECK(wait.pause());
    const Duration longer = std::min<Duration>(plan.exec_patience * 5 / 4, 20s);
    plan.exec_patience = std::max<Duration>(wait.within_time(longer), 5ms);
  }
}

}  // namespace

SpawnPlan plan_program(const Host& host, Launch& launch, const View& view, const Entrance& entrance,
                       bool keeps_launch) {
  SpawnPlan spawn;
  spawn.start = view.start.empty() ? entrance.home : view.start;
  if (!host.tree.base.has_home && access(spawn.start.c_str(), F_OK) != 0) spawn.start = "/";
  // A script sees in $0 the name that it was called by.
  const std::string& name = launch.job.argv[0];
  const bool as_named = name.find('/') != std::string::npos &&
                        ((spawn.start == view.start && view.start != kClosedStart) ||
                         normal_path(join_path(spawn.start, name)) == *view.program);
  spawn.program = as_named ? name : *view.program;
  spawn.argv = keeps_launch ? launch.job.argv : std::move(launch.job.argv);
  spawn.env = keeps_launch ? launch.environment : std::move(launch.environment);
  for (const std::string& entry : view.variables) {
    const std::size_t value = entry.find('=') + 1;
    set_unless_named(spawn.env, entry.substr(0, value), entry.substr(value));
  }
  if (launch.job.auto_env) {
    set_unless_named(spawn.env, "HOME=", entrance.home);
    set_unless_named(spawn.env, "TMPDIR=", entrance.temporary);
    const std::string& account = host.config.account.passwd_line;
    for (const char* variable : {"USER=", "LOGNAME="}) {
      if (launch.job.user.empty())
        set_unless_named(spawn.env, variable, account.substr(0, account.find(':')));
    }
  }
  return spawn;
}

Fallible<Spawned> start_program(const Host& host, const Launch& launch, const View& view,
                                SpawnPlan& plan, CallTrap* trap, StartWait& wait) {
  auto main = spawn_when_free(plan, trap, wait);
  if (failed_with(main, ENOEXEC) && is_plain_script(*view.program)) {
    plan.argv[0] = std::exchange(plan.program, "/bin/sh");
    plan.argv.insert(plan.argv.begin(), plan.program);
    main = spawn_when_free(plan, trap, wait);
  }
  if (main || main.error().stage != Stage::exec) return main;
  if (main.error().code == ENOMEM && (launch.job.memory || launch.job.address_space)) {
    return Fault{Stage::limits, EINVAL,
                 "the memory or address_space limit is too small to start a program; a size "
                 "without a unit is bytes, so write it as in 512M"};
  }
  return explain_exec_failure(host.tree.files(), launch, *view.program, main.error().code);
}

}  // namespace ringfence
