#include "shim/spawn/program_start.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "core/job/launch.hpp"
#include "core/os/os.hpp"
#include "core/support/file_system.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/interpreter.hpp"

namespace ringfence {
namespace {

// The next four functions work out why a program would not run.

std::string head_of(const std::string& path) {
  std::string head(4096, '\0');
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const ssize_t size = file ? read(file->get(), head.data(), head.size()) : 0;
  head.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return head;
}

std::string blame_interpreter(const FileSystem& files, const View& view,
                              const std::string& interpreter, int code) {
  const std::string subject = "its interpreter " + quote(interpreter);
  if (interpreter.ends_with('\r')) {
    return subject + " ends in a carriage return; save the script with Unix line ends";
  }
  if (view.has_root())
    return subject + " is missing from the root, or not executable; install it there";
  const auto place = find_file({files}, interpreter);
  if (!place) return subject + " does not exist";
  if (code == EACCES && !place->executable) return subject + " is not executable";
  std::string_view prefix =
      parent_path(normal_path(interpreter) == place->path ? std::string_view(place->path)
                                                          : std::string_view(interpreter));
  if (last_name(prefix) == "bin" && parent_path(prefix) != "/") prefix = parent_path(prefix);
  return subject + " is outside the sandbox; try --read " + shell_quote(prefix);
}

/// Whether a file that the kernel would not execute is text, for /bin/sh to run.
bool is_plain_script(const std::string& program) {
  const std::string head = head_of(program);
  return !head.starts_with(ELFMAG) && !head.starts_with("#!") &&
         head.substr(0, head.find('\n')).find('\0') == std::string::npos;
}

/// `files` are the host's.
Fault explain_exec_failure(const FileSystem& files, const Launch& launch, const View& view,
                           int code) {
  const std::string& program = *view.program;
  Fault error = os_error(Stage::exec, "run", program, code);
  struct stat status {};
  const bool exists = stat(program.c_str(), &status) == 0;
  const std::string interpreter = exists ? interpreter_of(head_of(program)) : std::string();
  if (code == EACCES && exists && S_ISDIR(status.st_mode)) {
    error.message += ": it is a directory";
  } else if (code == EACCES && exists && (status.st_mode & 0111) == 0) {
    error.message += ": it is not executable; try chmod +x";
    if (!launch.files.empty()) error.message += R"(, or "executable": true in files)";
  } else if ((code == ENOENT || code == EACCES) && !interpreter.empty()) {
    error.message =
        "cannot run " + quote(program) + ": " + blame_interpreter(files, view, interpreter, code);
  } else if (code == E2BIG) {
    error.message += "; Linux takes 128 KiB in one word, so pass long text on stdin or in a file";
  }
  return error;
}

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
  // The wait grows with each retry, so that a slow file system gets the time that it needs.
  plan.exec_timeout = 50ms;
  while (true) {
    auto main = spawn(plan);
    if (trap != nullptr) trap->take_listener();
    // A fork in the caller may briefly hold a copy of the descriptor that wrote the program.
    const bool is_busy = failed_with(main, ETXTBSY) && clock_now() - began < 250ms;
    if (!is_busy && !failed_with(main, EINTR)) return main;
    wait.begin_at(began);
    RF_CHECK(wait.pause());
    const Duration longer = std::min<Duration>(plan.exec_timeout * 5 / 4, 20s);
    plan.exec_timeout = std::max<Duration>(wait.within_time(longer), 5ms);
  }
}

}  // namespace

SpawnPlan plan_program(const Host& host, Launch& launch, const View& view,
                       const PreparedJail& prepared, bool keeps_launch) {
  SpawnPlan spawn;
  spawn.start = view.start.empty() ? prepared.home : view.start;
  if (!host.tree.base.has_home && access(spawn.start.c_str(), F_OK) != 0) spawn.start = "/";
  // Exec the name as it was given if that leads to the program, since a script sees it in $0.
  const std::string& name = launch.job.argv[0];
  const bool as_named = name.find('/') != std::string::npos &&
                        ((spawn.start == view.start && view.start != kUngrantedCwd) ||
                         normal_path(join_path(spawn.start, name)) == *view.program);
  spawn.program = as_named ? name : *view.program;
  spawn.argv = keeps_launch ? launch.job.argv : std::move(launch.job.argv);
  spawn.env = keeps_launch ? launch.environment : std::move(launch.environment);
  for (const std::string& entry : view.variables) {
    const std::size_t value = entry.find('=') + 1;
    set_unless_named(spawn.env, entry.substr(0, value), entry.substr(value));
  }
  if (launch.job.auto_env) {
    set_unless_named(spawn.env, "HOME=", prepared.home);
    set_unless_named(spawn.env, "TMPDIR=", prepared.temporary);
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
                 "the memory or address_space limit is too small to start a program; raise it, "
                 "as in 512M"};
  }
  return explain_exec_failure(host.tree.files(), launch, view, main.error().code);
}

}  // namespace ringfence
