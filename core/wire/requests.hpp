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

/// The caller's lines of /etc/passwd and /etc/group. A line is empty if the host has no such entry.
struct Account {
  std::string passwd_line;
  std::string group_line;
  std::string home;
};

/// The first request to a launcher.
struct ChooseJail {
  Jail jail = Jail::none;
};

/// The second request to a launcher. The file that holds the `WriteHistory` is passed with it.
struct Configure {
  /// The user's home directory, which must never be offered to a job as a whole.
  const std::string& home() const { return user_home.empty() ? account.home : user_home; }

  Jail jail = Jail::none;
  bool strict = false;
  std::string cgroup;
  std::string user_home;
  std::vector<std::string> protect;
  bool watches_protected = false;
  std::optional<std::uint64_t> job_open_files;
  std::uint64_t spawning_thread = 0;
  Account account;
  bool jail_was_named = true;  ///< False if `auto` chose the jail.
  bool reuses_sandboxes = true;
  bool systemd_scope = false;
};

/// Asks a launcher for a new sandbox.
struct MakeSandbox {
  std::uint64_t sandbox = 0;
  SandboxSpec spec;
};

// The next four requests go to an init that runs a job. An idle init ignores them.
struct Stop {
  StopCause cause = StopCause::none;
  Duration grace{};
};

struct Suspend {
  bool suspended = false;
};

/// Tells init that the terminal has changed its size.
struct Resize {
  TerminalSize size;
};

/// Asks init to signal the job's main process.
struct SendSignal {
  int number = 0;
};

/// Stands for a request too long for a packet, which is in the last descriptor passed.
struct Indirect {};

using Request = std::variant<Configure, MakeSandbox, Launch, Stop, Suspend, Indirect, Resize,
                             SendSignal, ChooseJail>;

std::string encode_request(const Request& request);
std::optional<Request> decode_request(std::string_view bytes);

}  // namespace ringfence
