// bench/ measures the figures in docs/performance.md with Google Benchmark; `bench/run` builds and
// runs it. Most benchmarks run the built programs in a `Workspace`, and compare them with another
// tool or a bare spawn through a `Contest`. Each .cpp file covers a topic; start with
// throughput.cpp. The shared helpers here throw on failure, since a broken run must give no figure.
#pragma once

#include <benchmark/benchmark.h>
#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "core/os/os.hpp"
#include "ringfence/record.hpp"

namespace ringfence::rig {

/// This build's programs, or those in $RINGFENCE_BIN, to compare two builds.
inline const std::string kPrograms = environment_variable("RINGFENCE_BIN").value_or(RINGFENCE_BIN);
inline const std::string kRingfence = kPrograms + "/ringfence";
inline const std::string kBubblewrap =
    "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev --tmpfs /tmp";
inline constexpr const char* kLinuxSandbox = "/usr/share/bazel/linux-sandbox";
inline constexpr std::string_view kTrueJob = R"({"argv":["/bin/true"]})";

/// Returns the value of a `Result` or a `Fallible`, or throws its error.
auto must(auto result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(*result);
}

/// A new empty directory, which is the working directory until the destructor removes it.
class Workspace {
 public:
  explicit Workspace(const std::filesystem::path& in = std::filesystem::temp_directory_path());
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

 private:
  std::filesystem::path path_;
};

/// Lets root run ringfence as an ordinary user. Create it inside a `Workspace`.
struct OrdinaryUser {
  static std::optional<OrdinaryUser> if_root();

  static constexpr unsigned kId = 65534;
  /// The start of a shell line. It runs a copy, since the user may be unable to read the build.
  std::string ringfence;
};

void write_lines(const std::string& path, std::size_t count,
                 const std::function<std::string(std::size_t)>& line);
void write_true_jobs(const std::string& path, std::size_t count);
std::vector<Record> read_records(const std::string& path);

double seconds_for(const std::function<void()>& work);
/// Seconds that a shell line takes. It must exit with at most `worst_status`.
double time_line(const std::string& line, int worst_status = 0);

/// Times one command, split at spaces and run without a shell, after a short pause. If `exit_code`
/// is not 0, the command's stderr is discarded.
double milliseconds_for(const std::string& line, int exit_code = 0);

/// A command that runs in the background while we observe it. The shell execs it, so `pid_` is the
/// command's own.
class Background {
 public:
  explicit Background(const std::string& line);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  /// Sends SIGKILL, for a command that would take long to exit on SIGTERM.
  void kill_now() const;
  void send(std::string_view bytes) const;
  /// Waits until this many more lines have come on its stdout.
  void await_lines(std::size_t count) const;
  /// A number from /proc/PID/status, such as VmRSS in KiB.
  double status(std::string_view name) const;
  double cpu_seconds() const;
  double descriptors() const;

 private:
  pid_t pid_ = -1;
  Fd in_;
  Fd out_;
};

/// Compares ways of doing one thing. Each runs once per iteration, so drift affects all alike.
class Contest {
 public:
  void add(std::string name, std::function<double()> measure);
  void run(benchmark::State& state);
  double median_of(const std::string& name) const;
  /// The median of the ratios within each round.
  double ratio(const std::string& above, const std::string& below) const;

 private:
  std::vector<std::pair<std::string, std::function<double()>>> entries_;
  std::map<std::string, std::vector<double>> figures_;
};

}  // namespace ringfence::rig
