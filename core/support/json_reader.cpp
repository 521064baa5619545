#include "core/support/json_reader.hpp"

#include <simdjson.h>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

struct JsonDocument {
  simdjson::dom::parser parser;
  /// The elements that callers have asked for. A `JsonValue` holds an index into this list.
  std::vector<simdjson::dom::element> elements;

  JsonValue hand_out(simdjson::dom::element element) {
    JsonValue value;
    value.document_ = this;
    value.index_ = elements.size();
    elements.push_back(element);
    return value;
  }
};

template <class T>
std::optional<T> JsonValue::as() const {
  T out{};
  if (document_ == nullptr || document_->elements.at(index_).get(out) != simdjson::SUCCESS)
    return std::nullopt;
  return out;
}

namespace {

/// Calls `is_found` with each position outside the strings of `json`, until it returns true.
bool find_outside_strings(std::string_view json, auto is_found) {
  for (std::size_t at = 0; at < json.size();) {
    const std::size_t length = json[at] == '"' ? json_string_length(json.substr(at)) : 1;
    if (length == 0) return false;
    if (length == 1 && is_found(at)) return true;
    at += length;
  }
  return false;
}

/// Whether NaN or Infinity appears outside a string, as Python writes them by default.
bool has_bare_nan(std::string_view json) {
  return find_outside_strings(json, [&](std::size_t at) {
    return json.substr(at).starts_with("NaN") || json.substr(at).starts_with("Infinity");
  });
}

std::string explain(simdjson::error_code code) {
  switch (code) {
    case simdjson::DEPTH_ERROR:
      return "nested more than " + std::to_string(kMaxJsonDepth) + " deep";
    case simdjson::UTF8_ERROR:
      return "it is not UTF-8; save the file as UTF-8";
    case simdjson::UNCLOSED_STRING:
      return "a string has no closing quote";
    case simdjson::UNESCAPED_CHARS:
      return R"(a string holds a raw control character; write \n or \t)";
    case simdjson::STRING_ERROR:
      return R"(a string has a bad escape; write a backslash as \\)";
    case simdjson::NUMBER_ERROR:
      return R"(a number is malformed; a value with a unit needs quotes, as in "5s")";
    case simdjson::EMPTY:
      return "it is empty";
    default:
      return "look for a missing or extra comma, bracket or straight double quote";
  }
}

bool has_more_values_than(std::size_t most, std::string_view json) {
  std::size_t values = 0;
  return json.size() > most && find_outside_strings(json, [&](std::size_t at) {
           return (json[at] == ',' || json[at] == '[' || json[at] == '{') && ++values > most;
         });
}

}  // namespace

std::size_t json_string_length(std::string_view text) {
  for (std::size_t end = text.find('"', 1); end != std::string_view::npos;
       end = text.find('"', end + 1)) {
    const std::size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) return end + 1;
  }
  return 0;
}

std::size_t json_object_length(std::string_view text) {
  std::size_t depth = 0;
  std::size_t length = 0;
  const auto closes_it = [&](std::size_t at) {
    length = at + 1;
    if (text[at] == '{') ++depth;
    return text[at] == '}' && --depth == 0;
  };
  return text.starts_with('{') && find_outside_strings(text, closes_it) ? length : 0;
}

bool JsonValue::is_null() const {
  return document_ == nullptr || document_->elements.at(index_).is_null();
}
bool JsonValue::is_object() const { return as<simdjson::dom::object>().has_value(); }
bool JsonValue::is_array() const { return as<simdjson::dom::array>().has_value(); }
std::optional<bool> JsonValue::boolean() const { return as<bool>(); }
std::optional<std::int64_t> JsonValue::integer() const { return as<std::int64_t>(); }
std::optional<double> JsonValue::number() const { return as<double>(); }
std::optional<std::string_view> JsonValue::string() const { return as<std::string_view>(); }

std::optional<std::vector<std::string>> JsonValue::strings() const {
  if (!is_array()) return std::nullopt;
  std::vector<std::string> texts;
  for (const JsonValue item : items()) {
    const auto text = item.string();
    if (!text) return std::nullopt;
    texts.emplace_back(*text);
  }
  return texts;
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> found;
  if (const auto array = as<simdjson::dom::array>()) {
    found.reserve(array->size());
    for (const simdjson::dom::element item : *array) found.push_back(document_->hand_out(item));
  }
  return found;
}

std::vector<JsonValue::Member> JsonValue::members() const {
  std::vector<Member> found;
  if (const auto object = as<simdjson::dom::object>()) {
    found.reserve(object->size());
    for (const auto member : *object)
      found.emplace_back(member.key, document_->hand_out(member.value));
  }
  return found;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  const auto object = as<simdjson::dom::object>();
  simdjson::dom::element element;
  if (!object || object->at_key(key).get(element) != simdjson::SUCCESS) return {};
  return document_->hand_out(element);
}

std::string JsonValue::to_json() const {
  return is_null() ? "null" : simdjson::minify(document_->elements.at(index_));
}

JsonReader::JsonReader(std::size_t most_values) : most_values_(most_values) {}
JsonReader::JsonReader(JsonReader&& other) noexcept = default;
JsonReader& JsonReader::operator=(JsonReader&& other) noexcept = default;
JsonReader::~JsonReader() = default;

Result<JsonValue> JsonReader::parse(std::string_view json) {
  if (json.empty()) return bad_input("invalid JSON: " + explain(simdjson::EMPTY));
  if (has_more_values_than(most_values_, json)) {
    return bad_input("it has over the limit of " + std::to_string(most_values_) +
                     " JSON values; pass a long list in a file");
  }
  simdjson::error_code code = simdjson::SUCCESS;
  if (!document_) {
    document_ = std::make_unique<JsonDocument>();
    code = document_->parser.allocate(json.size(), kMaxJsonDepth + 1);
  }
  document_->elements.clear();
  simdjson::dom::element root;
  if (code == simdjson::SUCCESS) code = document_->parser.parse(json.data(), json.size()).get(root);
  // Running out of memory must not be reported as invalid JSON.
  if (code == simdjson::MEMALLOC) throw std::bad_alloc();
  if (code != simdjson::SUCCESS) {
    return bad_input(
        "invalid JSON: " +
        (has_bare_nan(json)
             ? "it has NaN or Infinity, which JSON does not allow; write null, or leave the key out"
             : explain(code)));
  }
  return document_->hand_out(root);
}

Result<JsonValue> JsonReader::parse_object(std::string_view json) {
  const JsonValue root = RF_TRY(parse(json));
  if (!root.is_object()) return bad_input("expected a JSON object, but found " + quote(json));
  return root;
}

}  // namespace ringfence
