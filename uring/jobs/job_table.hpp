#pragma once

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

#include "core/job/launch.hpp"
#include "core/job/live_job.hpp"
#include "core/record/event_queue.hpp"
#include "uring/cells/cell_pool.hpp"

namespace ringfence {

/// The live jobs. It feeds what happens to each job's state machine, and carries out the commands.
class JobTable {
 public:
  /// Told of a job that did not start and waits again.
  using Requeue = std::function<void(std::uint64_t job, const Fault& why)>;

  JobTable(EventSource& source, Timers& timers, CellPool& cells, EventQueue& events,
           LaunchPlanner planner, Jail jail, Requeue requeue);

  std::uint64_t add(Job job);
  /// Null once the job has its record.
  LiveJob* find(std::uint64_t number);
  std::vector<std::uint64_t> numbers() const;
  std::size_t size() const { return jobs_.size(); }
  std::size_t running() const { return running_; }

  /// An idle cell of the job's kind must exist. On an error the job is still waiting.
  Fallible<> launch(std::uint64_t number);
  void reject(std::uint64_t number, Fault why);
  /// Does nothing if the job has its record already.
  void apply(std::uint64_t number, JobEvent event);
  void send_to_running(const Request& request);
  /// Reads on from the streams that were paused because the events were not pulled.
  void resume_streams();

  void on_frame(std::uint64_t number, Frame frame);
  void on_channel_end(std::uint64_t number, const Fault& why);
  void on_read(const Completion& completion);

 private:
  struct Reader {
    Fd pipe;
    std::string unfinished;  // The start of a character, held back from the last chunk.
    bool in_flight = false;
    bool widened = false;
  };
  struct Entry {
    explicit Entry(LiveJob job) : live(std::move(job)) {}
    LiveJob live;
    std::uint64_t cell = 0;
    Instant started{};
    std::array<Reader, 2> readers;
    bool announced = false;
  };

  void carry_out(std::uint64_t number, Entry& entry, const JobCommands& commands);
  void release(std::uint64_t number, Entry& entry);
  void announce(Entry& entry);
  void arm_read(std::uint64_t number, Reader& reader, std::size_t stream);
  void consume(std::uint64_t number, Entry& entry, std::size_t stream, std::string_view bytes);
  void end_stream(std::uint64_t number, std::size_t stream, bool read_the_rest);

  EventSource& source_;
  Timers& timers_;
  CellPool& cells_;
  EventQueue& events_;
  LaunchPlanner planner_;
  Jail jail_;
  Requeue requeue_;
  std::string host_;
  std::unordered_map<std::uint64_t, Entry> jobs_;
  std::vector<Token> paused_;
  std::uint64_t last_number_ = 0;
  std::size_t running_ = 0;
  std::size_t widened_pipes_ = 0;
};

}  // namespace ringfence
