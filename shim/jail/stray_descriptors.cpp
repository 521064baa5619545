#include "shim/jail/stray_descriptors.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

/// Launches are in flight too, but only for a moment each.
constexpr int kLooks = 24;
constexpr int kMostCollections = 256;

/// Leaves a cycle of our own with a pipe's end in it. When that closes, the kernel has collected.
Fallible<> await_collection() {
  Pipe canary = RF_TRY(make_pipe());
  {
    const SocketPair cycle = RF_TRY(make_socket_pair());
    RF_CHECK(send_packet(cycle.near.get(), "x", std::array{cycle.far.get(), canary.write.get()}));
    canary.write.reset();
  }
  for (int tries = 0; tries < 500; ++tries) {
    // Closing any Unix socket asks for a collection. One that is under way may miss the request.
    RF_CHECK(make_socket_pair());
    if (wait_for(canary.read.get(), POLLIN, 10ms)) return Ok{};
  }
  return Fault{Stage::network, ETIMEDOUT, "the kernel does not collect descriptors in flight"};
}

}  // namespace

Fallible<StrayDescriptors> StrayDescriptors::watch(int root) {
  StrayDescriptors strays;
  auto statistics = open_at(root, "proc/self/net/sockstat", O_RDONLY);
  // Some containers hide it. Then only the count of descriptors in flight is left to go by.
  if (statistics || statistics.error().scope == Scope::host)
    strays.statistics_ = RF_TRY(std::move(statistics));
  strays.probe_ = RF_TRY(make_socket_pair());
  return strays;
}

std::uint64_t StrayDescriptors::count_sockets() const {
  constexpr std::string_view kLabel = "sockets: used ";
  const std::string text = current_text(statistics_.get());
  if (!text.starts_with(kLabel)) return 0;
  return to_number<std::uint64_t>(
             std::string_view(text).substr(kLabel.size(), text.find('\n') - kLabel.size()))
      .value_or(0);
}

/// The kernel refuses to pass a descriptor while the user has more in flight than it may open.
bool StrayDescriptors::any_in_flight() const {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &none) != 0) return true;
  bool passed = false;
  for (int look = 0; look < kLooks && !passed; ++look) {
    if (look > 0) sched_yield();
    passed = static_cast<bool>(send_packet(probe_.near.get(), "x", std::array{STDIN_FILENO}));
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  char byte = 0;
  return !passed || recv(probe_.far.get(), &byte, 1, MSG_DONTWAIT) != 1;
}

bool StrayDescriptors::release_if_any() const {
  // What was collected a moment ago is no longer in flight, but is open until the next tick.
  return (!any_in_flight() && count_sockets() <= sockets_at_start_) || release();
}

bool StrayDescriptors::release() const {
  // A socket that one collection closes may hold more, so it goes on while that frees any.
  std::uint64_t before = UINT64_MAX;
  for (int round = 0; round < kMostCollections; ++round) {
    if (!await_collection()) return false;
    const std::uint64_t now = count_sockets();
    if (round > 0 && (now >= before || !any_in_flight())) return true;
    before = now;
  }
  return false;
}

}  // namespace ringfence
