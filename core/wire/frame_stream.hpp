#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/support/json_reader.hpp"
#include "core/wire/frames.hpp"

namespace ringfence {

/// Reassembles frames from bytes that may come split or joined.
class FrameStream {
 public:
  /// Appends the whole frames to `frames`. After an error the stream cannot be trusted again.
  /// The reader is the caller's, so that thousands of streams share one set of buffers.
  Fallible<> feed(std::string_view bytes, JsonReader& reader, std::vector<Frame>& frames);

 private:
  std::string partial_;
};

}  // namespace ringfence
