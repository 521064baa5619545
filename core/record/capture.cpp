#include "core/record/capture.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

#include "core/support/fault.hpp"

namespace ringfence {

// For longer copies glibc uses `rep movsb`, which some AMD CPUs run several times slower when the
// source and the destination are aligned differently.
constexpr std::size_t kCopyStep = 2048;

void Capture::BlockList::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (size % kSize == 0) blocks.emplace_back().reserve(size > 0 ? kSize : 0);
    const std::string_view part = bytes.substr(0, kSize - size % kSize);
    blocks.back() += part;
    size += part.size();
    bytes.remove_prefix(part.size());
  }
}

std::string_view Capture::append(std::string_view bytes) {
  const std::string_view allowed = bytes.substr(0, most_ - std::min(total_, most_));
  total_ += bytes.size();
  const std::string_view for_head = allowed.substr(0, head_limit_ - head_.size);
  try {
    head_.append(for_head);
    append_to_tail(allowed.substr(for_head.size()));
  } catch (const std::bad_alloc&) {
    keep_nothing();
  }
  return allowed;
}

void Capture::keep_nothing() {
  head_ = tail_ = {};
  std::string().swap(assembled_);
  head_limit_ = tail_limit_ = oldest_ = 0;
  ran_out_of_memory_ = true;
}

void Capture::append_to_tail(std::string_view bytes) {
  if (bytes.size() > tail_limit_) bytes.remove_prefix(bytes.size() - tail_limit_);
  const std::string_view fits = bytes.substr(0, tail_limit_ - tail_.size);
  tail_.append(fits);
  bytes.remove_prefix(fits.size());
  while (!bytes.empty()) {
    std::string& block = tail_.block_at(oldest_);
    const std::size_t at = oldest_ % BlockList::kSize;
    const std::size_t count = bytes.copy(&block[at], std::min(block.size() - at, kCopyStep));
    oldest_ = oldest_ + count == tail_.size ? 0 : oldest_ + count;
    bytes.remove_prefix(count);
  }
}

bool Capture::assemble(std::size_t& budget) {
  const std::size_t whole = head_.size + tail_.size;
  if (assembled_.empty() && head_.size > 0) assembled_.swap(head_.block_at(0));
  try {
    if (assembled_.capacity() < whole) assembled_.reserve(whole);
  } catch (const std::bad_alloc&) {
    keep_nothing();
    return true;
  }
  while (assembled_.size() < whole && budget > 0) {
    const std::size_t done = assembled_.size();
    const bool is_in_head = done < head_.size;
    const std::size_t position = is_in_head ? done : (oldest_ + done - head_.size) % tail_.size;
    std::string& block = (is_in_head ? head_ : tail_).block_at(position);
    const std::size_t at = position % BlockList::kSize;
    const std::size_t count = std::min({block.size() - at, whole - done, budget});
    assembled_.append(block, at, count);
    budget -= count;
    // The block in which the ring starts also holds its end, which is copied last.
    if (at + count == block.size() && (is_in_head || &block != &tail_.block_at(oldest_)))
      std::string().swap(block);
  }
  return assembled_.size() == whole;
}

Output Capture::finish() {
  std::size_t budget = SIZE_MAX;
  assemble(budget);
  const bool truncated = assembled_.size() < total_;
  return {std::move(assembled_), total_, truncated};
}

void mark_output_lost(Record& record) {
  if (record.outcome == Outcome::cancelled) return;
  record.outcome = Outcome::lost;
  record.limit.reset();
  record.error = static_cast<Error>(
      Fault{Stage::output, ENOMEM, "there was no memory to keep its output; lower output_keep"});
}

}  // namespace ringfence
