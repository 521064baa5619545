// Runs each line of stdin as a job and prints its record, from an epoll loop of the host's own.
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <ringfence/supervisor.hpp>

namespace {

/// False at the end of the input.
bool submit_new_lines(ringfence::Supervisor& supervisor, std::string& unread) {
  std::array<char, 4096> block{};
  const ssize_t size = read(STDIN_FILENO, block.data(), block.size());
  if (size <= 0) return false;
  unread.append(block.data(), static_cast<std::size_t>(size));
  for (auto end = unread.find('\n'); end != std::string::npos; end = unread.find('\n')) {
    ringfence::Job job;
    job.shell = unread.substr(0, end);
    job.timeout = std::chrono::seconds(10);
    if (const auto id = supervisor.submit(job); !id) std::cerr << id.error().message << '\n';
    unread.erase(0, end + 1);
  }
  return true;
}

}  // namespace

int main() {
  auto supervisor = ringfence::Supervisor::create();
  if (!supervisor) {
    std::cerr << supervisor.error().message << '\n';
    return 1;
  }
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  for (const int fd : {STDIN_FILENO, supervisor->descriptor()}) {
    epoll_event interest{EPOLLIN, {.fd = fd}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &interest) != 0) {
      std::cerr << "stdin must be a pipe or a terminal\n";
      return 1;
    }
  }
  std::string unread;
  for (bool reading = true; reading || supervisor->live() > 0;) {
    epoll_event ready{};
    // io_uring may interrupt the wait, and the descriptor is readable on the next.
    if (epoll_wait(epoll, &ready, 1, -1) < 1) continue;
    if (ready.data.fd == STDIN_FILENO) {
      reading = submit_new_lines(*supervisor, unread);
      if (!reading) epoll_ctl(epoll, EPOLL_CTL_DEL, STDIN_FILENO, nullptr);
      continue;
    }
    supervisor->poll();
    while (const auto event = supervisor->next()) {
      if (const auto* record = std::get_if<ringfence::Record>(&*event)) {
        std::cout << to_json(*record) << std::endl;
      }
    }
  }
  return 0;
}
