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

/// The stdin of `interactive` jobs. Only `read_end` and `flush` touch the event source, so the rest
/// may be called outside `poll`.
class InputFeeds {
 public:
  explicit InputFeeds(EventSource& source) : source_(source) {}

  void add(JobId job, std::shared_ptr<ClientState> client);
  Status append(JobId job, std::string_view bytes);
  Status close(JobId job);
  /// For a cancelled job. The end of its input could overtake the stop, and the job would then take
  /// what it has read for the whole, and succeed.
  void keep_open(JobId job);
  /// Call when the job has its record.
  void drop(JobId job);

  /// The same for each try to start the job.
  Fallible<int> read_end(JobId job);
  /// Acts on the calls above. True if there were any.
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
    /// With the reading end held here too, no write can raise SIGPIPE in the host.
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
