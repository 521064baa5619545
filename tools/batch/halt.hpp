#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "ringfence/result.hpp"

namespace ringfence {

/// When a batch gives up, or has found what it was after.
struct Halt {
  enum class Counting : std::uint8_t { failures, successes, ends };

  /// Empty for "never".
  static Result<std::optional<Halt>> parse(std::string_view text);
  /// Turns a share into a count.
  Status settle(std::optional<std::uint64_t> total);
  bool is_met(std::uint64_t succeeded, std::uint64_t failed) const;
  std::string message() const;

  bool now = false;
  Counting counting = Counting::failures;
  std::uint64_t count = 1;
  std::optional<double> share;
};

}  // namespace ringfence
