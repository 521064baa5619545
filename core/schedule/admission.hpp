#pragma once

#include <cstddef>
#include <optional>

#include "core/support/instant.hpp"

namespace ringfence {

/// How many sandboxes may exist. A shortage on the host lowers the number, and time raises it
/// again.
class Admission {
 public:
  explicit Admission(std::size_t most) : most_(most), allowed_(most) {}

  /// Zero while backing off.
  std::size_t allowed(Instant now);
  /// When `allowed` will next grow, if it can.
  std::optional<Instant> next_change() const;

  /// A start failed for want of something, while `running` jobs held their share of it. Returns
  /// false once waiting is hopeless: nothing of ours has been running for a long while.
  bool note_shortage(std::size_t running, Instant now);
  void note_success() { starved_since_.reset(); }

 private:
  std::size_t most_;
  std::size_t allowed_;
  Instant grows_at_{};
  std::optional<Instant> starved_since_;
};

}  // namespace ringfence
