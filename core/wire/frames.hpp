// What the shim says to the supervisor. Each frame is a line of JSON, so that `hello` can be read
// whatever release sent it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/record/report.hpp"

namespace ringfence {

enum class FrameKind : std::uint8_t {
  hello,    ///< Launcher: `number` is its protocol version.
  sandbox,  ///< Launcher: sandbox `number` exists; its socket and pidfd come along.
  failed,   ///< Launcher or init: it cannot work, or sandbox `number` cannot; see `report.fault`.
  gone,     ///< Launcher: the init of sandbox `number` is reaped, and all that it left is killed.
  ready,    ///< Init: it waits for its first job; `report.unenforced` names missing layers.
  started,  ///< Init: the program runs; see `report.started`.
  report,   ///< Init: the job is over.
  stopped,  ///< Init: the program has stopped itself, as an editor does on Ctrl-Z.
};

struct Frame {
  FrameKind kind = FrameKind::hello;
  std::uint64_t number = 0;
  Report report;
};

inline constexpr std::array<std::string_view, 8> kFrameNames{
    "hello", "sandbox", "failed", "gone", "ready", "started", "report", "stopped"};

constexpr const auto& names_of(FrameKind /*any*/) { return kFrameNames; }

/// One line, with its newline.
std::string encode_frame(const Frame& frame);

}  // namespace ringfence
