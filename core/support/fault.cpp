#include "core/support/fault.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace ringfence {
namespace {

// In the order of `Stage`.
constexpr std::array kStageNames = std::to_array<std::string_view>(
    {"input",      "submit",  "backend", "shim",     "launcher", "jail",    "namespace",
     "privileges", "network", "seccomp", "landlock", "mount",    "scratch", "cgroup",
     "grant",      "cwd",     "streams", "strict",   "limits",   "spawn",   "exec",
     "output",     "produce", "report",  "file",     "thread",   "helper",  "spill",
     "result",     "results", "bench",   "slurm",    "doctor",   "proxy",   "preload"});
static_assert(kStageNames.size() == static_cast<std::size_t>(kLastStage) + 1);

Scope scope_of(Stage stage, int code) {
  // A full disk gives ENOSPC, as a used-up namespace quota does, but waiting would not cure it.
  const bool is_disk = stage == Stage::streams || stage == Stage::grant ||
                       stage == Stage::scratch || stage == Stage::produce || stage == Stage::proxy;
  if (code == ENOSPC && is_disk) return Scope::job;
  // ENOMEM from exec means that the job's own limit is too small.
  if (code == ENOMEM && stage == Stage::exec) return Scope::job;
  return is_shortage(code) ? Scope::host : Scope::job;
}

}  // namespace

std::string_view stage_name(Stage stage) { return kStageNames.at(static_cast<std::size_t>(stage)); }

std::string errno_text(int code) {
  const char* text = strerrordesc_np(code);
  return text != nullptr ? text : "error " + std::to_string(code);
}

bool is_shortage(int code) {
  return code == EAGAIN || code == EMFILE || code == ENFILE || code == ENOMEM || code == ENOSPC ||
         code == ETOOMANYREFS || code == ENOBUFS;
}

Fault::Fault(Stage failed, int errno_code, std::string text)
    : stage(failed),
      scope(scope_of(failed, errno_code)),
      code(errno_code),
      message(std::move(text)) {}

Fault Fault::of_sandbox() const {
  Fault fault = *this;
  if (scope == Scope::job) fault.scope = Scope::sandbox;
  return fault;
}

Fault within(std::string_view context, Fault fault) {
  fault.message = std::string(context) + ": " + fault.message;
  return fault;
}

}  // namespace ringfence
