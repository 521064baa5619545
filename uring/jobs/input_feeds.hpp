#pragma once

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/os/os.hpp"
#include "uring/io/event_source.hpp"
#include "uring/jobs/client_state.hpp"

namespace ringfence {

/// Buffers and writes the stdin of `interactive` jobs. Only `read_end` and `flush` touch the event
/// source, so the other methods may be called outside `poll`.
class InputFeeds {
 public:
  explicit InputFeeds(EventSource& source) : source_(source) {}

  void add(JobId job, std::shared_ptr<ClientState> client);
  /// If `owner` is not null, it holds `bytes`, and may be moved from.
  Status append(JobId job, std::string_view bytes, std::string* owner);
  Status close(JobId job);
  /// Keeps a cancelled job's stdin open. Otherwise EOF could arrive before the stop, and the job
  /// would take its partial input for the whole and succeed.
  void keep_open(JobId job);
  /// Call when the job has its record.
  void drop(JobId job);

  /// The descriptor for the job's stdin. A retry of the job gets the same pipe.
  Fallible<int> read_end(JobId job);
  /// Does the I/O for earlier calls of `append`, `close` and `drop`. True if there were any.
  bool flush();
  std::size_t waiting_for(JobId job) const {
    return feeds_.contains(job) ? feeds_.at(job).bytes : 0;
  }
  bool empty() const { return feeds_.empty(); }

 private:
  struct Feed {
    std::shared_ptr<ClientState> client;
    std::deque<std::string> waiting;
    std::size_t written_of_first = 0;
    std::size_t bytes = 0;
    /// The read end stays open here too, so that no write can raise SIGPIPE in this process.
    Pipe pipe;
    Operation writing;
    bool is_closed = false;
    bool stays_open = false;
    bool is_dropped = false;
  };

  Result<Feed*> find(JobId job);
  void advance(JobId job);
  static void write_what_fits(Feed& feed);

  EventSource& source_;
  std::unordered_map<JobId, Feed> feeds_;
  std::unordered_set<JobId> changed_;
};

}  // namespace ringfence
