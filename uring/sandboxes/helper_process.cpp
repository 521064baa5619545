#include "uring/sandboxes/helper_process.hpp"

#include <sys/wait.h>

#include <csignal>

#include "core/os/spawn_settings.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"

namespace ringfence {
namespace {

constexpr int kProgramFileFd = kSupervisorFd + 1;

Fallible<pid_t> spawn_helper(const ShimCommand& program, const std::vector<std::string>& words,
                             int socket, const std::vector<std::string>& environment) {
  const Fd self = RF_TRY(open_pidfd(getpid()));
  SpawnSettings settings;
  // Copies above the targets, so that placing one cannot overwrite another.
  std::vector<Fd> sources;
  for (const auto& [fd, target] : {std::pair{socket, kChannelFd},
                                   {self.get(), kSupervisorFd},
                                   {program.file.get(), kProgramFileFd}}) {
    sources.push_back(RF_TRY(checked_fd(fcntl(fd, F_DUPFD_CLOEXEC, kProgramFileFd + 1),
                                        Stage::launcher, "copy a descriptor")));
    settings.place(sources.back().get(), target);
  }
  // It must not hold the caller's pipes open, nor get the signals of the caller's terminal.
  settings.detach();
  return settings.spawn(fd_path(kProgramFileFd), words, c_strings(environment).data());
}

}  // namespace

Fallible<Fd> start_helper(const ShimCommand& program, const std::vector<std::string>& words,
                          int socket, const std::vector<std::string>& environment) {
  const pid_t pid = RF_TRY(spawn_helper(program, words, socket, environment));
  auto pidfd = open_pidfd(pid);
  // ESRCH: it has ended already, and the host has reaped it.
  if (!pidfd && pidfd.error().code != ESRCH && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  return pidfd;
}

void reap_helper(const Fd& pidfd) {
  constexpr auto kByPidfd = static_cast<idtype_t>(3);
  siginfo_t ignored{};
  waitid(kByPidfd, static_cast<id_t>(pidfd.get()), &ignored, WEXITED | WNOHANG);
}

}  // namespace ringfence
