#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

/// Builds compact JSON that is valid whatever bytes it is given.
class JsonWriter {
 public:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& key(std::string_view name);
  /// Inserts a value that is JSON already.
  JsonWriter& raw(std::string_view json);

  /// Bytes that are not UTF-8 become U+FFFD.
  JsonWriter& value(std::string_view text);
  JsonWriter& value(double number);
  /// Writes seconds, to the microsecond.
  JsonWriter& value(std::chrono::nanoseconds duration);
  JsonWriter& value(std::nullopt_t /*none*/) { return raw("null"); }
  template <std::integral Number>
  JsonWriter& value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      return raw(number ? "true" : "false");
    } else {
      return raw(std::to_string(number));
    }
  }
  template <class T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : value(std::nullopt);
  }
  template <class T>
  JsonWriter& value(const std::vector<T>& items) {
    open('[');
    for (const T& item : items) value(item);
    return close(']');
  }
  template <class T>
  JsonWriter& value(const std::map<std::string, T>& members) {
    open('{');
    for (const auto& [name, item] : members) field(name, item);
    return close('}');
  }
  template <class T>
  JsonWriter& field(std::string_view name, const T& item) {
    return key(name).value(item);
  }
  /// Writes `name`, and `name_base64` as well if the bytes are not UTF-8.
  JsonWriter& bytes_field(std::string_view name, std::string_view bytes);
  JsonWriter& bytes_field(std::string_view name, const std::vector<std::string>& texts);

  /// Hands over what was written so far. Writing may go on.
  std::string take();

 private:
  void separate();

  std::string out_;
  bool after_value_ = false;
};

}  // namespace ringfence
