#include "tools/input/json_splitter.hpp"

#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kUnclosed =
    "invalid JSON: the object is not closed; is a } or ] missing?";

std::size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t"); }

}  // namespace

bool is_insignificant(std::string_view line) {
  line = trim(line);
  return line.empty() || line[0] == '#';
}

bool JsonSplitter::continues_open_document(std::string_view line) const {
  const std::string_view text = trim(line);
  const std::string_view so_far = trim(open_.text);
  const bool wants_value = so_far.ends_with(':') || so_far.ends_with('[') ||
                           (so_far.ends_with(',') && brackets_.ends_with('['));
  if (text[0] == '{') {
    // If the open object is one truncated line, a whole object that is indented no further starts
    // the next document.
    const bool looks_like_the_next = text.find_last_of('}') + 2 >= text.size() && text.size() > 2 &&
                                     indent_of(line) <= open_indent_ &&
                                     so_far.find('\n') == std::string_view::npos;
    // For compatibility, an object after "env": or "error": is the value, whatever the layout.
    return wants_value &&
           (!looks_like_the_next || so_far.ends_with("\"env\":") || so_far.ends_with("\"error\":"));
  }
  const bool is_word =
      text.starts_with("true") || text.starts_with("false") || text.starts_with("null");
  return indent_of(line) > 0 || (wants_value && (is_word || text[0] == '[' || text[0] == '-')) ||
         std::string_view("\"}],:0123456789").find(text[0]) != std::string_view::npos;
}

void JsonSplitter::give_up(std::string problem) {
  open_.problem = std::move(problem);
  ready_.push_back(std::exchange(open_, {}));
  brackets_.clear();
}

std::optional<std::string> JsonSplitter::scan_inside(std::string_view& rest) {
  std::size_t at = 0;
  do {
    const char letter = rest[at];
    const std::size_t length = letter == '"' ? json_string_length(rest.substr(at)) : 1;
    if (length == 0) return "invalid JSON: a string has no closing quote";
    if (letter == '{' || letter == '[') brackets_ += letter;
    if (letter == '}' || letter == ']') brackets_.pop_back();
    if (brackets_.size() > kMaxJsonDepth) {
      return "invalid JSON: nested more than " + std::to_string(kMaxJsonDepth) + " deep";
    }
    at += length;
  } while (!brackets_.empty() && at < rest.size());
  open_.text += rest.substr(0, at);
  rest.remove_prefix(at);
  if (brackets_.empty()) {
    ready_.push_back(std::exchange(open_, {}));
    return std::nullopt;
  }
  open_.text += '\n';
  open_.offset.reset();
  if (open_.text.size() > kMaxLineSize) return "the object is longer than the limit of 64 MiB";
  return std::nullopt;
}

std::optional<std::string> JsonSplitter::scan(const Line& line) {
  for (std::string_view rest = trim(line.text); !rest.empty(); rest = trim(rest)) {
    if (!brackets_.empty() || rest[0] == '{') {
      if (brackets_.empty()) {
        open_ = {{}, line.number, {}, line.offset};
        open_indent_ = indent_of(line.text);
      }
      if (open_.offset) *open_.offset += static_cast<std::uint64_t>(rest.data() - line.text.data());
      if (auto problem = scan_inside(rest)) return problem;
      continue;
    }
    const std::string_view after = trim(rest.substr(1));
    if (rest[0] == '[' && !array_line_ && (after.empty() || after[0] == '{' || after[0] == ']')) {
      array_line_ = line.number;
    } else if (rest[0] == ']' && array_line_) {
      array_line_.reset();
    } else if (rest[0] != ',') {
      return "invalid JSON: expected an object, but found " + quote(rest);
    }
    rest = after;
  }
  return std::nullopt;
}

void JsonSplitter::feed(const Line& line) {
  if (is_insignificant(line.text) && !line.too_long) return;
  if (!brackets_.empty() && (line.too_long || !continues_open_document(line.text))) {
    give_up(std::string(kUnclosed));
  }
  const std::size_t before = ready_.size();
  const auto array_before = array_line_;
  auto problem = line.too_long ? "the line is longer than the limit of 64 MiB" : scan(line);
  if (!problem) {
    has_array_ = has_array_ || array_line_ || (brackets_.empty() && line.text.starts_with('['));
    return;
  }
  // Drop the line's objects: one that a stray brace closed early has lost keys, and must not run.
  ready_.resize(before);
  array_line_ = array_before;
  open_ = {std::string(line.text), line.number, {}, {}};
  give_up(std::move(*problem));
}

void JsonSplitter::finish() {
  if (!brackets_.empty()) {
    give_up(std::string(kUnclosed));
  } else if (array_line_) {
    open_ = {"[", *array_line_, {}, {}};
    give_up("invalid JSON: the array is not closed; was the file cut short?");
  }
  array_line_.reset();
}

std::optional<Document> JsonSplitter::take() {
  if (ready_.empty()) return std::nullopt;
  Document document = std::move(ready_.front());
  ready_.pop_front();
  return document;
}

}  // namespace ringfence
