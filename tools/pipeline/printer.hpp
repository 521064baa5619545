#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "ringfence/supervisor.hpp"
#include "tools/pipeline/spill.hpp"
#include "tools/pipeline/worker.hpp"

namespace ringfence {

/// Writes to stdout and stderr on a thread of its own, so that a slow reader stalls nothing else.
class Printer {
 public:
  Status start(std::function<void()> wake);

  /// Writes `text` in one piece. If `tag` is given, each line starts with the tag and a tab.
  void write(Stream stream, HeldText text, std::string tag = {});
  /// Calls `done` on the printer's thread, once everything queued before it has been written.
  void call_when_written(std::function<void()> done);
  void say(std::string_view message);
  /// Sets the status line at the bottom of the terminal. An empty `line` removes it, and leaves the
  /// cursor at the start of a line.
  void show_status(std::string line);

  bool backlog_exceeds(std::size_t bytes) { return worker_.backlog_exceeds(bytes); }
  std::optional<Error> error() { return worker_.error(); }

  /// Call this regularly after an interrupt, since the run must end even if nobody reads its
  /// output. Once a write has been blocked for 3 s (100 ms if `urgent`), the rest is dropped.
  void abandon_if_stalled(bool urgent);
  static constexpr Duration kStallCheckInterval = std::chrono::milliseconds(100);

 private:
  struct Item {
    std::optional<Stream> stream;  // Empty if the item sets the status line, to `tag`.
    HeldText text;
    std::string tag;
    std::function<void()> done;  // If this is set, the other members are unused.
  };

  Status write_batch(std::vector<Item>& items);
  Status write_item(const Item& item);
  Status put(Stream stream, std::string_view bytes);
  Status flush();
  Status send(std::string_view bytes);

  std::string status_;
  std::string buffer_;
  Stream buffered_stream_ = Stream::out;
  std::atomic<bool> is_abandoned_ = false;
  bool status_is_drawn_ = false;
  bool terminal_is_mid_line_ = false;
  bool stdout_is_pipe_ = lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0 && isatty(STDOUT_FILENO) == 0;
  bool stdout_is_terminal_ = isatty(STDOUT_FILENO) == 1;
  std::atomic<Duration> writing_since_{};  // Zero between writes.
  std::atomic<pthread_t> thread_{};
  Worker<Item> worker_;
};

}  // namespace ringfence
