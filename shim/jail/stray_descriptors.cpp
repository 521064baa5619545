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
/// Listing more sockets than this would take longer than a garbage collection.
constexpr std::uint64_t kMostListed = 2048;
constexpr std::string_view kCanary = "ringfence-canary-";

/// Names our test socket so that other inits recognize it. Otherwise they would take it for a stray
/// and start a collection of their own, and the inits would keep triggering each other.
void name_as_canary(int socket) {
  sockaddr_un address{AF_UNIX, {}};
  const auto identity = identity_of(socket);
  const std::string name = std::string(kCanary) + std::to_string(identity ? identity->inode : 0);
  std::ranges::copy(name, std::next(std::begin(address.sun_path)));
  // NOLINTNEXTLINE(*-reinterpret-cast): as the socket API wants it
  (void)bind(socket, reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(sizeof address.sun_family + 1 + name.size()));
}

/// Waits for a garbage collection. It leaks a socket cycle (the canary) that holds a pipe's write
/// end. EOF on the pipe then shows that the kernel has collected the cycle.
Fallible<> await_collection() {
  Pipe canary = RF_TRY(make_pipe());
  {
    const SocketPair cycle = RF_TRY(make_socket_pair());
    name_as_canary(cycle.far.get());
    RF_CHECK(send_packet(cycle.near.get(), "x", std::array{cycle.far.get(), canary.write.get()}));
    canary.write.reset();
  }
  for (int tries = 0; tries < 500; ++tries) {
    // Closing any Unix socket triggers a collection. Repeat, since a running one may miss it.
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
    // Some containers hide these files. Then every job ends with a collection.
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
  // Use CPU time: in wall time, one preemption would make even long jobs count as brief.
  const Duration began = clock_now(CLOCK_THREAD_CPUTIME_ID);
  canaries_.clear();
  if (count_sockets() > kMostListed || lseek(unix_sockets_.get(), 0, SEEK_SET) != 0) {
    brief_job_time_ = 50ms;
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
  brief_job_time_ =
      std::min<Duration>(kWorthListing * (clock_now(CLOCK_THREAD_CPUTIME_ID) - began), 5ms);
  return inodes;
}

void StrayDescriptors::note_start() {
  started_ = clock_now();
  sockets_at_start_ = count_sockets();
}

/// A cycle needs a socket that the job made. Counting sockets is quick, but misses a new one if
/// another program closed one meanwhile. So the count is trusted only for brief jobs.
bool StrayDescriptors::release_if_any() {
  const bool was_brief = clock_now() - started_ < brief_job_time_;
  if (was_brief && statistics_ && count_sockets() == sockets_at_start_) return true;
  auto present = list_sockets();
  if (!present) return release(std::nullopt);
  Inodes suspects;
  std::ranges::set_difference(*present, known_, std::back_inserter(suspects));
  known_ = std::move(*present);
  return (suspects.empty() && outlast_canaries()) || release(std::move(suspects));
}

/// Waits for other inits' canaries to vanish, as real ones do at the next collection. False if one
/// stays, since a job can give its own socket a canary's name.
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
  // A collected socket may have held further cycles, so repeat until a round frees nothing.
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
