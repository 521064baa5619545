#pragma once

#include <spawn.h>

#include <csignal>

#include "core/os/os.hpp"

namespace ringfence {

/// Starts a program with posix_spawn, which does not copy the caller's memory, however large.
class SpawnSettings {
 public:
  SpawnSettings() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t ours;
    sigemptyset(&ours);
    for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&ours, signal);
    posix_spawnattr_setsigdefault(&attributes_, &ours);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGDEF);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  void place(int fd, int target) {
    failed_ |= posix_spawn_file_actions_adddup2(&actions_, fd, target) != 0;
  }

  /// Gives the child its own session, with every signal blocked and /dev/null as its three streams.
  void detach() {
    for (const int fd : {0, 1, 2}) {
      failed_ |= posix_spawn_file_actions_addopen(&actions_, fd, "/dev/null", O_RDWR, 0) != 0;
    }
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes_, &all);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  }

  Fallible<pid_t> spawn(const std::string& program, const std::vector<std::string>& argv,
                        char* const* environment = environ) const {
    pid_t pid = -1;
    const int code = failed_ ? ENOMEM
                             : posix_spawnp(&pid, program.c_str(), &actions_, &attributes_,
                                            c_strings(argv).data(), environment);
    if (code != 0) return os_error(Stage::helper, "run", program, code);
    return pid;
  }

 private:
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  bool failed_ = false;
};

}  // namespace ringfence
