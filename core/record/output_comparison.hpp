#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "ringfence/record.hpp"

namespace ringfence {

/// Compares a stream with the expected text, apart from white space at line ends and at the end.
/// Both come in pieces, and neither is kept, so they can have any size.
class OutputComparison {
 public:
  /// Returns the next piece of the expected text, which stays valid until the next call. The first
  /// piece must hold the whole byte-order mark, if there is one. An empty piece is the end.
  using Source = std::function<std::string_view()>;

  explicit OutputComparison(Source source) : source_(std::move(source)) {}

  void add(std::string_view printed);
  /// Call once, at the end of the stream.
  std::optional<Mismatch> finish();

 private:
  /// What one side has in a line, from the first byte that differs.
  struct LineRest {
    void add(std::string_view bytes);

    std::string start;
    bool is_cut = false;
    bool is_blank = true;
    bool is_past_the_end = false;
  };

  bool has_expected();
  void begin();
  void compare(std::string_view printed);
  void note_equal(std::string_view bytes);
  void diverge();
  void end_line();
  std::optional<std::string> excerpt_with(const LineRest& rest) const;

  Source source_;
  std::string_view expected_;
  bool expected_has_ended_ = false;
  std::optional<std::string> first_bytes_ = std::string();  // Until `begin`.
  std::uint64_t line_ = 1;
  std::string equal_part_;  // The end of what both sides have in this line.
  bool equal_part_is_cut_ = false;
  bool has_diverged_ = false;
  LineRest expected_rest_;
  LineRest printed_rest_;
  std::optional<Mismatch> mismatch_;
};

}  // namespace ringfence
