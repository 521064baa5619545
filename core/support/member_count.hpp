// Lets a table that describes a struct insist, at compile time, that it has left no member out.
#pragma once

#include <cstddef>

namespace ringfence {

struct AnyMember {
  template <class T>
  operator T&&() const&&;
};

template <class Aggregate, class... Counted>
constexpr std::size_t member_count() {
  if constexpr (requires { Aggregate{Counted{}..., AnyMember{}}; }) {
    return member_count<Aggregate, Counted..., AnyMember>();
  } else {
    return sizeof...(Counted);
  }
}

}  // namespace ringfence
