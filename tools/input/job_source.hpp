#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/support/fault.hpp"
#include "ringfence/job.hpp"
#include "tools/input/bindings.hpp"
#include "tools/input/job_template.hpp"

namespace ringfence {

/// One job of the input, or the text that should have been one.
struct InputJob {
  Job job;
  std::optional<Error> problem;
  std::string place;               ///< For messages, such as "jobs.jsonl:7".
  std::optional<Binding> binding;  ///< Set if the job came from a template.
  bool has_own_id = false;

  /// Whether the input itself is invalid. Any other problem fails only this job.
  bool has_bad_input() const { return problem && failed_at(*problem, Stage::input); }
  std::size_t weight() const { return sizeof *this + job_bytes(job); }
};

class JobSource {
 public:
  virtual ~JobSource() = default;
  /// Returns nothing at the end. An error means that the input cannot be read any further.
  virtual Result<std::optional<InputJob>> next() = 0;
  /// Whether the whole input exists now, so that it can be checked before any job starts.
  virtual bool is_finite() const = 0;

  /// Describes a source that has too many jobs to check them all in advance.
  struct Overview {
    std::uint64_t jobs = 0;
    std::uint64_t worth_checking = 0;  ///< How many jobs to check, from the first on.
    std::optional<Error> problem;
  };
  virtual std::optional<Overview> overview() const { return std::nullopt; }
};

enum class InputFormat : std::uint8_t { automatic, json, shell };

/// JSON jobs or shell lines, from a path or from "-".
Result<std::unique_ptr<JobSource>> open_job_file(const std::string& path, InputFormat format,
                                                 const Job& defaults, int stop_fd);

InputJob input_from(const JobTemplate& pattern, Binding binding);

/// With no list, the items come from stdin. `pattern` and `lists` must outlive the source.
Result<std::unique_ptr<JobSource>> open_template(const JobTemplate& pattern, const ItemLists& lists,
                                                 Bundling bundling, char delimiter, int stop_fd);

/// How --pipe cuts stdin.
struct BlockSize {
  std::uint64_t bytes = 0;
  std::size_t lines = 0;  ///< If above 0, a block has this many lines and `bytes` is not its size.
  char delimiter = '\n';
};
/// Makes one job for each block of our stdin, and gives the job that block as its stdin.
std::unique_ptr<JobSource> open_blocks(const JobTemplate& pattern, BlockSize size, int stop_fd);

}  // namespace ringfence
