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
  std::string to;    ///< Absolute.
  MountAccess access = MountAccess::read;
  bool operator==(const Mount&) const = default;
};

/// A file that exists when the job starts, and vanishes with it.
struct GivenFile {
  std::string content;
  bool executable = false;
  bool operator==(const GivenFile&) const = default;
};

/// What `ringfence-linux-sandbox` needs of a job, and no key gives.
struct ActionTraits {
  /// It gets no HOME or TMPDIR but those of `env`, and its record has `counters`.
  bool is_set = false;
  bool has_loopback = true;  ///< In a network of its own.
  std::string cgroup;        ///< The absolute path of one that it is to join.
  bool operator==(const ActionTraits&) const = default;
};

/// One command and what it may do. The members mirror the JSON keys in docs/jobs.md.
struct Job {
  std::string id;  ///< Empty means its position.
  std::vector<std::string> argv;
  std::optional<std::string> shell;
  std::string cwd;
  /// A name without a value passes the caller's value on.
  std::map<std::string, std::optional<std::string>> env;
  bool inherit_env = false;

  std::optional<std::string> stdin_text;
  std::string stdin_file;
  std::string stdout_file;
  std::string stderr_file;

  std::vector<std::string> read;
  std::vector<std::string> write;
  std::vector<std::string> mkdir;
  std::vector<std::string> hide;
  bool read_cwd = false;
  std::optional<Network> net;

  std::optional<Duration> timeout;
  Duration grace = std::chrono::seconds(1);
  std::optional<Duration> cpu_time;
  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> pids;
  std::optional<std::uint64_t> file_size;
  std::optional<std::uint64_t> open_files;
  std::optional<std::uint64_t> address_space;
  std::optional<std::uint64_t> tmp_size;
  std::optional<std::uint64_t> output_max;
  std::optional<std::uint64_t> output_keep;

  // These have no JSON key: they are for the program that submits the job.
  std::optional<unsigned> cpu;   ///< Start it pinned to this CPU.
  bool inherit_streams = false;  ///< Streams without a file are the caller's 0, 1 and 2.
  bool report_start = false;     ///< Send a `started` event.
  bool stream_output = false;    ///< Send `output` events.
  std::uint64_t seq = 0;         ///< For the record; 0 means the count of submitted jobs.
  std::uint32_t attempt = 1;     ///< For the record.
  std::string key;               ///< For the record; empty means `job_key(job)`.

  // Later keys come last, since a program may fill a `Job` in order.
  std::vector<Mount> mount;
  std::vector<std::string> overlay;
  std::string root;
  std::vector<std::string> produce;
  std::map<std::string, GivenFile> files;
  std::vector<std::string> collect;
  std::string user;  ///< UID or UID:GID.
  std::string hostname;
  std::optional<std::uint64_t> stack;
  bool aslr = true;
  /// No JSON key: up to 32 of the caller's descriptors, which the job gets under the same numbers.
  std::vector<int> descriptors;
  bool explain = false;
  bool tools = false;
  bool interactive = false;
  bool tty = false;
  int priority = 0;
  std::optional<std::uint64_t> cpus;
  std::vector<std::string> needs;  ///< Each is NAME or NAME=COUNT.
  std::map<std::string, std::string> label;
  /// No JSON key: from a number in the job, such as 0, 1 or 2, to a descriptor of the caller's.
  /// `submit` takes copies, so the caller may then close its own.
  std::map<int, int> descriptor_map;
  std::vector<std::string> allow;          ///< Rules, as in docs/network.md.
  std::vector<std::string> deny;           ///< Rules that win over those.
  std::vector<std::string> allow_private;  ///< CIDR blocks.
  ActionTraits action;                     ///< No JSON key.
  bool replace_dirs = false;
  std::string identity;  ///< No JSON key: for the record.
};

/// Describes a key that is also a command-line option.
struct JobOption {
  std::string_view key;
  std::string_view value_name;  ///< Empty for a switch.
  std::string_view help;
};
std::span<const JobOption> job_options();

/// Sets one key from its command-line text. Lists and `env` are added to.
Status set_job_option(Job& job, std::string_view key, std::string_view text);

/// Reads one JSON object on top of `defaults`, and checks the outcome with `check_job`.
Result<Job> parse_job(std::string_view json, const Job& defaults = {});

/// What `parse_job` reads as the same job. It fails if a text is not UTF-8.
Result<std::string> job_to_json(const Job& job);

/// Checks what can be known of a job without looking at the host.
Status check_job(const Job& job);

/// Roughly the memory that it takes.
std::size_t job_bytes(const Job& job);

/// A hash of what the job is. `repeat` counts the equal jobs before it.
std::string job_key(const Job& job, std::uint64_t repeat = 0);

/// Whether this key is part of what `job_key` hashes.
bool counts_in_job_key(std::string_view key);

/// Passes the texts that are set outside the command and `stdin` through `rewrite`: the id, the
/// paths and the variables' values. It is an error if one that was set would then count as unset.
Status rewrite_job_texts(Job& job, const std::function<std::string(std::string_view)>& rewrite);

/// A number, or a name such as "USR1" or "SIGUSR1".
Result<int> parse_signal(std::string_view text);

/// Seconds, or a text such as "250ms" or "1h30m".
Result<Duration> parse_duration(std::string_view text);

/// Bytes, or a text such as "64K" or "2GiB".
Result<std::uint64_t> parse_size(std::string_view text);

}  // namespace ringfence
