#pragma once

#include <optional>
#include <string>

#include "core/os/fd.hpp"

namespace ringfence {

/// A share of GNU make's job slots. The first job runs on the slot that make gave this process;
/// each further one needs a token.
class Jobserver {
 public:
  /// Call before opening any file: make may name descriptors that it did not pass on.
  static std::optional<Jobserver> from_environment();

  Jobserver(Jobserver&&) = default;
  Jobserver& operator=(Jobserver&&) = delete;
  ~Jobserver() { keep_for(0); }

  /// Never waits.
  bool try_to_cover(std::size_t jobs);
  /// Gives back the tokens that this many jobs do not need.
  void keep_for(std::size_t jobs);

  std::optional<std::size_t> slots;  ///< make's own -j, if it says.

 private:
  explicit Jobserver(Fd pipe) : pipe_(std::move(pipe)) {}

  Fd pipe_;
  std::string tokens_;
};

}  // namespace ringfence
