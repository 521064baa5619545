#include "tools/io/signals.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "core/os/os.hpp"

namespace ringfence {
namespace {

constexpr std::array kCaught{SIGINT, SIGTERM, SIGHUP, SIGTSTP};

std::atomic<Supervisor*> to_wake;
std::atomic<int> first_interrupt;
std::atomic<int> interrupts;
std::atomic<bool> suspend_asked;
std::array<std::atomic<bool>, NSIG> requested;

void on_signal(int signal) {
  if (signal == SIGTSTP) {
    suspend_asked = true;
  } else {
    int none = 0;
    first_interrupt.compare_exchange_strong(none, signal);
    ++interrupts;
  }
  if (const Supervisor* supervisor = to_wake) supervisor->wake();
}

void on_request(int signal) {
  requested.at(static_cast<std::size_t>(signal)) = true;
  if (const Supervisor* supervisor = to_wake) supervisor->wake();
}

void set_action(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  sigaction(signal, &action, nullptr);
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
}

void replace_unless_ignored(int signal, void (*handler)(int)) {
  struct sigaction before {};
  sigaction(signal, nullptr, &before);
  if (before.sa_handler != SIG_IGN) set_action(signal, handler);
}

}  // namespace

Signals::Signals(Supervisor* supervisor, std::vector<int> requests)
    : supervisor_(supervisor), requests_(std::move(requests)) {
  to_wake = supervisor;
  for (const int signal : kCaught) {
    if ((signal != SIGTSTP || supervisor != nullptr) && std::ranges::count(requests_, signal) == 0)
      replace_unless_ignored(signal, on_signal);
  }
  for (const int signal : requests_) set_action(signal, on_request);
}

Signals::~Signals() {
  for (const int signal : requests_) set_action(signal, SIG_IGN);
  for (const int signal : kCaught) replace_unless_ignored(signal, SIG_DFL);
  to_wake = nullptr;
}

bool Signals::take_request(int signal) {
  return requested.at(static_cast<std::size_t>(signal)).exchange(false);
}

void Signals::deliver() {
  if (suspend_asked.exchange(false)) {
    supervisor_->set_suspended(true);
    (void)raise(SIGSTOP);
    supervisor_->set_suspended(false);
  }
  if (seen_ == interrupts) return;
  // Wait for duplicates before stopping the jobs, rather than ignore them afterwards. Then any
  // signal that is sent in response to the stop counts as a second interrupt.
  if (interrupt_ == 0) await_duplicates();
  is_urgent_ = interrupt_ != 0;
  seen_ = interrupts;
  interrupt_ = first_interrupt;
  if (supervisor_ != nullptr) supervisor_->cancel_all(is_urgent());
}

void Signals::await_duplicates() const {
  const Duration end = clock_now() + kDuplicateSignalTime;
  for (Duration left = kDuplicateSignalTime; left > Duration::zero(); left = end - clock_now()) {
    if (supervisor_ != nullptr) {
      supervisor_->poll(left);
    } else {
      wait_for({}, left);
    }
  }
}

}  // namespace ringfence
