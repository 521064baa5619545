#pragma once

#include <array>
#include <cstddef>

namespace ringfence {

/// What a hint is about. A supervisor gives one of each kind at most.
enum HintKind : std::size_t {
  kProgramHint,  ///< The job may not have run the program that the caller would.
  kOutputHint,   ///< What it wrote has vanished.
  kFailureHint,  ///< It failed, and names something that the sandbox withheld.
  kHintKinds,
};

using WantedHints = std::array<bool, kHintKinds>;

}  // namespace ringfence
