// How `ringfence-client` and the server talk. The client sends one `run` request, with its command
// line and its descriptors, and the server does as `ringfence run` would. From then on each line
// is a word, and from the server also a space and a text. So the client needs no parser.
#pragma once

#include <string_view>

namespace ringfence {

/// A client may not give these, each of which takes a value.
inline constexpr std::string_view kServerWideOptions =
    "--resource --cgroup --shim --launchers --audit --upstream-proxy --upstream-proxy-file";

/// The further options with which `ringfence-linux-sandbox` asks for its job.
namespace action_flag {
inline constexpr std::string_view kAction = "--action";  ///< Its network, and timeout or 0.
inline constexpr std::string_view kMount =
    "--action-mount";  ///< ACCESS, FROM and TO, which may hold colons.
inline constexpr std::string_view kCgroup = "--action-cgroup";
/// After the user's own, so that a stray word among those cannot pass for the command.
inline constexpr std::string_view kEndOfOptions = "--action-end";
}  // namespace action_flag

/// The status with which Bazel's wrapper tells of a failure of its own.
inline constexpr int kActionFailure = 1;

namespace to_client {
inline constexpr std::string_view kSay = "say";            ///< A line for stderr.
inline constexpr std::string_view kPrint = "print";        ///< For stdout, in base64.
inline constexpr std::string_view kOpen = "open";          ///< The file for the record, in base64.
inline constexpr std::string_view kTerminal = "terminal";  ///< The job will take it over.
inline constexpr std::string_view kAsk = "ask";            ///< Answer once that is prepared.
inline constexpr std::string_view kStopped = "stopped";    ///< The job has stopped itself.
inline constexpr std::string_view kRecord = "record";
/// For an action: seconds and microseconds of user and system time, KiB of memory, and its
/// counters.
inline constexpr std::string_view kUsage = "usage";
inline constexpr std::string_view kExit = "exit";  ///< With this status.
}  // namespace to_client

namespace to_server {
inline constexpr std::string_view kReady = "ready";
inline constexpr std::string_view kCancel = "cancel";
inline constexpr std::string_view kKill = "kill";
inline constexpr std::string_view kFreeze = "freeze";
inline constexpr std::string_view kThaw = "thaw";
inline constexpr std::string_view kStalled = "stalled";  ///< Nobody reads the job's output.
inline constexpr std::string_view kFlowing = "flowing";
inline constexpr std::string_view kResized = "resized";
}  // namespace to_server

}  // namespace ringfence
