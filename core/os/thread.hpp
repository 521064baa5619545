#pragma once

#include <csignal>
#include <system_error>
#include <thread>

#include "core/os/os.hpp"

namespace ringfence {

/// Starts a thread with every signal blocked, so that it takes none meant for the main program.
template <class Work>
Fallible<std::jthread> start_thread(Work work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::jthread thread;
  int code = 0;
  try {
    thread = std::jthread(std::move(work));
  } catch (const std::system_error& error) {
    code = error.code().value();
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (code != 0) return os_error(Stage::thread, "start a thread", {}, code);
  return thread;
}

}  // namespace ringfence
