#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ringfence/job.hpp"
#include "tools/input/job_template.hpp"

namespace ringfence {

/// One job of the input, or the text that should have been one.
struct InputJob {
  Job job;
  std::optional<Error> problem;
  std::string place;               ///< For messages, such as "jobs.jsonl:7".
  std::optional<Binding> binding;  ///< If it came from a template.
  bool lacks_an_output = false;    ///< Then an earlier success does not count.

  std::size_t weight() const { return sizeof *this + job_bytes(job); }
};

class JobSource {
 public:
  virtual ~JobSource() = default;
  /// Empty at the end. An error means that the input cannot be read any further.
  virtual Result<std::optional<InputJob>> next() = 0;
  /// Whether all of it exists now, so that it can be checked before anything starts.
  virtual bool is_finite() const = 0;

  /// What can be said of a source that makes far more jobs than it has input, without making them.
  struct Sketch {
    std::uint64_t jobs = 0;
    std::uint64_t worth_checking = 0;  ///< How many of the first.
    std::optional<Error> problem;
  };
  virtual std::optional<Sketch> sketch() const { return std::nullopt; }
};

enum class InputFormat : std::uint8_t { automatic, json, shell };

/// JSON jobs or shell lines, from a path or from "-".
Result<std::unique_ptr<JobSource>> open_job_file(const std::string& path, InputFormat format,
                                                 const Job& defaults, int stop_fd);

using ItemLists = std::vector<std::vector<std::string>>;

/// One job for each way to take an item from every list. The arguments must outlive it.
std::unique_ptr<JobSource> open_product(const JobTemplate& pattern, const ItemLists& lists);
/// One job for each item on stdin.
Result<std::unique_ptr<JobSource>> open_item_stream(const JobTemplate& pattern, char delimiter,
                                                    int stop_fd);
Result<std::vector<std::string>> read_items(const std::string& path, char delimiter);

}  // namespace ringfence
