#include "shim/jail/proxy_sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <linux/filter.h>
#include <linux/rtnetlink.h>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/try.hpp"
#include "core/wire/proxy_messages.hpp"
#include "shim/jail/seccomp.hpp"

namespace ringfence {
namespace {

constexpr auto kMarkOffset = static_cast<std::uint32_t>(SKF_AD_OFF + SKF_AD_MARK);
constexpr auto kIpHeader = static_cast<std::uint32_t>(SKF_NET_OFF);
constexpr std::uint32_t kTcpPortOffset = 2;
constexpr std::uint32_t kTcpSequenceOffset = 4;
constexpr std::uint32_t kTcpFlagsOffset = 13;
constexpr std::uint32_t kLongestHeaders = 120;

Fallible<> add_local_route(int netlink, unsigned char family) {
  struct {
    nlmsghdr header{};
    rtmsg route{};
    rtattr device{RTA_LENGTH(sizeof(int)), RTA_OIF};
    int index = kLoopbackIndex;
    // Without a preferred source, a connection's source address would equal its destination.
    rtattr source{RTA_LENGTH(sizeof(in_addr)), RTA_PREFSRC};
    in_addr address{htonl(INADDR_LOOPBACK)};
  } request;
  request.header.nlmsg_len = sizeof request;
  if (family != AF_INET) request.header.nlmsg_len -= request.source.rta_len;
  request.header.nlmsg_type = RTM_NEWROUTE;
  request.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE;
  request.route = {family, 0, 0, 0, RT_TABLE_LOCAL, RTPROT_STATIC, RT_SCOPE_HOST, RTN_LOCAL, 0};
  struct {
    nlmsghdr header;
    nlmsgerr result;
  } answer{};
  const bool is_answered = send(netlink, &request, request.header.nlmsg_len, 0) >= 0 &&
                           recv(netlink, &answer, sizeof answer, 0) >= 0;
  if (is_answered && answer.result.error == 0) return Ok{};
  return os_error(Stage::network, "route the job's connections to the proxy", {},
                  is_answered ? -answer.result.error : errno);
}

Fallible<Fd> new_socket(int family, int type, int protocol = 0) {
  return checked_fd(socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol), Stage::network,
                    "open a socket for the proxy");
}

Fallible<> set_up(const Fd& socket, int level, int name, const auto& value) {
  return checked(set_socket_option(socket.get(), level, name, value), Stage::network,
                 "set up a socket for the proxy");
}

Fallible<> attach_filter(const Fd& socket, FilterProgram steps) {
  return set_up(socket, SOL_SOCKET, SO_ATTACH_FILTER,
                sock_fprog{static_cast<unsigned short>(steps.size()), steps.data()});
}

Fallible<> bind_to_all(const Fd& socket, int family, std::uint16_t port) {
  // For the wildcard address, a `sockaddr_in` is a prefix of a `sockaddr_in6`, so this serves both.
  const sockaddr_in6 all{static_cast<sa_family_t>(family), htons(port)};
  return checked(bind(socket.get(), reinterpret_cast<const sockaddr*>(&all), sizeof all),
                 Stage::network, "let the proxy listen on port", std::to_string(port));
}

/// Builds a socket filter. Each test either returns how many bytes to keep (0 drops) or goes on.
class PacketFilter {
 public:
  void load(std::uint16_t how, std::uint32_t from) { steps_.push_back({how, 0, 0, from}); }
  void keep_if(bool equal, std::uint32_t value, std::uint32_t bytes) {
    steps_.push_back({BPF_JMP | BPF_JEQ | BPF_K, !equal, equal, value});
    keep(bytes);
  }
  void keep(std::uint32_t bytes) { steps_.push_back({BPF_RET | BPF_K, 0, 0, bytes}); }
  void keep_if_within(std::uint32_t first, std::uint32_t last, std::uint32_t bytes) {
    steps_.push_back({BPF_JMP | BPF_JGE | BPF_K, 0, 2, first});
    steps_.push_back({BPF_JMP | BPF_JGT | BPF_K, 1, 0, last});
    keep(bytes);
  }
  /// Runs `other`, which must return, if the loaded value is this one.
  void branch_if(std::uint32_t value, const FilterProgram& other) {
    steps_.push_back(skip_step(value, 0, other.size()));
    steps_.insert(steps_.end(), other.begin(), other.end());
  }
  /// Goes on only if the source or destination address is the loopback's.
  void unless_loopback_keep(int family, bool of_source, std::uint32_t bytes) {
    if (family == AF_INET) {
      load(BPF_LD | BPF_B | BPF_ABS, kIpHeader + (of_source ? 12 : 16));
      return keep_if(false, IN_LOOPBACKNET, bytes);
    }
    for (const std::uint32_t word : {0U, 1U, 2U, 3U}) {
      load(BPF_LD | BPF_W | BPF_ABS, kIpHeader + (of_source ? 8 : 24) + 4 * word);
      keep_if(false, word == 3 ? 1 : 0, bytes);
    }
  }
  /// Goes on only for a first SYN without the proxy's mark. The TCP header is at register X.
  void unless_first_syn_keep(std::uint32_t bytes) {
    load(BPF_LD | BPF_B | BPF_IND, kTcpFlagsOffset);
    load(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK);
    keep_if(false, TH_SYN, bytes);
    load(BPF_LD | BPF_W | BPF_ABS, kMarkOffset);
    keep_if(true, kAdmittedMark, bytes);
  }
  FilterProgram take() { return std::move(steps_); }

 private:
  FilterProgram steps_;
};

FilterProgram listener_filter() {
  PacketFilter filter;
  filter.load(BPF_LDX | BPF_IMM, 0);
  filter.unless_first_syn_keep(UINT32_MAX);
  filter.keep(0);
  return filter.take();
}

/// Keeps the reset with which the kernel answers a SYN for a closed port of the loopback.
FilterProgram reset_filter(int family) {
  PacketFilter filter;
  filter.load(BPF_LD | BPF_W | BPF_IND, kTcpSequenceOffset);
  filter.keep_if(false, 0, 0);
  filter.load(BPF_LD | BPF_W | BPF_ABS, kMarkOffset);
  filter.keep_if(true, kAdmittedMark, 0);
  filter.unless_loopback_keep(family, true, 0);
  filter.keep(kLongestHeaders);
  return filter.take();
}

FilterProgram raw_socket_filter(int family, const std::set<std::uint16_t>& ports) {
  PacketFilter filter;
  filter.load(family == AF_INET ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_IMM, 0);
  filter.load(BPF_LD | BPF_B | BPF_IND, kTcpFlagsOffset);
  filter.branch_if(TH_RST | TH_ACK, reset_filter(family));
  filter.unless_first_syn_keep(0);
  filter.unless_loopback_keep(family, false, kLongestHeaders);
  filter.load(BPF_LD | BPF_H | BPF_IND, kTcpPortOffset);
  for (auto port = ports.begin(); port != ports.end();) {
    const std::uint32_t first = *port;
    std::uint32_t last = first;
    while (++port != ports.end() && *port == last + 1) ++last;
    filter.keep_if_within(first, last, kLongestHeaders);
  }
  filter.keep(0);
  return filter.take();
}

Fallible<Fd> make_raw_socket(int family, const std::set<std::uint16_t>& ports) {
  constexpr int kRoomForBursts = 1 << 20;
  Fd raw_socket = RF_TRY(new_socket(family, SOCK_RAW, IPPROTO_TCP));
  RF_CHECK(attach_filter(raw_socket, raw_socket_filter(family, ports)));
  RF_CHECK(set_up(raw_socket, SOL_SOCKET, SO_MARK, kAdmittedMark));
  RF_CHECK(set_up(raw_socket, SOL_SOCKET, SO_RCVBUF, kRoomForBursts));
  if (family == AF_INET) {
    RF_CHECK(set_up(raw_socket, IPPROTO_IP, IP_PKTINFO, 1));
  } else {
    RF_CHECK(set_up(raw_socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1));
    RF_CHECK(set_up(raw_socket, IPPROTO_IPV6, IPV6_FREEBIND, 1));
  }
  return raw_socket;
}

Fallible<Fd> make_listener(int family, std::uint16_t port) {
  Fd listener = RF_TRY(new_socket(family, SOCK_STREAM));
  if (family == AF_INET6) RF_CHECK(set_up(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0));
  RF_CHECK(attach_filter(listener, listener_filter()));
  // Accepted sockets inherit this, so if the proxy dies the job sees a reset and not a clean EOF.
  RF_CHECK(set_up(listener, SOL_SOCKET, SO_LINGER, linger{1, 0}));
  // A loopback has no congestion. If the host's default is BBR, its pacing would halve the speed.
  (void)set_socket_option(listener.get(), IPPROTO_TCP, TCP_CONGESTION, "reno");
  RF_CHECK(bind_to_all(listener, family, port));
  RF_CHECK(checked(listen(listener.get(), SOMAXCONN), Stage::network, "listen for the proxy"));
  return listener;
}

}  // namespace

Fallible<Fd> route_all_to_loopback() {
  Fd netlink = RF_TRY(new_socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE));
  RF_CHECK(add_local_route(netlink.get(), AF_INET));
  // This fails if the host has IPv6 turned off, and then the job goes without IPv6 too.
  if (auto added = add_local_route(netlink.get(), AF_INET6);
      !added && is_shortage(added.error().code))
    return added.error();
  return netlink;
}

Fallible<std::vector<Fd>> make_proxy_sockets(std::set<std::uint16_t> ports) {
  ports.insert(kDnsPort);
  std::vector<Fd> sockets;
  sockets.push_back(RF_TRY(new_socket(AF_INET, SOCK_DGRAM)));
  RF_CHECK(set_up(sockets.back(), IPPROTO_IP, IP_PKTINFO, 1));
  RF_CHECK(bind_to_all(sockets.back(), AF_INET, kDnsPort));
  sockets.push_back(RF_TRY(make_raw_socket(AF_INET, ports)));
  auto for_ipv6 = make_raw_socket(AF_INET6, ports);
  const bool has_ipv6 = for_ipv6 || for_ipv6.error().code != EAFNOSUPPORT;
  if (has_ipv6) sockets.push_back(RF_TRY(std::move(for_ipv6)));
  for (const std::uint16_t port : ports) {
    auto listener = make_listener(has_ipv6 ? AF_INET6 : AF_INET, port);
    // The limit is init's own, so waiting for other jobs cannot help.
    if (!listener && listener.error().code == EMFILE) {
      return Fault{Stage::network, EINVAL,
                   "each port in allow takes a descriptor, and there are too few; name fewer "
                   "ports, or raise ulimit -Hn"};
    }
    sockets.push_back(RF_TRY(std::move(listener)));
  }
  return sockets;
}

}  // namespace ringfence
