#include "core/record/capture.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

#include "core/support/fault.hpp"

namespace ringfence {

// For longer copies glibc uses `rep movsb`, which some AMD CPUs run several times slower when the
// source and the destination are aligned differently.
constexpr std::size_t kCopyStep = 2048;

std::string_view Capture::append(std::string_view bytes) {
  const std::string_view allowed = bytes.substr(0, most_ - std::min(total_, most_));
  total_ += bytes.size();
  const std::string_view for_head = allowed.substr(0, head_limit_ - head_.size());
  try {
    head_ += for_head;
    append_to_tail(allowed.substr(for_head.size()));
  } catch (const std::bad_alloc&) {
    keep_nothing();
  }
  return allowed;
}

void Capture::keep_nothing() {
  std::string().swap(head_);
  std::string().swap(tail_);
  head_limit_ = tail_limit_ = oldest_ = 0;
  ran_out_of_memory_ = true;
}

void Capture::append_to_tail(std::string_view bytes) {
  if (bytes.size() > tail_limit_) bytes.remove_prefix(bytes.size() - tail_limit_);
  const std::string_view fits = bytes.substr(0, tail_limit_ - tail_.size());
  tail_ += fits;
  bytes.remove_prefix(fits.size());
  while (!bytes.empty()) {
    const std::size_t count =
        bytes.copy(&tail_[oldest_], std::min(tail_.size() - oldest_, kCopyStep));
    oldest_ = oldest_ + count == tail_.size() ? 0 : oldest_ + count;
    bytes.remove_prefix(count);
  }
}

Output Capture::finish() {
  try {
    head_.append(tail_, oldest_).append(tail_, 0, oldest_);
  } catch (const std::bad_alloc&) {
    keep_nothing();
  }
  std::string kept = std::move(head_);
  const bool truncated = kept.size() < total_;
  return {std::move(kept), total_, truncated};
}

void mark_output_lost(Record& record) {
  if (record.outcome == Outcome::cancelled) return;
  record.outcome = Outcome::lost;
  record.limit.reset();
  record.error = static_cast<Error>(
      Fault{Stage::output, ENOMEM, "there was no memory to keep its output; lower output_keep"});
}

}  // namespace ringfence
