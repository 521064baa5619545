#include "tools/slurm/array_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

// Limits on how often we poll. Each poll loads the controller that the whole cluster shares.
constexpr Duration kShortestInterval = 500ms;
constexpr Duration kLongestInterval = 30s;

}  // namespace

ArrayWatch::ArrayWatch(const RunDirectory& directory, const RunDirectory::State& state,
                       std::uint64_t jobs, bool quiet)
    : directory_(directory),
      state_(state),
      jobs_(jobs),
      is_interactive_(!quiet && is_terminal(STDERR_FILENO)) {}

Result<bool> ArrayWatch::follow(Signals& signals) {
  const Duration began = clock_now();
  Duration asked = began - kLongestInterval;
  while (true) {
    signals.deliver();
    // Only Ctrl-C cancels the array. SIGHUP from a closed terminal, or SIGTERM, just detaches.
    if (signals.is_urgent() || (signals.interrupt() != 0 && signals.interrupt() != SIGINT)) {
      tell({});
      return false;
    }
    if (signals.interrupt() == SIGINT && !std::exchange(cancelled_, true)) {
      tell("cancelling job array " + state_.array +
           "; waiting for the shards to save their records");
      RF_CHECK(cancel_array(state_.array));
    }
    const Duration now = clock_now();
    const Duration interval =
        cancelled_ ? 2 * kShortestInterval
                   : std::clamp((now - began) / 20, kShortestInterval, kLongestInterval);
    if (now - asked >= interval) {
      asked = now;
      if (refresh()) break;
    }
    if (is_interactive_) {
      count_new_records();
      draw();
    }
    wait_for({}, std::min(kShortestInterval + (now - began) / 100, Duration(2s)));
  }
  tell({});
  return true;
}

/// Asks Slurm for each shard's state. Returns true once no shard is running or waiting.
bool ArrayWatch::refresh() {
  const auto array = query_array(state_.array);
  if (!array) {
    if (std::exchange(last_complaint_, array.error().message) != array.error().message) {
      tell(array.error().message + " (the shards run on; still trying)");
    }
    return false;
  }
  running_ = waiting_ = 0;
  for (const auto& [shard, task] : *array) {
    const TaskState before = std::exchange(last_seen_[shard], task);
    if (!task.has_ended()) ++(task.state == "PENDING" || task.is_held() ? waiting_ : running_);
    if (task.restarts > before.restarts) {
      tell(fmt::format("shard {} was requeued or pre-empted, and will resume", shard));
    }
    // FAILED may only mean that a job failed and batch exited 1, so it is left to the merge.
    const bool has_gone_wrong =
        task.has_ended() && task.state != "COMPLETED" && task.state != "FAILED";
    const bool is_held =
        task.is_held() && (task.state != before.state || task.reason != before.reason);
    if (!cancelled_ && ((has_gone_wrong && task.state != before.state) || is_held)) {
      tell(fmt::format("shard {}{}: {}", shard, is_held ? " is held, and waits" : "",
                       describe(shard)));
    }
  }
  return running_ + waiting_ == 0;
}

std::string ArrayWatch::describe(std::uint64_t shard) const {
  const auto found = last_seen_.find(shard);
  if (found == last_seen_.end()) return "Slurm no longer knows how it ended";
  const TaskState& task = found->second;
  return fmt::format(
      "Slurm says {}{}{} (job {}_{})", task.state, task.reason == "None" ? "" : ", " + task.reason,
      task.node.empty() ? "" : " on " + task.node, split(state_.array, ';')[0], shard);
}

void ArrayWatch::tell(const std::string& message) const {
  if (is_interactive_) (void)write_all(STDERR_FILENO, "\r\033[K");
  if (!message.empty()) say(message);
}

/// Counts lines in the shards' results, so retries count too. Only the progress bar uses the count.
void ArrayWatch::count_new_records() {
  std::string block(256U << 10U, '\0');
  for (std::uint64_t shard = 1; shard <= state_.shards; ++shard) {
    const auto file = open_at(AT_FDCWD, directory_.shard_file(shard, "jsonl"), O_RDONLY);
    off_t& offset = counted_up_to_[shard];
    for (ssize_t size = 0;
         file && (size = pread(file->get(), block.data(), block.size(), offset)) > 0;
         offset += size) {
      records_ += static_cast<std::uint64_t>(std::count(block.begin(), block.begin() + size, '\n'));
    }
  }
}

void ArrayWatch::draw() const {
  const std::uint64_t done = std::min(records_, jobs_);
  std::string text =
      fmt::format("{}/{} jobs; shards: {} running, {} waiting", done, jobs_, running_, waiting_);
  const std::size_t width = terminal_width() - 1;
  text.resize(std::min(text.size(), width));
  const double fraction =
      static_cast<double>(done) / static_cast<double>(std::max<std::uint64_t>(jobs_, 1));
  (void)write_all(STDERR_FILENO, "\r\033[K" + progress_bar(fraction, width - text.size()) + text);
}

}  // namespace ringfence
