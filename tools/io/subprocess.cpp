#include "tools/io/subprocess.hpp"

#include <sys/wait.h>

#include "core/os/os.hpp"
#include "core/os/spawn_settings.hpp"
#include "core/support/try.hpp"
#include "tools/io/temporary_file.hpp"

namespace ringfence {
namespace {

Result<std::string> content_of(const Fd& file) {
  return read_all(RF_TRY(open_at(AT_FDCWD, fd_path(file.get()), O_RDONLY)).get());
}

}  // namespace

Result<Finished> run_helper(const std::vector<std::string>& argv,
                            const std::vector<std::string>& withheld,
                            const std::vector<std::string>& added) {
  // Capture output in files. If the helper starts a daemon, that would keep a pipe open for ever.
  const Fd in = RF_TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  const Fd out = RF_TRY(open_temporary_file());
  const Fd err = RF_TRY(open_temporary_file());
  SpawnSettings settings;
  settings.place(in.get(), STDIN_FILENO);
  settings.place(out.get(), STDOUT_FILENO);
  settings.place(err.get(), STDERR_FILENO);
  std::vector<std::string> environment = current_environment();
  for (const std::string& prefix : withheld) {
    std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(prefix); });
  }
  environment.insert(environment.end(), added.begin(), added.end());
  const pid_t pid = RF_TRY(settings.spawn(argv[0], argv, c_strings(environment).data()));
  int status = 0;
  while (waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return os_error(Stage::helper, "wait for", argv[0]);
  }
  std::string printed = RF_TRY(content_of(out));
  std::string errors = RF_TRY(content_of(err));
  return Finished{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                  std::move(printed), std::move(errors)};
}

}  // namespace ringfence
