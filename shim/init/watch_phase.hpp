// Where a running job stands, as init sees it: one table of phases by what happens.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ringfence {

enum class WatchPhase : std::uint8_t {
  running,    ///< The main process lives, and no stop has reached it.
  stopping,   ///< A stop has, and the whole tree has its grace.
  leftovers,  ///< The main process has ended by itself, and those that it left have their grace.
  killing,    ///< What is left is killed until nothing is.
  draining,   ///< No process is left, but their output may not all have been passed on.
};

enum class WatchEvent : std::uint8_t {
  main_ended,
  stopped,    ///< A stop has reached the main process.
  must_kill,  ///< The grace is over, a limit was passed, or the supervisor is gone.
  all_ended,
};

constexpr WatchPhase phase_after(WatchPhase phase, WatchEvent event) {
  using enum WatchPhase;
  // clang-format off
  constexpr std::array<std::array<WatchPhase, 4>, 5> kNext{{
      //               main_ended  stopped    must_kill  all_ended
      /* running   */ {leftovers,  stopping,  killing,   draining},
      /* stopping  */ {stopping,   stopping,  killing,   draining},
      /* leftovers */ {leftovers,  leftovers, killing,   draining},
      /* killing   */ {killing,    killing,   killing,   draining},
      /* draining  */ {draining,   draining,  draining,  draining},
  }};
  // clang-format on
  return kNext.at(static_cast<std::size_t>(phase)).at(static_cast<std::size_t>(event));
}

}  // namespace ringfence
