// tools/input turns what the user gives `batch` into numbered jobs. A `JobSource` (job_source.hpp)
// yields the jobs of a file (job_file.cpp), or of a template such as `gzip {} ::: a b`. For a
// template, template_input.hpp reads the options and the lists of items, bindings.hpp picks each
// job's items, and job_template.hpp fills them in. `JobReader`, below, then checks each job, gives
// it an id and a key (job_identity.hpp), and drops the jobs of other shards.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "tools/cli/arguments.hpp"
#include "tools/input/job_identity.hpp"
#include "tools/input/job_source.hpp"
#include "tools/input/template_input.hpp"
#include "tools/input/written_paths.hpp"
#include "tools/io/files_in_use.hpp"

namespace ringfence {

/// The real paths of those inputs that are regular files. "-" is stdin.
Words regular_files_among(const Words& inputs);

/// Every `count`th job, starting with the `index`th.
struct Shard {
  std::uint64_t index = 1;
  std::uint64_t count = 1;

  static Result<Shard> parse(std::string_view text);
  static std::uint64_t holding(std::uint64_t seq, std::uint64_t count) {
    return (seq - 1) % count + 1;
  }
};

/// One pass over the input.
class JobReader {
 public:
  using JobProblem = std::function<std::optional<Error>(const Job&)>;
  using Identify = std::function<std::string(const InputJob&)>;

  /// Shell lines run with `shell`, unless it is empty. Reading ends once `stop_fd` is readable.
  JobReader(std::unique_ptr<JobSource> source, Shard shard, std::string shell, JobProblem check,
            Identify identify, int stop_fd)
      : source_(std::move(source)),
        shard_(shard),
        shell_(std::move(shell)),
        check_(std::move(check)),
        identify_(std::move(identify)),
        stop_fd_(stop_fd) {}

  /// Returns this shard's next job, with its position, id and key set.
  Result<std::optional<InputJob>> next();
  /// Checks the jobs of all shards; of a very large template, only a sample. Returns the number of
  /// jobs in this shard, or the first input error.
  Result<std::uint64_t> check_all();
  bool is_finite() const { return source_->is_finite(); }
  /// Whether the jobs so far differ in `priority`.
  bool has_priorities() const { return has_priorities_; }

 private:
  Result<std::optional<InputJob>> next_of_any_shard();
  bool is_ours(const InputJob& input) const {
    return Shard::holding(input.job.seq, shard_.count) == shard_.index;
  }

  std::unique_ptr<JobSource> source_;
  Numbering numbering_;
  Shard shard_;
  std::string shell_;
  JobProblem check_;
  Identify identify_;
  WrittenPaths written_;
  int stop_fd_;
  std::optional<int> first_priority_;
  bool has_priorities_ = false;
};

/// Where a batch's jobs come from: a file, stdin, or a template.
class BatchInput {
 public:
  Flag format_flag();
  /// A hidden option, which says that the input file is a `StoredTemplate`.
  Flag stored_flag();
  /// A hidden option, which names another place that holds the input.
  Flag copy_flag() { return list_flag("copy-of-input", 0, "PATH", "", files_); }

  /// For `slots` and `holds_stdin`, see `TemplateInput::gather`.
  Status configure(const Arguments& arguments, const Job& defaults, std::size_t slots,
                   bool holds_stdin);
  Status use_file(std::string path, const Job& defaults);
  Result<JobReader> open(int stop_fd = -1) const;

  /// Makes `problem_with` refuse a job that would truncate or remove the batch's input or the
  /// caller's output, or whose stdin is the `results` file.
  void guard_files(std::string results);
  std::optional<Error> problem_with(const Job& job) const;
  /// After `guard_files`, the real paths of the files that hold the jobs or their items. A job
  /// could read its `expect` there.
  const Words& files() const { return files_; }
  /// Returns the job to submit. A template that uses {%} is expanded again, now with its slot.
  Result<Job> in_slot(InputJob& input, std::size_t slot) const;

  const std::optional<JobTemplate>& pattern() const { return templated.pattern(); }
  /// The file of jobs, or an empty string for a template.
  const std::string& path() const { return path_; }
  /// Whether the jobs or their items come from this regular file, under any name.
  bool reads_file(const std::string& path) const;
  bool reads_stdin() const {
    return path_ == "-" || (pattern() && templated.parts().lists.groups.empty());
  }

  TemplateInput templated;
  Shard shard;
  std::optional<std::uint64_t> memory_budget;

 private:
  InputFormat format_ = InputFormat::automatic;
  bool is_stored_ = false;
  std::string path_;
  Job defaults_;
  std::optional<std::string> guarded_results_;
  Words files_;
  FilesInUse in_use_;
};

}  // namespace ringfence
