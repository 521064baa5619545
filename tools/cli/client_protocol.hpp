// How `ringfence-client` and the server talk. The client sends one `run` request, with its command
// line and its descriptors, and the server does as `ringfence run` would. From then on each line
// is a word, and from the server also a space and a text. So the client needs no parser.
#pragma once

#include <string_view>

namespace ringfence {

namespace to_client {
inline constexpr std::string_view kSay = "say";            ///< A line for stderr.
inline constexpr std::string_view kPrint = "print";        ///< For stdout, in base64.
inline constexpr std::string_view kOpen = "open";          ///< The file for the record, in base64.
inline constexpr std::string_view kTerminal = "terminal";  ///< The job will take it over.
inline constexpr std::string_view kAsk = "ask";            ///< Answer once that is prepared.
inline constexpr std::string_view kStopped = "stopped";    ///< The job has stopped itself.
inline constexpr std::string_view kRecord = "record";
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
