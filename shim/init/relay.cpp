#include "shim/init/relay.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <climits>

#include "core/os/os.hpp"

namespace ringfence {

constexpr std::size_t kBlockSize = 64U << 10U;

pollfd Relay::interest() const {
  if (pending_.empty() && !(source_ && reads_until_dry_)) return {source_.get(), POLLIN, 0};
  return {target_, POLLOUT, 0};
}

void Relay::advance() {
  if (pending_.empty()) fill();
  flush();
}

void Relay::expect_no_more() {
  // FIONREAD misses some of a terminal's data, so read until it is empty, up to this ample bound.
  constexpr int kMostInTerminal = 1 << 20;
  reads_until_dry_ = source_ && isatty(source_.get()) == 1;
  int waiting = reads_until_dry_ ? kMostInTerminal : 0;
  if (source_ && !reads_until_dry_) ioctl(source_.get(), FIONREAD, &waiting);
  final_total_ = total_ + static_cast<std::uint64_t>(waiting);
  if (waiting == 0) source_.reset();
}

void Relay::fill() {
  pending_.resize(kBlockSize);
  const ssize_t count = read(source_.get(), pending_.data(), pending_.size());
  const bool ended = count == 0 || (count < 0 && (errno != EAGAIN || reads_until_dry_));
  const auto size = static_cast<std::uint64_t>(std::max<ssize_t>(count, 0));
  pending_.resize(std::min(size, most_ - std::min(total_, most_)));
  total_ += size;
  if (observer_) observer_(pending_);
  if (ended || (final_total_ && total_ >= *final_total_)) source_.reset();
}

void Relay::flush() {
  std::string_view rest = pending_;
  // The target can block, but a pipe that polls as writable takes PIPE_BUF bytes at once.
  while (!rest.empty() &&
         (target_is_file_ || wait_for(target_, POLLOUT, std::chrono::seconds(0)))) {
    const std::size_t size =
        target_is_file_ ? rest.size() : std::min<std::size_t>(rest.size(), PIPE_BUF);
    const ssize_t written = write(target_, rest.data(), size);
    if (written < 0) {
      // Closing the source passes a broken pipe on to the job. That is a fault only if an observer
      // misses the rest.
      if (errno != EPIPE || (observer_ && source_))
        error_ = os_error(Stage::output, "write the job's output");
      source_.reset();
      rest = {};
    } else {
      rest.remove_prefix(static_cast<std::size_t>(written));
    }
  }
  pending_.erase(0, pending_.size() - rest.size());
}

}  // namespace ringfence
