#include "core/record/output_comparison.hpp"

#include <algorithm>
#include <utility>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kBlanks = " \t\r\v\f";
/// How many bytes of a line a mismatch shows before the first difference, and from it on.
constexpr std::size_t kExcerptSide = 100;

/// Removes the text up to the next newline from `bytes`, and returns it.
std::string_view take_rest_of_line(std::string_view& bytes) {
  const std::string_view rest = bytes.substr(0, bytes.find('\n'));
  bytes.remove_prefix(rest.size());
  return rest;
}

}  // namespace

void OutputComparison::LineRest::add(std::string_view bytes) {
  is_blank = is_blank && bytes.find_first_not_of(kBlanks) == std::string_view::npos;
  is_cut = is_cut || bytes.size() > kExcerptSide - start.size();
  start += bytes.substr(0, kExcerptSide - start.size());
}

bool OutputComparison::has_expected() {
  if (expected_.empty() && !expected_has_ended_) expected_ = source_();
  expected_has_ended_ = expected_.empty();
  return !expected_has_ended_;
}

void OutputComparison::add(std::string_view printed) {
  if (first_bytes_) {
    const std::string_view wanted = printed.substr(0, kByteOrderMark.size() - first_bytes_->size());
    printed.remove_prefix(wanted.size());
    if ((*first_bytes_ += wanted).size() == kByteOrderMark.size()) begin();
  }
  compare(printed);
}

/// An editor may have put a byte-order mark before the expected text. The job need not print that.
void OutputComparison::begin() {
  const std::string printed = *std::exchange(first_bytes_, std::nullopt);
  if (has_expected() && expected_.starts_with(kByteOrderMark) && printed != kByteOrderMark)
    expected_.remove_prefix(kByteOrderMark.size());
  compare(printed);
}

void OutputComparison::compare(std::string_view printed) {
  while (!printed.empty() && !mismatch_) {
    if (has_diverged_) {
      printed_rest_.add(take_rest_of_line(printed));
      if (printed.empty()) return;
      printed.remove_prefix(1);
      end_line();
    } else if (!has_expected() || expected_[0] != printed[0]) {
      diverge();
    } else {
      const std::string_view equal(printed.begin(), std::ranges::mismatch(printed, expected_).in1);
      note_equal(equal);
      printed.remove_prefix(equal.size());
      expected_.remove_prefix(equal.size());
    }
  }
}

void OutputComparison::note_equal(std::string_view bytes) {
  if (const std::size_t last = bytes.rfind('\n'); last != std::string_view::npos) {
    line_ += static_cast<std::uint64_t>(std::ranges::count(bytes, '\n'));
    bytes.remove_prefix(last + 1);
    equal_part_.clear();
    equal_part_is_cut_ = false;
  }
  equal_part_ += bytes;
  if (equal_part_.size() <= kExcerptSide) return;
  equal_part_.erase(0, equal_part_.size() - kExcerptSide);
  equal_part_is_cut_ = true;
}

/// From here on, the two lines are equal only if nothing but white space is left of either.
void OutputComparison::diverge() {
  has_diverged_ = true;
  printed_rest_ = {};
  expected_rest_ = {.is_past_the_end = !has_expected()};
  while (has_expected() && expected_[0] != '\n') expected_rest_.add(take_rest_of_line(expected_));
  if (has_expected()) expected_.remove_prefix(1);
}

void OutputComparison::end_line() {
  if (!expected_rest_.is_blank || !printed_rest_.is_blank)
    mismatch_ = {line_, excerpt_with(expected_rest_), excerpt_with(printed_rest_)};
  has_diverged_ = false;
  note_equal("\n");
}

std::optional<std::string> OutputComparison::excerpt_with(const LineRest& rest) const {
  if (rest.is_past_the_end && equal_part_.empty()) return std::nullopt;
  std::string text = (equal_part_is_cut_ ? "..." : "") + equal_part_ + rest.start;
  if (rest.is_cut) return text + "...";
  text.erase(text.find_last_not_of(kBlanks) + 1);
  return text;
}

std::optional<Mismatch> OutputComparison::finish() {
  if (first_bytes_) begin();
  if (has_diverged_ && !mismatch_) end_line();
  while (!mismatch_ && has_expected()) {
    diverge();
    printed_rest_.is_past_the_end = true;
    end_line();
  }
  return std::move(mismatch_);
}

}  // namespace ringfence
