// Frames are what the shim sends to the supervisor on fd 3. Each is a 32-bit length and a packed
// `Frame`. Requests, in requests.hpp, go the other way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/record/report.hpp"

namespace ringfence {

enum class FrameKind : std::uint8_t {
  // From the launcher. `number` says which sandbox.
  sandbox,  ///< The sandbox exists. Its socket and pidfd come with the frame.
  gone,     ///< The sandbox's init has been reaped, and any processes that it left killed.
  // From the launcher or from init.
  failed,  ///< The sender, or sandbox `number`, cannot work. `report.fault` says why.
  // From init.
  ready,    ///< Init waits for its first job. `report.unenforced` names what the jail lacks.
  started,  ///< The program has been running since `report.started`.
  stopped,  ///< The program has stopped itself, as an editor does on Ctrl-Z.
  report,   ///< The job is over.
};

struct Frame {
  FrameKind kind = FrameKind::report;
  std::uint64_t number = 0;
  Report report;
};

std::string encode_frame(const Frame& frame);

/// Reassembles frames from bytes that may come split or joined.
class FrameStream {
 public:
  /// Appends each complete frame to `frames`. After an error the stream cannot be trusted again.
  Fallible<> feed(std::string_view bytes, std::vector<Frame>& frames);

 private:
  std::string partial_;
};

/// A launcher's first packet, which gives its protocol version. It is text in a form that never
/// changes, so that a supervisor can name the version of any release's shim.
std::string encode_hello(int version);
std::optional<int> decode_hello(std::string_view packet);

}  // namespace ringfence
