#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/os/files_stamp.hpp"
#include "shim/init/expected_output.hpp"
#include "shim/init/job_terminal.hpp"
#include "shim/init/relay.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/spawn/start_wait.hpp"

namespace ringfence {

/// A job's stdin, stdout and stderr.
class JobStreams {
 public:
  JobStreams() = default;
  JobStreams(const JobStreams&) = delete;
  JobStreams& operator=(const JobStreams&) = delete;
  ~JobStreams();

  /// `passed` holds the descriptors that came with the request.
  Fallible<> open(const Host& host, const Launch& launch, const View& view, std::vector<Fd> passed,
                  StartWait& wait);

  /// For `tty`: puts a terminal between the program and the streams.
  Fallible<> add_terminal(Fd master, const Launch& launch);
  std::optional<JobTerminal>& terminal() { return terminal_; }
  /// Closes init's copies of passed descriptors, so a pipe's reader sees the program close it.
  void close_passed();

  /// What the program gets as 0, 1 and 2.
  std::array<int, 3> for_program() const;
  /// The `Launch::descriptors`, as pairs of init's number and the program's.
  std::vector<std::pair<int, int>> further() const;
  std::vector<InheritedFile> files() const;
  bool has_callers_terminal() const;
  /// A pipe that the supervisor created for this job, or -1.
  int captured_pipe() const { return captured_pipe_; }
  std::array<std::optional<Relay>, 2>& relays() { return relays_; }
  /// Reports the byte counts of the streams that the supervisor does not read itself, and how
  /// stdout differed from the expected text.
  void measure(Report& report);
  /// Adds the files that the job names for stdout and stderr.
  void add_files_to(FilesSnapshot& snapshot) const;

 private:
  struct Slot {
    Fd fd;
    Fd relay_input;
    Route route = Route::null;
    mode_t mode = 0;
    bool is_named = false;
    bool is_on_terminal = false;
    bool needs_rule = false;
    std::optional<int> callers_flags;
  };

  Fallible<> adopt(Slot& slot, Fd fd, bool is_named);
  Fallible<> adopt_further(const std::vector<int>& numbers, std::vector<Fd>& passed);
  Fallible<> open_expected(const Host& host, const Launch& launch, const View& view,
                           std::vector<Fd>& passed);
  Fallible<> add_relay_if_needed(std::size_t stream, const Launch& launch);
  void start_relay(std::size_t stream, Fd source, const Launch& launch);
  void describe_stdout(Report& report);

  std::array<Slot, 3> slots_;
  std::vector<std::pair<Fd, int>> further_;
  std::vector<InheritedFile> further_rules_;
  std::optional<ExpectedOutput> expected_;
  std::string stdout_file_;
  std::array<std::optional<Relay>, 2> relays_;
  std::optional<JobTerminal> terminal_;  // Declared after `slots_`, whose descriptors it borrows.
  int captured_pipe_ = -1;
  bool share_a_file_ = false;
};

}  // namespace ringfence
