#pragma once

#include <optional>
#include <string>

#include "core/os/fd.hpp"

namespace ringfence {

/// A client of GNU make's jobserver. The first job runs on the slot that make gave this process;
/// each further job needs a token from make's pipe.
class Jobserver {
 public:
  /// Call before opening any file: MAKEFLAGS may name descriptors that make did not pass on.
  static std::optional<Jobserver> from_environment();

  Jobserver(Jobserver&&) = default;
  Jobserver& operator=(Jobserver&&) = delete;
  ~Jobserver() { keep_for(0); }

  /// Takes tokens until `jobs` jobs may run. Returns false, without waiting, if there are too few.
  bool try_to_cover(std::size_t jobs);
  /// Gives back the tokens that this many jobs do not need.
  void keep_for(std::size_t jobs);

  std::optional<std::size_t> slots;  ///< The value of make's -j, if MAKEFLAGS gives it.

 private:
  explicit Jobserver(Fd pipe) : pipe_(std::move(pipe)) {}

  Fd pipe_;
  std::string tokens_;
};

}  // namespace ringfence
