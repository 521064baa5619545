#include "shim/jail/stray_descriptors.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

constexpr int kMostCollections = 256;
/// Listing more would take longer than a collection.
constexpr std::uint64_t kMostListed = 2048;
constexpr std::string_view kCanary = "ringfence-canary-";

/// Other inits would otherwise answer it with one of their own, and keep each other collecting.
void name_as_canary(int socket) {
  sockaddr_un address{AF_UNIX, {}};
  const auto identity = identity_of(socket);
  const std::string name = std::string(kCanary) + std::to_string(identity ? identity->inode : 0);
  std::ranges::copy(name, std::next(std::begin(address.sun_path)));
  // NOLINTNEXTLINE(*-reinterpret-cast): as the socket API wants it
  (void)bind(socket, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(sizeof address.sun_family + 1 + name.size()));
}

/// Leaves a cycle of our own with a pipe's end in it. When that closes, the kernel has collected.
Fallible<> await_collection() {
  Pipe canary = RF_TRY(make_pipe());
  {
    const SocketPair cycle = RF_TRY(make_socket_pair());
    name_as_canary(cycle.far.get());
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

Fallible<StrayDescriptors> StrayDescriptors::open(int root) {
  StrayDescriptors strays;
  for (const auto& [name, file] :
       {std::pair{"sockstat", &strays.statistics_}, {"unix", &strays.unix_sockets_}}) {
    auto opened = open_at(root, std::string("proc/self/net/") + name, O_RDONLY);
    // Some containers hide them. Then every job ends with a collection.
    if (opened || opened.error().scope == Scope::host) *file = RF_TRY(std::move(opened));
  }
  return strays;
}

Fallible<StrayDescriptors> StrayDescriptors::watch(int root) {
  StrayDescriptors strays = RF_TRY(open(root));
  strays.note_sockets();
  return strays;
}

bool StrayDescriptors::release_all(int root) {
  auto strays = open(root);
  return strays && strays->release(strays->list_sockets());
}

std::uint64_t StrayDescriptors::count_sockets() const {
  constexpr std::string_view kLabel = "sockets: used ";
  const std::string text = current_text(statistics_.get());
  if (!text.starts_with(kLabel)) return 0;
  return to_number<std::uint64_t>(
             std::string_view(text).substr(kLabel.size(), text.find('\n') - kLabel.size()))
      .value_or(0);
}

std::optional<StrayDescriptors::Inodes> StrayDescriptors::list_sockets() {
  // Not the time on the wall: one wait for a CPU would make long jobs count as brief.
  const Duration began = clock_now(CLOCK_THREAD_CPUTIME_ID);
  canaries_.clear();
  if (count_sockets() > kMostListed || lseek(unix_sockets_.get(), 0, SEEK_SET) != 0) {
    brief_ = 50ms;
    return std::nullopt;
  }
  const auto text = read_all(unix_sockets_.get());
  if (!text) return std::nullopt;
  constexpr std::size_t kInodeColumn = 6;
  Inodes inodes;
  for (const std::string_view line : split(*text, '\n')) {
    const auto columns = split(line, ' ');
    if (columns.size() <= kInodeColumn) continue;
    const auto inode = to_number<std::uint64_t>(columns[kInodeColumn]);
    if (inode)
      (columns.back().substr(1).starts_with(kCanary) ? canaries_ : inodes).push_back(*inode);
  }
  std::ranges::sort(inodes);
  constexpr int kWorthListing = 50;
  brief_ = std::min<Duration>(kWorthListing * (clock_now(CLOCK_THREAD_CPUTIME_ID) - began), 5ms);
  return inodes;
}

void StrayDescriptors::note_start() {
  started_ = clock_now();
  sockets_at_start_ = count_sockets();
}

/// A cycle needs a socket that the job made. The count of sockets is quick to get, but misses one
/// if another program closed one meanwhile. So it is trusted only where the list would cost much.
bool StrayDescriptors::release_if_any() {
  const bool was_brief = clock_now() - started_ < brief_;
  if (was_brief && statistics_ && count_sockets() == sockets_at_start_) return true;
  auto present = list_sockets();
  if (!present) return release(std::nullopt);
  Inodes suspects;
  std::ranges::set_difference(*present, known_, std::back_inserter(suspects));
  known_ = std::move(*present);
  return (suspects.empty() && outlast_canaries()) || release(std::move(suspects));
}

/// A job can give its own socket such a name. A true one is gone after the next collection.
bool StrayDescriptors::outlast_canaries() {
  constexpr int kMostLooks = 50;
  Inodes waiting = canaries_;
  for (int looks = 0; !waiting.empty(); ++looks) {
    if (looks == kMostLooks || !make_socket_pair()) return false;
    wait_for({}, 1ms);
    if (!list_sockets()) return false;
    std::erase_if(waiting, [&](auto inode) { return std::ranges::count(canaries_, inode) == 0; });
  }
  return true;
}

bool StrayDescriptors::release(std::optional<Inodes> suspects) {
  // A socket that one collection closes may hold more, so it goes on while that frees any.
  std::uint64_t before = 0;
  for (int round = 0; round < kMostCollections; ++round) {
    if (!await_collection()) return false;
    if (const auto present = suspects ? list_sockets() : std::nullopt) {
      std::erase_if(*suspects,
                    [&](auto inode) { return !std::ranges::binary_search(*present, inode); });
    }
    const std::uint64_t left = suspects ? suspects->size() : count_sockets();
    if (round > 0 && left >= before) return true;
    before = left;
  }
  return false;
}

}  // namespace ringfence
