#include "shim/jail/process_ids.hpp"

#include <numbers>
#include <numeric>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// The kernel skips those below this when it wraps round.
constexpr std::uint64_t kLowestId = 300;

}  // namespace

Fallible<ProcessIds> ProcessIds::open(int proc) {
  ProcessIds ids;
  auto last_id = open_at(proc, "sys/kernel/ns_last_pid", O_WRONLY);
  if (!last_id)
    return last_id.error().scope == Scope::host ? last_id.error()
                                                : Fallible<ProcessIds>(std::move(ids));
  ids.last_id_ = std::move(*last_id);
  const auto most = to_number<std::uint64_t>(trim(RF_TRY(read_file(proc, "sys/kernel/pid_max"))));
  ids.span_ = std::max(most.value_or(0), kLowestId + 2) - kLowestId - 1;
  // Steps of the golden ratio visit every id once, and keep any run of tickets far apart, which
  // leaves each job room for its children.
  ids.stride_ = static_cast<std::uint64_t>(static_cast<double>(ids.span_) / std::numbers::phi);
  while (std::gcd(ids.stride_, ids.span_) != 1) ++ids.stride_;
  return ids;
}

Fallible<> ProcessIds::choose_next(int new_pipe) const {
  if (!last_id_) return Ok{};
  // A new pipe's inode number comes from a counter that the whole machine shares.
  const auto ticket = identity_of(new_pipe >= 0 ? new_pipe : RF_TRY(make_pipe()).read.get());
  if (!ticket) return os_error(Stage::spawn, "choose a process id");
  const std::string id = std::to_string(kLowestId + ticket->inode % span_ * stride_ % span_);
  return checked(pwrite(last_id_.get(), id.data(), id.size(), 0), Stage::spawn,
                 "choose a process id");
}

}  // namespace ringfence
