#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Copies a job's output to a file or to the caller, and counts it to enforce `output_max`. It
/// never blocks, since init must stay free to carry out a stop.
class Relay {
 public:
  /// `source` is non-blocking. `target` is borrowed.
  Relay(Fd source, int target, bool target_is_file, std::uint64_t most)
      : source_(std::move(source)), target_(target), target_is_file_(target_is_file), most_(most) {}

  /// Passes all the output to `observer` too. It is then a fault if the target's reader leaves.
  void show_to(std::function<void(std::string_view)> observer) { observer_ = std::move(observer); }
  /// What to poll for before calling `advance`. The descriptor is -1 once everything is copied.
  pollfd interest() const;
  void advance();
  /// The job's processes are gone, so what the pipe holds now is all there is.
  void expect_no_more();

  std::uint64_t total() const { return total_; }
  bool overflowed() const { return total_ > most_; }
  const std::optional<Fault>& error() const { return error_; }

 private:
  void fill();
  void flush();

  Fd source_;
  int target_;
  bool target_is_file_;
  std::uint64_t most_;
  std::uint64_t total_ = 0;
  std::optional<std::uint64_t> final_total_;
  bool reads_until_dry_ = false;
  std::function<void(std::string_view)> observer_;
  std::string pending_;
  std::optional<Fault> error_;
};

}  // namespace ringfence
