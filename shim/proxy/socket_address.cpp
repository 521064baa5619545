#include "shim/proxy/socket_address.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "core/os/fd.hpp"

#include <sys/socket.h>

#include <cstring>

namespace ringfence {
namespace {

using ControlRoom = std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))>;

template <class T>
T copy_from(const void* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void set_control(msghdr& message, int level, int type, const auto& value) {
  cmsghdr* control = CMSG_FIRSTHDR(&message);
  control->cmsg_level = level;
  control->cmsg_type = type;
  control->cmsg_len = CMSG_LEN(sizeof value);
  std::memcpy(CMSG_DATA(control), &value, sizeof value);
  message.msg_controllen = CMSG_SPACE(sizeof value);
}

}  // namespace

SocketAddress SocketAddress::of(const sockaddr& raw) {
  if (raw.sa_family == AF_INET) {
    const auto v4 = copy_from<sockaddr_in>(&raw);
    return {IpAddress::v4(ntohl(v4.sin_addr.s_addr)), ntohs(v4.sin_port)};
  }
  const auto v6 = copy_from<sockaddr_in6>(&raw);
  return {IpAddress::from(v6.sin6_addr.s6_addr), ntohs(v6.sin6_port)};
}

SocketAddress SocketAddress::of(const sockaddr_in6& room) {
  sockaddr_storage storage{};
  std::memcpy(&storage, &room, sizeof room);
  return of(reinterpret_cast<const sockaddr&>(storage));
}

std::optional<SocketAddress> SocketAddress::own(int socket) {
  sockaddr_in6 room{};
  socklen_t size = sizeof room;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&room), &size) != 0) return std::nullopt;
  return of(room);
}

sockaddr_in6 SocketAddress::raw() const {
  if (!address.is_v4())
    return {AF_INET6, htons(port), 0, copy_from<in6_addr>(address.bytes.data())};
  const sockaddr_in v4{AF_INET, htons(port), copy_from<in_addr>(address.packed().data())};
  sockaddr_in6 room{};
  std::memcpy(&room, &v4, sizeof v4);
  return room;
}

bool is_listened_on(std::uint16_t port) {
  return std::ranges::any_of(std::array<std::uint8_t, 2>{AF_INET, AF_INET6}, [&](auto family) {
    struct {
      nlmsghdr header;
      inet_diag_req_v2 query;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
              {family, IPPROTO_TCP, 0, 0, 1U << TCP_LISTEN, {htons(port)}}};
    const Fd netlink(socket(AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG));
    nlmsghdr first{};
    return send(netlink.get(), &request, sizeof request, 0) > 0 &&
           recv(netlink.get(), &first, sizeof first, 0) > 0 &&
           first.nlmsg_type == SOCK_DIAG_BY_FAMILY;
  });
}

std::optional<Datagram> receive_datagram(int socket) {
  std::array<char, 1500> bytes;  // NOLINT(*-member-init): filled by recvmsg
  alignas(cmsghdr) ControlRoom room{};
  sockaddr_in6 from{};
  iovec vector{bytes.data(), bytes.size()};
  msghdr message{&from, sizeof from, &vector, 1, room.data(), room.size(), 0};
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT);
  const cmsghdr* control = size < 0 ? nullptr : CMSG_FIRSTHDR(&message);
  if (control == nullptr) return std::nullopt;
  const IpAddress to =
      control->cmsg_level == IPPROTO_IP
          ? IpAddress::v4(ntohl(copy_from<in_pktinfo>(CMSG_DATA(control)).ipi_addr.s_addr))
          : IpAddress::from(copy_from<in6_pktinfo>(CMSG_DATA(control)).ipi6_addr.s6_addr);
  return Datagram{SocketAddress::of(from), to, {bytes.data(), static_cast<std::size_t>(size)}};
}

void send_datagram(int socket, const IpAddress& from, const SocketAddress& to, std::string bytes) {
  alignas(cmsghdr) ControlRoom room{};
  sockaddr_in6 target = to.raw();
  iovec vector{bytes.data(), bytes.size()};
  msghdr message{&target, sizeof target, &vector, 1, room.data(), room.size(), 0};
  if (from.is_v4()) {
    set_control(message, IPPROTO_IP, IP_PKTINFO,
                in_pktinfo{0, copy_from<in_addr>(from.packed().data())});
  } else {
    set_control(message, IPPROTO_IPV6, IPV6_PKTINFO,
                in6_pktinfo{copy_from<in6_addr>(from.bytes.data())});
  }
  sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace ringfence
