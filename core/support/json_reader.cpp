#include "core/support/json_reader.hpp"

#include <simdjson.h>

#include <bit>

#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

/// Both types are a document pointer and a tape index, so one is carried as the other's bits.
struct JsonBridge {
  static JsonValue wrap(simdjson::dom::element element) {
    return std::bit_cast<JsonValue>(element);
  }
  template <class T>
  static std::optional<T> get(JsonValue value) {
    T out{};
    if (value.document_ == nullptr) return std::nullopt;
    if (std::bit_cast<simdjson::dom::element>(value).get(out) != simdjson::SUCCESS) {
      return std::nullopt;
    }
    return out;
  }
};

namespace {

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

}  // namespace

bool JsonValue::is_null() const {
  return document_ == nullptr || std::bit_cast<simdjson::dom::element>(*this).is_null();
}
bool JsonValue::is_object() const {
  return JsonBridge::get<simdjson::dom::object>(*this).has_value();
}
bool JsonValue::is_array() const {
  return JsonBridge::get<simdjson::dom::array>(*this).has_value();
}
std::optional<bool> JsonValue::boolean() const { return JsonBridge::get<bool>(*this); }
std::optional<std::int64_t> JsonValue::integer() const {
  return JsonBridge::get<std::int64_t>(*this);
}
std::optional<double> JsonValue::number() const { return JsonBridge::get<double>(*this); }
std::optional<std::string_view> JsonValue::string() const {
  return JsonBridge::get<std::string_view>(*this);
}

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
  if (const auto array = JsonBridge::get<simdjson::dom::array>(*this)) {
    found.reserve(array->size());
    for (const simdjson::dom::element item : *array) found.push_back(JsonBridge::wrap(item));
  }
  return found;
}

std::vector<JsonValue::Member> JsonValue::members() const {
  std::vector<Member> found;
  if (const auto object = JsonBridge::get<simdjson::dom::object>(*this)) {
    found.reserve(object->size());
    for (const auto member : *object)
      found.emplace_back(member.key, JsonBridge::wrap(member.value));
  }
  return found;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  const auto object = JsonBridge::get<simdjson::dom::object>(*this);
  simdjson::dom::element element;
  if (!object || object->at_key(key).get(element) != simdjson::SUCCESS) return {};
  return JsonBridge::wrap(element);
}

std::string JsonValue::to_json() const {
  return is_null() ? "null" : simdjson::minify(std::bit_cast<simdjson::dom::element>(*this));
}

struct JsonReader::Parser {
  simdjson::dom::parser dom;
};

JsonReader::JsonReader() = default;
JsonReader::JsonReader(JsonReader&& other) noexcept = default;
JsonReader& JsonReader::operator=(JsonReader&& other) noexcept = default;
JsonReader::~JsonReader() = default;

Result<JsonValue> JsonReader::parse(std::string_view json) {
  if (json.empty()) return bad_input("invalid JSON: " + explain(simdjson::EMPTY));
  simdjson::error_code code = simdjson::SUCCESS;
  if (!parser_) {
    parser_ = std::make_unique<Parser>();
    code = parser_->dom.allocate(json.size(), kMaxJsonDepth + 1);
  }
  simdjson::dom::element root;
  if (code == simdjson::SUCCESS) code = parser_->dom.parse(json.data(), json.size()).get(root);
  if (code != simdjson::SUCCESS) return bad_input("invalid JSON: " + explain(code));
  return JsonBridge::wrap(root);
}

Result<JsonValue> JsonReader::parse_object(std::string_view json) {
  const JsonValue root = RF_TRY(parse(json));
  if (!root.is_object()) return bad_input("expected a JSON object, but found " + quote(json));
  return root;
}

}  // namespace ringfence
