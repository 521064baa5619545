#pragma once

#include <string>
#include <utility>
#include <variant>

namespace ringfence {

/// Why something failed.
struct Error {
  std::string stage;    ///< The step that failed, such as "input", "grant" or "exec".
  int code = 0;         ///< An errno value, or 0 where none applies.
  std::string message;  ///< The cause and, where there is one, the cure.
};

/// Holds either a value or an error.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, Error> state_;
};

struct Ok {};
using Status = Result<Ok>;

}  // namespace ringfence
