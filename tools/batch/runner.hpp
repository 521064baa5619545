// tools/batch implements `ringfence batch`. batch_command.cpp checks the options (settings.hpp) and
// the input, and then runs the loop in this file, which submits jobs and handles retries, --halt
// and signals. Work that can block is on other threads: one reads the jobs (tools/input) and looks
// each up for --resume (resumption.hpp); others save records and print output (outputs.hpp).
#pragma once

#include <atomic>
#include <map>
#include <set>
#include <unordered_map>

#include "tools/advice/advisor.hpp"
#include "tools/batch/jobserver.hpp"
#include "tools/batch/outputs.hpp"
#include "tools/batch/resumption.hpp"
#include "tools/cli/command.hpp"
#include "tools/io/signals.hpp"
#include "tools/pipeline/feeder.hpp"

namespace ringfence {

/// Decides which job of a batch starts when, and what becomes of each record.
class BatchRunner {
 public:
  BatchRunner(const BatchSettings& settings, Supervisor& supervisor, BatchOutputs& outputs,
              const History& history, const Resumption& resumption, Jobserver* jobserver);

  Result<Ending> run();

 private:
  /// A job across its attempts.
  struct Task {
    InputJob input;
    std::uint64_t ordinal = 0;
    std::size_t retries_used = 0;
    std::size_t slot = 0;
    Duration ready_since{};
    Duration waited{};
    bool has_final_record = false;  // An earlier run finished this job.
    bool had_output = false;
    bool sounded_denied = false;
    std::uint64_t stdout_bytes = 0;
  };

  bool iterate();
  std::optional<Error> first_error();
  Status explain_idleness() const;
  void pull_events();
  void on_record(Record&& record);
  void advise(const Task& task, const Record& record);
  void conclude(const Task& task, Record&& record);
  void halt_if_due();
  Record record_without_start(const Task& task) const;

  void dispatch();
  bool fetch_next();
  bool is_too_far_ahead() const;
  bool take_input();
  void skip(ResumedJob&& job);
  void put_ahead(Task&& task);
  bool has_room_for(const Task& task);
  bool start(Task&& task);
  bool is_printed_next(const Task& task);
  void describe_batch_in(Record& record) const;
  void withhold_answers(Job& job) const;
  void on_output(Chunk&& chunk);
  std::string tag_of(const InputJob& input) const;

  void wind_down(bool cancel_running);
  void wake_within(Duration delay);
  void drain_outputs();

  const BatchSettings& settings_;
  Supervisor& supervisor_;
  BatchOutputs& outputs_;
  const History& history_;
  const Resumption& resumption_;
  Jobserver* jobserver_;
  Signals signals_;
  Advisor advisor_;
  Timestamp started_at_ = timestamp_now();
  Words own_output_ = regular_files_among({"/dev/stdout", "/dev/stderr"});
  std::optional<JobReader> reader_;
  std::atomic<bool> has_priorities_{settings_.has_priorities};  // The reader thread sets it.
  ResumeCounts resume_counts_;
  Feeder<ResumedJob> feeder_;

  std::optional<Task> next_;
  /// Jobs that were read and have not started, keyed by (-priority, ordinal).
  std::map<std::pair<std::int64_t, std::uint64_t>, Task> ahead_;
  std::size_t ahead_bytes_ = 0;
  std::unordered_map<std::string, Task> running_;
  std::multimap<Duration, Task> retrying_;
  std::size_t retrying_bytes_ = 0;
  std::set<std::uint64_t> open_ordinals_;  // Only with --keep-order.
  std::set<std::size_t> free_slots_;
  std::optional<std::uint64_t> printing_early_;  // The job whose stdout is printed as it comes.
  std::uint64_t ordinals_used_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t never_started_ = 0;
  std::uint64_t memory_in_use_ = 0;
  Duration next_start_{};
  std::optional<Duration> poll_timeout_;
  std::optional<Error> error_;
  bool winding_down_ = false;
  bool has_enough_successes_ = false;
  bool input_is_dropped_ = false;
};

}  // namespace ringfence
