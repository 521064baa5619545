// Serialises values between two processes of one build on one machine. To make a struct packable,
// define `members(each, value)`, which calls `each` with the struct's members.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/support/member_count.hpp"

namespace ringfence {

template <class T, class Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

template <class Struct>
void all_of(auto& each, Struct& /*whole*/, auto&... listed) {
  static_assert(sizeof...(listed) == member_count<std::remove_const_t<Struct>>(),
                "each member must be listed, or it would not arrive");
  each(listed...);
}

template <class T>
concept Container = requires(T items, typename T::value_type item) {
  items.insert(items.end(), item);
};

template <class T, class Each>
concept HasMembers = requires(Each each, T value) {
  members(each, value);
};

struct Packer {
  std::string bytes;

  void operator()(const auto&... values) { (put(values), ...); }

  template <class T>
  void put(const T& value) {
    if constexpr (Container<T>) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (HasMembers<T, Packer>) {
      members(*this, value);
    } else {
      static_assert(std::has_unique_object_representations_v<T>, "it needs a `members` function");
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }
  template <class First, class Second>
  void put(const std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }
};

struct Unpacker {
  std::string_view bytes;
  bool intact = true;

  void operator()(auto&... values) { (get(values), ...); }

  std::string_view take(std::size_t count) {
    intact = intact && count <= bytes.size();
    const std::string_view taken = intact ? bytes.substr(0, count) : std::string_view();
    bytes.remove_prefix(taken.size());
    return taken;
  }
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }
  template <class T>
  void get(T& value) {
    if constexpr (Container<T>) {
      for (auto count = next<std::size_t>(); intact && count > 0; --count) add_item(value);
    } else if constexpr (HasMembers<T, Unpacker>) {
      members(*this, value);
    } else {
      const std::string_view taken = take(sizeof value);
      if (intact) std::memcpy(static_cast<void*>(&value), taken.data(), sizeof value);
    }
  }
  void get(bool& value) { value = next<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<std::size_t>()); }
  template <class T>
  void get(std::optional<T>& maybe) {
    if (next<bool>()) maybe = next<T>();
  }

 private:
  template <class T>
  void add_item(T& items) {
    if constexpr (requires { typename T::mapped_type; }) {
      get(items[next<typename T::key_type>()]);
    } else {
      items.insert(items.end(), next<typename T::value_type>());
    }
  }
};

std::string pack(const auto& value) {
  Packer packer;
  packer.put(value);
  return std::move(packer.bytes);
}

/// Empty unless the bytes hold exactly one `T`.
template <class T>
std::optional<T> unpack(std::string_view bytes) {
  Unpacker unpacker{bytes};
  std::optional<T> value(unpacker.next<T>());
  if (!unpacker.intact || !unpacker.bytes.empty()) value.reset();
  return value;
}

}  // namespace ringfence
