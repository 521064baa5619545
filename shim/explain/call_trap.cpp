#include "shim/explain/call_trap.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/explain/watch_filter.hpp"

namespace ringfence {
namespace {

// These are spelt out because the build's kernel headers may be too old to have them. Since Linux
// 5.19, this flag keeps signals from interrupting a call that init has received.
constexpr unsigned long kWaitKillably = 1UL << 5U;
/// Since Linux 6.6, the job and init can wake each other on one CPU, which is several times faster.
constexpr unsigned long kSetListenerFlags = SECCOMP_IOW(4, __u64);
constexpr unsigned long kWakeOnThisCpu = 1;

std::optional<PathAccess> access_in(const CallingThread& caller, const seccomp_data& call,
                                    const PathCall& shape) {
  const std::span arguments(call.args);
  auto path = caller.path_at(arguments[shape.path_argument]);
  if (!path || path->empty()) return std::nullopt;
  std::uint64_t detail = arguments[shape.detail_argument];
  if (shape.detail == PathCall::Detail::open_how) {
    const std::string flags = caller.bytes_at(detail, sizeof detail);
    std::memcpy(&detail, flags.data(), flags.size());
  }
  PathAccess access = shape.access_with(detail);
  access.path = std::move(*path);
  if (!access.is_relative()) return access;
  auto directory = caller.directory_at(
      shape.directory_argument == PathCall::kFromDirectory
          ? AT_FDCWD
          : static_cast<int>(arguments[static_cast<std::size_t>(shape.directory_argument)]));
  if (!directory) return std::nullopt;
  access.directory = std::move(*directory);
  return access;
}

}  // namespace

Fallible<CallTrap> CallTrap::create(FilterProgram jail, std::span<const long> watched) {
  CallTrap trap;
  trap.watching_ = chain_filters(no_listener_filter(), watching_filter(jail, watched));
  trap.jail_ = std::move(jail);
  trap.handover_ = RF_TRY(make_socket_pair());
  return trap;
}

bool CallTrap::set() const {
  long listener = load_filter(watching_, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillably);
  if (listener < 0 && errno == EINVAL)
    listener = load_filter(watching_, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  return listener >= 0 &&
         send_packet(handover_.far.get(), "l", std::array{static_cast<int>(listener)});
}

void CallTrap::take_listener() {
  std::array<char, 1> buffer{};
  auto packet = receive_packet(handover_.near.get(), buffer, MSG_DONTWAIT);
  take_listener(packet && !packet->fds.empty() ? std::move(packet->fds[0]) : Fd());
}

void CallTrap::take_listener(Fd listener) {
  listener_ = std::move(listener);
  if (listener_) ioctl(listener_.get(), kSetListenerFlags, kWakeOnThisCpu);
}

std::optional<seccomp_notif> CallTrap::receive() {
  seccomp_notif notice{};
  if (ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return std::nullopt;
  // The kernel numbers notifications consecutively and delivers them in order, so a gap is a miss.
  missed_a_call_ |= last_id_ && notice.id != *last_id_ + 1;
  last_id_ = notice.id;
  return notice;
}

int CallTrap::refusal_of(const seccomp_data& call) const {
  const std::uint32_t verdict = verdict_of(jail_, call);
  if (verdict == SECCOMP_RET_ALLOW) return 0;
  const auto code = static_cast<int>(verdict & SECCOMP_RET_DATA);
  return code != 0 ? code : EPERM;
}

void CallTrap::answer_as_done(const seccomp_notif& notice, int error) const {
  seccomp_notif_resp response{notice.id, 0, -error, 0};
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void CallTrap::answer(const seccomp_notif& notice, int refusal) const {
  seccomp_notif_resp response{
      notice.id, 0, -refusal,
      refusal == 0 ? static_cast<unsigned>(SECCOMP_USER_NOTIF_FLAG_CONTINUE) : 0};
  ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

std::string CallingThread::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const iovec here{bytes.data(), size};
  // NOLINTNEXTLINE(*-reinterpret-cast,*-int-to-ptr): an address in another process
  const iovec there{reinterpret_cast<void*>(address), size};
  bytes.resize(
      static_cast<std::size_t>(std::max<ssize_t>(process_vm_readv(id, &here, 1, &there, 1, 0), 0)));
  return bytes;
}

std::optional<std::string> CallingThread::path_at(std::uint64_t address) const {
  // Read in aligned pieces, so that no read crosses into a page that may be unmapped.
  constexpr std::size_t kPiece = 1024;
  std::string path;
  while (path.size() < PATH_MAX) {
    const std::uint64_t next = address + path.size();
    const std::string piece = bytes_at(next, kPiece - next % kPiece);
    if (piece.empty()) break;
    const std::size_t end = piece.find('\0');
    path.append(piece, 0, end);
    if (end != std::string::npos) return path;
  }
  return std::nullopt;
}

std::optional<std::string> CallingThread::directory_at(int descriptor) const {
  auto path =
      read_link(proc, std::to_string(id) +
                          (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor)));
  return path && path->starts_with('/') ? std::optional(std::move(*path)) : std::nullopt;
}

std::vector<std::string> CallingThread::arguments() const {
  const auto line = read_file(proc, std::to_string(id) + "/cmdline");
  if (!line) return {};
  const auto words = split(*line, '\0');
  return {words.begin(), words.end()};
}

std::vector<PathAccess> CallingThread::accesses_in(const seccomp_data& call) const {
  std::vector<PathAccess> accesses;
  for (const PathCall& shape : path_calls()) {
    auto access = shape.number == call.nr ? access_in(*this, call, shape) : std::nullopt;
    if (access) accesses.push_back(std::move(*access));
  }
  return accesses;
}

}  // namespace ringfence
