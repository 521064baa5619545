#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

struct JsonDocument;

/// A value inside the last document of a `JsonReader`. It hides simdjson, whose header is slow to
/// compile. A missing value reads as null.
class JsonValue {
 public:
  using Member = std::pair<std::string_view, JsonValue>;

  bool is_null() const;
  bool is_object() const;
  bool is_array() const;
  std::optional<bool> boolean() const;
  std::optional<std::int64_t> integer() const;
  std::optional<double> number() const;
  std::optional<std::string_view> string() const;
  /// Empty unless this is an array of strings.
  std::optional<std::vector<std::string>> strings() const;
  std::vector<JsonValue> items() const;
  std::vector<Member> members() const;
  JsonValue operator[](std::string_view key) const;
  std::string to_json() const;

 private:
  friend struct JsonDocument;
  template <class T>
  std::optional<T> as() const;

  JsonDocument* document_ = nullptr;  // Null for a missing value.
  std::size_t index_ = 0;
};

/// The length of the JSON string that `text` starts with, quotes included, or 0 if it has no end.
std::size_t json_string_length(std::string_view text);
/// The same for the object that `text` starts with. It looks only at quotes and braces.
std::size_t json_object_length(std::string_view text);

inline constexpr std::size_t kMaxJsonDepth = 32;
/// The most JSON values in a job or a request. Each value costs memory, however short it is.
inline constexpr std::size_t kMostRequestValues = 300'000;

/// Parses one document at a time, and reuses its buffers.
class JsonReader {
 public:
  /// A document with more than `most_values` values is refused before it is parsed.
  explicit JsonReader(std::size_t most_values = SIZE_MAX);
  JsonReader(JsonReader&& other) noexcept;
  JsonReader& operator=(JsonReader&& other) noexcept;
  ~JsonReader();

  Result<JsonValue> parse(std::string_view json);
  /// As `parse`, but anything other than an object is an error.
  Result<JsonValue> parse_object(std::string_view json);

 private:
  std::unique_ptr<JsonDocument> document_;
  std::size_t most_values_;
};

}  // namespace ringfence
