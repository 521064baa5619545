// What the supervisor and the shim say to each other.
//
// Requests go down as packed binary, because arguments and paths are bytes, not text. Frames come
// back as lines of JSON.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/support/fault.hpp"
#include "ringfence/record.hpp"

namespace ringfence {

/// Raise on any change to this file's messages.
inline constexpr int kProtocolVersion = 1;
inline constexpr std::string_view kSelfExecArgument = "__shim";
inline constexpr std::string_view kLauncherArgument = "--launcher";
/// The shim's socket to the supervisor, in the launcher and in each init.
inline constexpr int kChannelFd = 3;
/// A pidfd of the supervisor, in the launcher and in each init.
inline constexpr int kSupervisorFd = 4;
/// The largest packet on either socket. A longer request travels in a memfd.
inline constexpr std::size_t kMaxPacket = 32U << 10U;
inline constexpr std::size_t kMaxFrame = 1U << 20U;
inline constexpr std::uint64_t kDefaultScratchSize = 1U << 30U;
inline constexpr std::uint64_t kDefaultOutputMax = 1U << 30U;

/// Time on the monotonic clock.
using Instant = Duration;

/// What a cell must have from birth. A cell is one init with its namespaces; it runs one job at a
/// time, and only jobs of its kind.
struct CellKind {
  bool host_network = false;
  bool memory = false;
  bool pids = false;
  bool cpu_time = false;

  static constexpr std::size_t kCount = 16;
  std::size_t index() const {
    return (host_network ? 1U : 0U) | (memory ? 2U : 0U) | (pids ? 4U : 0U) | (cpu_time ? 8U : 0U);
  }
};

/// To a launcher, first, with the file of the write history.
struct Configure {
  Jail jail = Jail::none;
  bool strict = false;
  std::string cgroup;
  std::string user_home;
  std::vector<std::string> protect;
  std::optional<std::uint64_t> job_open_files;
};

/// To a launcher.
struct MakeCell {
  std::uint64_t cell = 0;
  CellKind kind;
};

/// Where one of a job's three streams leads. With neither, to /dev/null.
struct StreamRoute {
  bool passed = false;    ///< A descriptor comes with the request.
  bool captured = false;  ///< That descriptor is a pipe that the supervisor reads.
  std::string file;
};

/// To an idle init. All paths are absolute.
struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::string cwd;
  StreamRoute in, out, err;
  std::vector<std::string> read, write, mkdir, hide;
  bool read_cwd = false;
  bool network_denied = false;  ///< `net` was set to none, rather than left so.
  bool report_start = false;
  std::optional<Duration> cpu_time;
  std::optional<std::uint64_t> memory, pids, file_size, open_files, address_space;
  std::optional<std::uint64_t> tmp_size, output_max;
  std::optional<unsigned> cpu;
};

enum class StopCause : std::uint8_t { none, deadline, cancel, limit };

/// To a busy init. An idle one ignores it.
struct Stop {
  StopCause cause = StopCause::none;
  Duration grace{};
};

/// To a busy init. An idle one ignores it.
struct Suspend {
  bool suspended = false;
};

/// The request itself is in the last descriptor passed.
struct Indirect {};

using Request = std::variant<Configure, MakeCell, Launch, Stop, Suspend, Indirect>;

std::string encode_request(const Request& request);
std::optional<Request> decode_request(std::string_view bytes);

/// A mechanism that was applied, or a default that was not kept.
enum class Feature : std::uint8_t {
  user_namespace,
  mount_namespace,
  pid_namespace,
  ipc_namespace,
  uts_namespace,
  network_namespace,
  landlock,
  seccomp,
  no_capabilities,
  no_new_privs,
  cgroup_memory,
  cgroup_pids,
  cgroup_cpu_time,
  rlimits,
  filesystem,
  network,
  loopback,
  private_tmp,
  tmp_size,
  file_metadata,
  truncation,
  cross_folder_rename,
  signals,
  process_visibility,
  abstract_sockets,
  results_file,
};

struct Features {
  std::uint64_t bits = 0;

  void add(std::initializer_list<Feature> features) {
    for (const Feature feature : features) bits |= 1ULL << static_cast<unsigned>(feature);
  }
  std::vector<std::string> names() const;
};

/// Init's account of one job, sent once all the job's processes are gone.
struct Report {
  std::optional<Fault> fault;        ///< Why it did not start, or why its output is not whole.
  bool reusable = false;             ///< The cell is as new, and waits for another job.
  StopCause stop = StopCause::none;  ///< The stop that reached the main process while it ran.
  std::optional<Limit> limit;        ///< The first limit that was hit.
  std::optional<int> exit_code, signal;
  std::optional<Instant> started;
  std::optional<Duration> started_since_epoch, wall, user, sys;
  std::optional<std::uint64_t> max_rss, memory_peak, out_bytes, err_bytes;
  Features enforced, unenforced;
  std::vector<std::string> refusals;

  /// It did not start, and may on a later try.
  bool bounced() const { return !started && fault && fault->scope != Scope::job; }
};

enum class FrameKind : std::uint8_t {
  hello,    ///< Launcher: `number` is its protocol version.
  cell,     ///< Launcher: cell `number` exists; its socket and pidfd come along.
  failed,   ///< Launcher or init: it cannot work, or cell `number` cannot; see `report.fault`.
  gone,     ///< Launcher: the init of cell `number` is reaped, and all that it left is killed.
  ready,    ///< Init: it waits for its first job; `report.unenforced` names missing layers.
  started,  ///< Init: the program runs; see `report.started`.
  report,   ///< Init: the job is over.
};

struct Frame {
  FrameKind kind = FrameKind::hello;
  std::uint64_t number = 0;
  Report report;
};

inline constexpr std::array<std::string_view, 7> kFrameNames{"hello", "cell",    "failed", "gone",
                                                             "ready", "started", "report"};

/// One line, with its newline.
std::string encode_frame(const Frame& frame);

}  // namespace ringfence
