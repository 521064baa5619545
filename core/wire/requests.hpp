// What the supervisor says to the shim. It is packed binary, because arguments and paths are bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/job/launch.hpp"
#include "core/job/sandbox_spec.hpp"
#include "core/record/report.hpp"

namespace ringfence {

/// The caller, as lines of /etc/passwd and /etc/group. Each is empty if the host has no name for
/// it.
struct Account {
  std::string passwd_line;
  std::string group_line;
  std::string home;
};

/// To a launcher, first, with the file of the write history.
struct Configure {
  /// The directory that must never be offered whole.
  const std::string& home() const { return user_home.empty() ? account.home : user_home; }

  Jail jail = Jail::none;
  bool strict = false;
  std::string cgroup;
  std::string user_home;
  std::vector<std::string> protect;
  std::optional<std::uint64_t> job_open_files;
  std::uint64_t spawning_thread = 0;
  Account account;
  bool jail_was_named = true;  ///< Otherwise it is what `auto` came to.
};

/// To a launcher.
struct MakeSandbox {
  std::uint64_t sandbox = 0;
  SandboxSpec spec;
};

/// To a busy init. An idle one ignores it.
struct Stop {
  StopCause cause = StopCause::none;
  Duration grace{};
};

/// To a busy init. An idle one ignores it.
struct Suspend {
  bool suspended = false;
};

/// To a busy init: the terminal has changed its size. An idle one ignores it.
struct Resize {
  TerminalSize size;
};

/// To a busy init, for the main process. An idle one ignores it.
struct SendSignal {
  int number = 0;
};

/// The request itself is in the last descriptor passed.
struct Indirect {};

using Request =
    std::variant<Configure, MakeSandbox, Launch, Stop, Suspend, Indirect, Resize, SendSignal>;

std::string encode_request(const Request& request);
std::optional<Request> decode_request(std::string_view bytes);

}  // namespace ringfence
