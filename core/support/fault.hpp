// core/support holds helpers that make no system call: errors, text, paths, JSON, shell syntax and
// symlink-safe path look-up (lookup.hpp). Every other part of the program may use them.
//
// This file has the errors of the supervisor's loop and the shim. A `Fault` is typed, so that no
// decision rests on a string. It becomes the public `Error` at the API, and never the other way
// round. Functions return a `Fallible`, which the macros in try.hpp unwrap.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "ringfence/result.hpp"

namespace ringfence {

/// The step that failed.
enum class Stage : std::uint8_t {
  input,
  submit,
  backend,
  shim,
  launcher,
  jail,
  namespaces,
  privileges,
  network,
  seccomp,
  landlock,
  mount,
  scratch,
  cgroup,
  grant,
  cwd,
  streams,
  strict,
  limits,
  spawn,
  exec,
  output,
  produce,
  report,
  file,
  thread,
  helper,
  spill,
  result,
  results,
  bench,
  slurm,
  doctor,
  proxy,
  preload,
};
inline constexpr Stage kLastStage = Stage::preload;

/// The stage's name in records, which must never change.
std::string_view stage_name(Stage stage);

/// Whose fault it is, and so what may cure it.
enum class Scope : std::uint8_t {
  job,      ///< The job would fail in any sandbox, so it ends with a record.
  sandbox,  ///< The job may succeed in another sandbox.
  host,     ///< The host is short of something that may come free when other jobs end.
};

std::string errno_text(int code);
/// Whether this errno says that the host has run out of something.
bool is_shortage(int code);

struct Fault {
  Fault() = default;
  /// The scope is `host` if the errno is a shortage, and `job` otherwise.
  Fault(Stage failed, int errno_code, std::string text);

  /// A copy that blames the sandbox instead of the job. A shortage keeps the scope `host`.
  Fault of_sandbox() const;

  operator Error() const { return {std::string(stage_name(stage)), code, message}; }
  template <class T>
  operator Result<T>() const {
    return static_cast<Error>(*this);
  }
  bool operator==(const Fault&) const = default;

  Stage stage{};
  Scope scope{};
  int code = 0;
  std::string message;
};

/// The same fault, with `context` before its message.
Fault within(std::string_view context, Fault fault);

inline bool failed_at(const Error& error, Stage stage) { return error.stage == stage_name(stage); }

/// Holds either a value or a fault.
template <class T = Ok>
class [[nodiscard]] Fallible {
 public:
  Fallible(T value) : state_(std::move(value)) {}
  Fallible(Fault fault) : state_(std::move(fault)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Fault& error() const { return std::get<1>(state_); }

  operator Result<T>() && {
    if (!*this) return error();
    return std::move(**this);
  }

 private:
  std::variant<T, Fault> state_;
};

}  // namespace ringfence
