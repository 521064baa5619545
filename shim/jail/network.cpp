#include "shim/jail/network.hpp"

#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <linux/ipv6.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/jail/proxy_sockets.hpp"

namespace ringfence {
namespace {

/// The same for IPv6, where glibc would not even take "::1". The address is from the block that is
/// reserved for discarding. A host without IPv6 refuses it, and then nothing is lost.
Fallible<> add_second_ipv6_address() {
  const Fd any(socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  in6_ifreq request{.ifr6_prefixlen = 128, .ifr6_ifindex = kLoopbackIndex};
  inet_pton(AF_INET6, "100::1", &request.ifr6_addr);
  if ((any && ioctl(any.get(), SIOCSIFADDR, &request) == 0) || !is_shortage(errno)) return Ok{};
  return os_error(Stage::network, "give the loopback an address");
}

Fallible<> raise_loopback() {
  const Fd any = RF_TRY(
      checked_fd(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), Stage::network, "open a socket"));
  ifreq request{};
  std::string_view("lo").copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  RF_CHECK(
      checked(ioctl(any.get(), SIOCSIFFLAGS, &request), Stage::network, "bring up the loopback"));
  // glibc resolves no name, not even localhost, for IPv4 while 127.0.0.1 is the only address.
  std::string_view("lo:1").copy(request.ifr_name, IFNAMSIZ - 1);
  const sockaddr_in second{AF_INET, 0, {htonl(INADDR_LOOPBACK + 1)}, {}};
  std::memcpy(&request.ifr_addr, &second, sizeof second);
  RF_CHECK(checked(ioctl(any.get(), SIOCSIFADDR, &request), Stage::network,
                   "give the loopback an address"));
  return add_second_ipv6_address();
}

}  // namespace

Fallible<NewNetwork> NewNetwork::begin(int root, int owner) {
  if (owner < 0) return NewNetwork({}, std::nullopt);
  Fd made = RF_TRY(open_at(root, ".", O_PATH));
  // A child creates it, since a process that has entered a user namespace cannot leave it again.
  ChildTask child = RF_TRY(ChildTask::start(CLONE_FILES, [&] {
    if (setns(owner, CLONE_NEWUSER) != 0 || unshare(CLONE_NEWNET) != 0) return errno;
    return hand_over_namespace(root, "net", made.get());
  }));
  return NewNetwork(std::move(made), std::move(child));
}

Fallible<> NewNetwork::enter() {
  constexpr std::string_view kWhat = "create a network namespace";
  if (!child_) return checked(unshare(CLONE_NEWNET), Stage::namespaces, kWhat);
  if (const int code = child_->finish(); code != 0)
    return os_error(Stage::namespaces, kWhat, {}, code);
  return checked(setns(made_.get(), CLONE_NEWNET), Stage::namespaces, "enter a network namespace");
}

Fallible<PrivateNetwork> PrivateNetwork::enter(int root, const SandboxSpec& spec,
                                               NewNetwork fresh) {
  RF_CHECK(fresh.enter());
  if (spec.loopback) RF_CHECK(raise_loopback());
  PrivateNetwork network;
  if (spec.is_proxied()) {
    network.router_ = RF_TRY(route_all_to_loopback());
    network.proxy_sockets_ = RF_TRY(make_proxy_sockets(spec.proxy_ports));
    network.own_sockets_ = 1 + network.proxy_sockets_.size();
  }
  network.sockets_ = RF_TRY(open_at(root, "proc/self/net/sockstat", O_RDONLY));
  network.traffic_ = RF_TRY(open_at(root, "proc/self/net/dev", O_RDONLY));
  auto labels = open_at(root, "proc/self/net/ip6_flowlabel", O_RDONLY);
  if (labels || labels.error().code != ENOENT) network.flow_labels_ = RF_TRY(std::move(labels));
  network.no_traffic_ = current_text(network.traffic_.get());
  return network;
}

Fallible<> hide_host_interfaces(View& view, GeneratedFiles& store, int root) {
  const std::string path = "/sys/class/net";
  const ViewEntry* cover = view.covering(path);
  if (cover == nullptr || !cover->shows_host() || cover->host_path_of(path) != path ||
      faccessat(root, from_root(path).c_str(), F_OK, 0) != 0)
    return Ok{};
  RF_CHECK(store.add("/interfaces/lo", {Node::Type::link, "../../devices/virtual/net/lo"}));
  view.entries.emplace(path, GeneratedFiles::entry_for("/interfaces", FileType::directory, path));
  return Ok{};
}

bool PrivateNetwork::has_unix_sockets(int root) {
  const auto listed = read_file(root, "proc/self/net/unix");
  return !listed || std::ranges::count(*listed, '\n') > 1;  // The first line is a heading.
}

bool PrivateNetwork::is_untouched() const {
  // An IPv6 flow label outlives its socket, and needs no packet. The first line is a heading.
  return current_text(sockets_.get())
             .starts_with("sockets: used " + std::to_string(own_sockets_) + '\n') &&
         !no_traffic_.empty() && current_text(traffic_.get()) == no_traffic_ &&
         (!flow_labels_ || std::ranges::count(current_text(flow_labels_.get()), '\n') == 1);
}

}  // namespace ringfence
