#include "shim/jail/network.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

Fallible<> raise_loopback() {
  const Fd any = RF_TRY(
      checked_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), Stage::network, "open a socket"));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  return checked(ioctl(any.get(), SIOCSIFFLAGS, &request), Stage::network, "bring up the loopback");
}

}  // namespace

Fallible<PrivateNetwork> PrivateNetwork::enter(int root, bool has_loopback) {
  RF_CHECK(checked(unshare(CLONE_NEWNET), Stage::namespaces, "create a network namespace"));
  if (has_loopback) RF_CHECK(raise_loopback());
  PrivateNetwork network;
  network.sockets_ = RF_TRY(open_at(root, "proc/self/net/sockstat", O_RDONLY));
  network.traffic_ = RF_TRY(open_at(root, "proc/self/net/dev", O_RDONLY));
  auto labels = open_at(root, "proc/self/net/ip6_flowlabel", O_RDONLY);
  if (labels || labels.error().code != ENOENT) network.flow_labels_ = RF_TRY(std::move(labels));
  network.no_traffic_ = current_text(network.traffic_.get());
  return network;
}

bool PrivateNetwork::has_unix_sockets(int root) {
  const auto listed = read_file(root, "proc/self/net/unix");
  return !listed || std::ranges::count(*listed, '\n') > 1;  // The first line is a heading.
}

bool PrivateNetwork::is_untouched() const {
  // An IPv6 flow label outlives its socket, and needs no packet. The first line is a heading.
  return current_text(sockets_.get()).starts_with("sockets: used 0\n") && !no_traffic_.empty() &&
         current_text(traffic_.get()) == no_traffic_ &&
         (!flow_labels_ || std::ranges::count(current_text(flow_labels_.get()), '\n') == 1);
}

}  // namespace ringfence
