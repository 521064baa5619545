#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

using Duration = std::chrono::nanoseconds;

enum class Network : std::uint8_t { none, host };

enum class MountAccess : std::uint8_t { read, write, overlay, scratch };

/// A host path, shown to the job at a place of your choice.
struct Mount {
  std::string from;  ///< Empty for `scratch`.
  std::string to;    ///< An absolute path.
  MountAccess access = MountAccess::read;
  bool operator==(const Mount&) const = default;
};

/// A host directory that is merged, read-only, with the job's other layers that have the same `to`.
struct Layer {
  std::string from;
  std::string to;  ///< An absolute path. With "/", the layers are the job's root.
  bool operator==(const Layer&) const = default;
};

/// A file that exists when the job starts, and vanishes with it.
struct GivenFile {
  std::string content;
  bool executable = false;
  bool operator==(const GivenFile&) const = default;
};

/// For `file_size`, `open_files`, `address_space` and `stack`: lifts the caller's own soft limit.
inline constexpr std::uint64_t kUnlimited = UINT64_MAX;

// What a job gets without `tmp_size`, `output_max` and `output_keep`.
inline constexpr std::uint64_t kDefaultScratchSize = 1U << 30U;
inline constexpr std::uint64_t kDefaultOutputMax = 1U << 30U;
inline constexpr std::uint64_t kDefaultStreamKeep = 1U << 20U;
inline constexpr std::uint64_t kDefaultFileKeep = 64U << 20U;

/// One command and what it may do. The members mirror the JSON keys in docs/jobs.md. Set them by
/// name, since a release may add members anywhere.
struct Job {
  // The command.
  std::string id;  ///< If empty, the job's position among those submitted is used.
  std::vector<std::string> argv;
  std::optional<std::string> shell;
  std::string cwd;
  /// A variable without a value here takes the value that the caller has.
  std::map<std::string, std::optional<std::string>> env;
  bool inherit_env = false;
  bool auto_env = true;
  std::vector<std::string> preload;  ///< Python modules, one name in each string.

  // The job's streams.
  std::optional<std::string> stdin_text;
  std::string stdin_file;
  std::string stdout_file;
  std::string stderr_file;
  bool interactive = false;
  bool tty = false;
  /// Maps a descriptor number in the job, such as 0, 1 or 2, to a descriptor of the caller's.
  /// `submit` duplicates them, so the caller may then close its own. It has no JSON key.
  std::map<int, int> descriptor_map;

  // What counts as success.
  std::vector<int> success;  ///< The exit codes. Empty means 0.
  std::optional<std::string> expect;
  std::string expect_file;

  // The job's files.
  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> mkdir;
  std::vector<std::string> hide;
  bool read_cwd = false;
  bool tools = false;
  bool all_sockets = false;
  std::vector<Mount> mount;
  std::vector<Layer> layer;  ///< Later ones lie on top.
  std::vector<std::string> overlay;
  std::string root;
  std::vector<std::string> produce;
  std::vector<std::string> produce_optional;
  std::vector<std::string> produce_always;
  bool replace_dirs = false;
  std::map<std::string, GivenFile> files;
  std::vector<std::string> collect;
  bool rescue = true;
  std::vector<std::string> protect;  ///< No JSON key. As `Options::protect`, for this job alone.

  // The job's network.
  std::optional<Network> net;
  bool loopback = true;
  std::vector<std::string> allow;          ///< Rules, as in docs/network.md.
  std::vector<std::string> deny;           ///< Rules that win over `allow`.
  std::vector<std::string> allow_private;  ///< CIDR blocks.

  // The job's processes.
  std::string user;  ///< UID or UID:GID.
  std::string hostname;
  bool aslr = true;
  bool explain = false;
  bool kill_leftovers = false;
  std::vector<std::string> join_cgroup;

  // The job's limits.
  std::optional<Duration> timeout;
  Duration grace = std::chrono::seconds(1);
  std::optional<Duration> cpu_time;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> pids;
  std::optional<std::uint64_t> file_size;
  std::optional<std::uint64_t> open_files;
  std::optional<std::uint64_t> address_space;
  std::optional<std::uint64_t> stack;
  std::optional<std::uint64_t> tmp_size;
  std::optional<std::uint64_t> output_max;
  std::optional<std::uint64_t> output_keep;
  bool measure = false;

  // When and where the job starts.
  int priority = 0;
  std::optional<std::uint64_t> cpus;
  std::vector<std::string> needs;  ///< Each is NAME or NAME=COUNT.
  std::optional<unsigned> cpu;     ///< No JSON key. The job starts pinned to this CPU.

  // The job's events and record. Of these members, only `label` has a JSON key.
  std::map<std::string, std::string> label;
  bool report_start = false;   ///< Send a `started` event.
  bool stream_output = false;  ///< Send `output` events.
  std::uint64_t seq = 0;       ///< 0 means the count of submitted jobs.
  std::uint32_t attempt = 1;
  std::string key;  ///< Empty means `job_key(job)`.
  std::string identity;

  /// The paths of `produce`, `produce_optional` and `produce_always`, in that order.
  std::vector<std::string> outputs() const {
    std::vector<std::string> all = produce;
    all.insert(all.end(), produce_optional.begin(), produce_optional.end());
    all.insert(all.end(), produce_always.begin(), produce_always.end());
    return all;
  }
};

/// Describes a key that is also a command-line option.
struct JobOption {
  std::string_view key;
  std::string_view value_name;  ///< Empty for a switch.
  std::string_view help;
};
std::span<const JobOption> job_options();

/// Sets one key from its command-line text. For a list or `env`, the value is appended.
Status set_job_option(Job& job, std::string_view key, std::string_view text);

/// Reads one JSON object on top of `defaults`, and checks the resulting job with `check_job`.
Result<Job> parse_job(std::string_view json, const Job& defaults = {});

/// Writes JSON that `parse_job` reads back as the same job. Fails if a string is not UTF-8.
Result<std::string> job_to_json(const Job& job);

/// Checks what can be known of a job without looking at the host.
Status check_job(const Job& job);

/// Roughly how much memory the `Job` value occupies.
std::size_t job_bytes(const Job& job);

/// A hash that identifies the job across runs. `repeat` is the number of equal jobs before it.
std::string job_key(const Job& job, std::uint64_t repeat = 0);

/// Whether this key is part of what `job_key` hashes.
bool counts_in_job_key(std::string_view key);

/// Passes the job's strings, such as its id, paths and variables' values, through `rewrite`. The
/// command, `stdin` and `files` are left alone. Fails if a key that was set would become unset.
Status rewrite_job_texts(Job& job, const std::function<std::string(std::string_view)>& rewrite);

/// Parses a signal's number, or a name such as "USR1" or "SIGUSR1".
Result<int> parse_signal(std::string_view text);

/// Parses a number of seconds, or a text such as "250ms" or "1h30m".
Result<Duration> parse_duration(std::string_view text);

/// Parses a number of bytes, or a text such as "64K" or "2GiB".
Result<std::uint64_t> parse_size(std::string_view text);

}  // namespace ringfence
