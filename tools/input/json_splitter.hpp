#pragma once

#include <deque>
#include <optional>
#include <string>

#include "tools/input/line_reader.hpp"

namespace ringfence {

/// One object's text, or the text that should have been one.
struct Document {
  std::string text;
  std::uint64_t line = 0;
  std::optional<std::string> problem;
  std::optional<std::uint64_t> offset;  ///< The file offset of `text`, if the file has it verbatim.
};

/// Finds the objects in JSON Lines, in an array, or in pretty-printed JSON. It looks only at quotes
/// and brackets, and a broken line does not affect the objects on other lines.
class JsonSplitter {
 public:
  void feed(const Line& line);
  /// Call at the end of the input.
  void finish();
  std::optional<Document> take();
  bool has_array() const { return has_array_; }

 private:
  bool continues_open_document(std::string_view line) const;
  /// Each returns what is wrong with the line, if anything.
  std::optional<std::string> scan(const Line& line);
  std::optional<std::string> scan_inside(std::string_view& rest);
  void give_up(std::string problem);

  std::deque<Document> ready_;
  Document open_;
  std::string brackets_;  // The unclosed brackets of `open_`.
  std::size_t open_indent_ = 0;
  bool has_array_ = false;
  std::optional<std::uint64_t> array_line_;
};

/// Whether the line is blank or a # comment.
bool is_insignificant(std::string_view line);

}  // namespace ringfence
