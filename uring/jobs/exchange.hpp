// Moves a job's bulk data between the supervisor's memory and the files that init gets. The
// exchange file is a memfd that carries a job's `files` to init, and its `collect` files back.
// There may be a gigabyte of either, so all work here is done in slices, between which the loop
// keeps its deadlines. Each `budget` is a number of bytes, from which the work done is subtracted.
#pragma once

#include <deque>
#include <vector>

#include "core/job/launch.hpp"
#include "core/os/fd.hpp"
#include "core/record/report.hpp"

namespace ringfence {

/// The bytes to copy in one iteration of the loop. It takes under a millisecond.
inline constexpr std::size_t kSliceBytes = 1U << 20U;

/// The size of the job's `stdin`, `expect` and `files`.
std::size_t input_bytes(const Job& job);

/// The memfds that hold a job's `stdin`, `expect` and `files`.
class InputFiles {
 public:
  /// Returns true once all are complete. `job` must not move between calls.
  Fallible<bool> fill(const Job& job, std::size_t& budget);

  Fd input;
  Fd expected;
  Fd exchange;

 private:
  Fallible<> open(const Job& job);

  bool is_open_ = false;
  std::deque<std::pair<int, std::string_view>> unwritten_;
};

/// Reads a job's collected files from the exchange file into its report.
class CollectedFiles {
 public:
  /// Returns true once it has read all, or has put a fault in the report.
  bool read(Report& report, const Job& job, int exchange, std::size_t& budget);

 private:
  Fallible<bool> read_more(Report& report, const Job& job, int exchange, std::size_t& budget);

  std::size_t index_ = 0;
  std::uint64_t offset_ = 0;
  std::string kept_;
};

/// Fills in the report's `produced`, for which init's frame has only the sizes.
void list_produced(Report& report, const Job& job, const LaunchPlanner& planner);

/// Frees large texts and memfds, since giving memory back to the kernel is slow too.
class DeferredFrees {
 public:
  /// Takes the job's `stdin`, `expect` and `files`, if they are large.
  void take_inputs(Job& job);
  void take(Fd memory_file);
  void free_some(std::size_t& budget);
  bool empty() const { return texts_.empty() && files_.empty(); }

 private:
  std::vector<std::string> texts_;
  std::vector<Fd> files_;
};

}  // namespace ringfence
