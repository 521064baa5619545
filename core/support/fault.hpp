// Errors as the loop and the shim see them: typed, so that no decision rests on a string. A fault
// becomes the public `Error` where it leaves them, and never the other way round.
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
};
inline constexpr Stage kLastStage = Stage::proxy;

/// As records spell it, which must never change.
std::string_view stage_name(Stage stage);

/// Whose fault it is, and so what may cure it.
enum class Scope : std::uint8_t {
  job,      ///< It would fail anywhere, so it gets its record.
  sandbox,  ///< Another sandbox may do.
  host,     ///< Something is short, and may come free when other jobs end.
};

std::string errno_text(int code);
/// Whether this errno says that the host has run out of something.
bool is_shortage(int code);

struct Fault {
  Fault() = default;
  /// A shortage is the host's fault, and anything else the job's.
  Fault(Stage failed, int errno_code, std::string text);

  /// For a step that had nothing to do with the job. A shortage stays the host's.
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

/// A value, or the fault that took its place.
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
