#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ringfence/job.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

enum class Outcome : std::uint8_t {
  exited,
  signaled,
  timed_out,
  cancelled,
  limit_exceeded,
  start_failed,
  lost,
  output_failed,
};
enum class Limit : std::uint8_t { memory, cpu_time, pids, file_size, output_max };
enum class Jail : std::uint8_t { automatic, namespaces, landlock, none };

/// The spelling that records and options use.
std::string_view to_string(Outcome outcome);
std::string_view to_string(Limit limit);
std::string_view to_string(Jail jail);

/// What a job wrote to one stream.
struct Output {
  std::optional<std::string> kept;     ///< The exact bytes kept; empty if not captured.
  std::optional<std::uint64_t> bytes;  ///< How many bytes were written, kept or not.
  bool truncated = false;
};

/// An output that the job named in `produce`, and that is now on the host.
struct Produced {
  std::string path;         ///< Absolute.
  std::uint64_t bytes = 0;  ///< For a directory, the total size of the files in it.
  bool operator==(const Produced&) const = default;
};

/// The contents of a file that the job named in `collect`.
struct Collected {
  std::string kept;
  std::uint64_t bytes = 0;  ///< The file's whole size.
  bool truncated = false;
  bool operator==(const Collected&) const = default;
};

/// Something that the sandbox withheld, and that the host would have allowed.
struct Denial {
  std::string access;  ///< "read", "write", "execute", "connect" or "syscall".
  std::string target;
  std::optional<std::string> cure;  ///< The options that would allow it, quoted for a shell.

  bool operator==(const Denial&) const = default;
};

/// What a job with `allow` did, or tried to do, with one port of one host.
struct NetworkUse {
  std::string host;
  std::uint16_t port = 0;
  bool allowed = false;
  std::uint64_t count = 0;  ///< Connections if `allowed`; else refused connections and requests.
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;

  bool operator==(const NetworkUse&) const = default;
};

/// The first line in which a job's stdout differed from the expected text. Of a long line, only the
/// part around the difference is given. A side that had ended before this line is empty.
struct Mismatch {
  std::uint64_t line = 0;  ///< From 1.
  std::optional<std::string> expected;
  std::optional<std::string> actual;

  bool operator==(const Mismatch&) const = default;
};

/// The machine that a job ran on. A text that the machine does not tell is empty.
struct Machine {
  std::string cpu;
  std::uint64_t cpus = 0;  ///< Those that the supervisor may use.
  std::uint64_t memory_bytes = 0;
  std::string os;
  std::string kernel;
  std::string governor;  ///< The kernel's policy for the CPU's frequency.
  bool swapped = false;  ///< These two say what happened while the job ran.
  bool throttled = false;

  bool operator==(const Machine&) const = default;
};

/// What the kernel counts for a job's processes, besides time and memory.
inline constexpr std::array<std::string_view, 6> kCounterNames{
    "minor_faults",   "major_faults",       "blocks_read",
    "blocks_written", "voluntary_switches", "involuntary_switches"};

/// The value of a limit: a time, or a count such as a number of bytes.
using LimitValue = std::variant<std::uint64_t, Duration>;

/// How one attempt at a job ended. The members mirror the JSON keys in docs/records.md.
struct Record {
  std::string id;
  std::uint64_t seq = 0;
  std::string key;
  std::uint32_t attempt = 1;
  bool final = true;
  std::vector<std::string> argv;
  std::optional<std::string> shell;

  Outcome outcome = Outcome::lost;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<Limit> limit;
  std::optional<Error> error;
  Output out;
  Output err;

  std::optional<std::chrono::sys_time<std::chrono::microseconds>> started_at;
  std::optional<Duration> queued;
  std::optional<Duration> setup;
  std::optional<Duration> wall;
  std::optional<Duration> user;
  std::optional<Duration> sys;
  std::optional<std::uint64_t> max_rss_bytes;
  std::optional<std::uint64_t> memory_peak_bytes;

  std::string host;
  Jail jail = Jail::none;
  std::vector<std::string> enforced;
  std::vector<std::string> unenforced;
  std::vector<std::string> refusals;

  std::optional<std::string> cwd;
  std::vector<Produced> produced;
  std::vector<std::string> discarded;
  std::map<std::string, std::optional<Collected>> files;
  std::map<std::string, LimitValue> limits;
  std::optional<std::vector<Denial>> denied;  ///< Set if the job was watched with `explain`.
  std::map<std::string, std::string> labels;
  std::vector<NetworkUse> network;
  std::map<std::string, std::uint64_t> counters;  ///< The keys are from `kCounterNames`.
  std::optional<std::uint64_t> leftovers;         ///< Processes killed for outlasting their grace.
  std::vector<std::string> rescued;               ///< Where files left in scratch space were saved.
  std::optional<std::string> identity;  ///< A hash of the job's work, used to resume a batch.
  /// A hash of the sizes and times of the files that the job left.
  std::optional<std::string> files_stamp;
  bool preloaded = false;  ///< The job was a fork of a warm interpreter.

  /// Whether the exit code and the stdout were right. Read `succeeded()` instead.
  std::optional<bool> verdict;
  std::optional<Mismatch> mismatch;
  std::vector<int> success;                 ///< The job's own, so empty means 0.
  std::optional<std::string> stdout_file;   ///< Absolute. Set only for a regular file.
  std::optional<std::string> stdout_stamp;  ///< As `files_stamp`, for that file alone.
  std::optional<std::string> job_template;  ///< The command, before a batch filled it in.
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> batch_started_at;
  std::optional<Machine> machine;

  bool has_success_code() const {
    return success.empty() ? exit_code == 0
                           : std::find(success.begin(), success.end(), exit_code) != success.end();
  }
  /// A record of an earlier release has no verdict, and its job succeeded by exiting with 0.
  bool succeeded() const { return outcome == Outcome::exited && verdict.value_or(exit_code == 0); }
};

/// Copies the members that identify the job, such as its id, key and command, to the record.
void copy_identity(const Job& job, Record& record);

/// One line of JSON, without the newline.
std::string to_json(const Record& record);

/// Reads what `to_json` wrote, in this or an earlier release. Unknown keys are skipped.
Result<Record> parse_record(std::string_view json);

/// The status that `ringfence run` exits with for this record. It is 0 only for a success.
int exit_status(const Record& record);

}  // namespace ringfence
