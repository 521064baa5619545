#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ringfence/record.hpp"

namespace ringfence {

/// Keeps the first and the last bytes of a stream, and counts them all.
class Capture {
 public:
  Capture(std::uint64_t keep, std::uint64_t most)
      : head_limit_(keep - keep / 2), tail_limit_(keep / 2), most_(most) {}

  /// Returns the part of `bytes` that lies within the stream's limit.
  std::string_view append(std::string_view bytes);
  bool overflowed() const { return total_ > most_; }
  std::uint64_t total() const { return total_; }
  /// Does up to `budget` bytes of the copying that `finish` needs, and subtracts them from it.
  /// Returns true if none is left. Call it only after the last `append`.
  bool assemble(std::size_t& budget);
  Output finish();
  /// If true, the capture has dropped what it kept, and only counts bytes.
  bool ran_out_of_memory() const { return ran_out_of_memory_; }

 private:
  /// Bytes in blocks of a bounded size, so that growing never copies many at once.
  struct BlockList {
    static constexpr std::size_t kSize = 1U << 20U;

    void append(std::string_view bytes);
    std::string& block_at(std::size_t position) { return blocks[position / kSize]; }

    std::vector<std::string> blocks;
    std::size_t size = 0;
  };

  void keep_nothing();
  void append_to_tail(std::string_view bytes);

  std::uint64_t head_limit_;
  std::uint64_t tail_limit_;
  std::uint64_t most_;
  std::uint64_t total_ = 0;
  bool ran_out_of_memory_ = false;
  BlockList head_;
  BlockList tail_;          // A ring buffer, once it is full.
  std::size_t oldest_ = 0;  // Where the ring starts.
  std::string assembled_;
};

/// Marks a record as `lost` because its output did not fit in memory, so it is not a success.
void mark_output_lost(Record& record);

}  // namespace ringfence
