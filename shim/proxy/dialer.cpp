#include "shim/proxy/dialer.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/http_reader.hpp"
#include "shim/proxy/openssl.hpp"
#include "shim/proxy/socket_address.hpp"

namespace ringfence {
namespace {

constexpr auto kDialTimeout = std::chrono::seconds(30);
/// The timeout while more addresses remain, so that an unroutable address family costs little.
constexpr auto kTimeoutWithMoreToTry = std::chrono::seconds(3);

Fallible<std::vector<IpAddress>> resolve(const std::string& name) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(name.c_str(), nullptr, &wanted, &first); code != 0)
    return Fault{Stage::proxy, ENXIO, name + " does not resolve: " + gai_strerror(code)};
  const std::unique_ptr<addrinfo, FreeWith<freeaddrinfo>> list(first);
  std::vector<IpAddress> addresses;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    addresses.push_back(SocketAddress::of(*each->ai_addr).address);
  return addresses;
}

Fallible<std::vector<IpAddress>> own_addresses() {
  ifaddrs* first = nullptr;
  RF_CHECK(checked(getifaddrs(&first), Stage::proxy, "list this host's addresses"));
  const std::unique_ptr<ifaddrs, FreeWith<freeifaddrs>> list(first);
  std::vector<IpAddress> addresses;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const sockaddr* raw = each->ifa_addr;
    if (raw != nullptr && (raw->sa_family == AF_INET || raw->sa_family == AF_INET6))
      addresses.push_back(SocketAddress::of(*raw).address);
  }
  return addresses;
}

Fallible<std::vector<IpAddress>> addresses_of(const Destination& destination) {
  if (!destination.name.empty()) return resolve(destination.name);
  if (!destination.address.is_localhost()) return std::vector{destination.address};
  return std::vector{destination.address,
                     *IpAddress::parse(destination.address.is_v4() ? "::1" : "127.0.0.1")};
}

bool is_on_this_host(const Destination& destination) {
  return destination.name.empty() &&
         (destination.address.is_localhost() ||
          AddressBlock::parse("127.0.0.0/8")->contains(destination.address));
}

Fallible<Fd> connect_to(const SocketAddress& target, const JobTraffic& traffic, Duration max_wait) {
  const std::string name = with_port(target.address.text(), target.port);
  const sockaddr_in6 raw = target.raw();
  Fd link = RF_TRY(checked_fd(socket(raw.sin6_family, SOCK_STREAM | SOCK_NONBLOCK, 0), Stage::proxy,
                              "connect to", name));
  int code =
      connect(link.get(), reinterpret_cast<const sockaddr*>(&raw), sizeof raw) == 0 ? 0 : errno;
  if (code == EINPROGRESS) {
    socklen_t size = sizeof code;
    code = ETIMEDOUT;
    if (traffic.await(link.get(), POLLOUT, max_wait))
      getsockopt(link.get(), SOL_SOCKET, SO_ERROR, &code, &size);
  }
  if (code != 0) return Fault{Stage::proxy, code, name + " was not reached: " + errno_text(code)};
  return link;
}

Fallible<> open_tunnel(int link, const Destination& destination, const UpstreamProxy& upstream,
                       const JobTraffic& traffic) {
  const std::string authority = with_port(destination.host(), destination.port);
  RF_CHECK(write_all(link, "CONNECT " + authority + " HTTP/1.1\r\nHost: " + authority + "\r\n" +
                               upstream.authorization + "\r\n"));
  const auto due = clock_now() + kDialTimeout;
  std::string head;
  // Read byte by byte, since whatever follows the head comes from the server.
  for (char byte = 0; !head.ends_with("\r\n\r\n"); head += byte) {
    if (head.size() > kLongestHttpHead || !traffic.await(link, POLLIN, due - clock_now()) ||
        recv(link, &byte, 1, 0) != 1)
      return Fault{Stage::proxy, EPROTO, "the upstream proxy gave no answer"};
  }
  HttpReader answer = HttpReader::for_response(true);
  answer.take(head);
  if (answer.head().status / 100 == 2) return Ok{};
  return Fault{Stage::proxy, EACCES,
               "the upstream proxy answered " + std::to_string(answer.head().status)};
}

}  // namespace

std::variant<DialPlan, Ruling, Fault> plan_dial(const EgressPolicy& policy,
                                                const Destination& destination,
                                                const std::optional<UpstreamProxy>& upstream) {
  const auto found = addresses_of(destination);
  const auto own = own_addresses();
  if (!own) return own.error();
  DialPlan plan{{}, destination.port};
  std::optional<Ruling> refusal;
  for (const IpAddress& address : found ? *found : std::vector<IpAddress>()) {
    auto guarded = policy.guard(destination, address, *own);
    if (!guarded) plan.addresses.push_back(address);
    if (!refusal) refusal = std::move(guarded);
  }
  if (!upstream || is_on_this_host(destination)) {
    if (!found) return found.error();
    if (plan.addresses.empty()) return *refusal;
    return plan;
  }
  // The upstream proxy chooses among the addresses, and may know names that this host does not.
  if (refusal) return *refusal;
  auto of_upstream = resolve(upstream->host);
  if (!of_upstream) return within("the upstream proxy", of_upstream.error());
  // Few proxies allow CONNECT to port 80.
  return DialPlan{std::move(*of_upstream), upstream->port,
                  destination.port == 80 ? DialPlan::Way::plain_requests : DialPlan::Way::tunnel};
}

Fallible<Fd> dial(const DialPlan& plan, const Destination& destination,
                  const std::optional<UpstreamProxy>& upstream, const JobTraffic& traffic) {
  std::optional<Fault> first_failure;
  for (const IpAddress& address : plan.addresses) {
    if (traffic.is_cut()) break;
    const bool is_last = &address == &plan.addresses.back();
    auto link =
        connect_to({address, plan.port}, traffic, is_last ? kDialTimeout : kTimeoutWithMoreToTry);
    if (link && plan.way == DialPlan::Way::tunnel)
      RF_CHECK(open_tunnel(link->get(), destination, *upstream, traffic));
    if (link) return link;
    if (!first_failure) first_failure = link.error();
  }
  const Fault why = first_failure.value_or(Fault{Stage::proxy, ECANCELED, "the job has ended"});
  return plan.way == DialPlan::Way::direct ? why : within("the upstream proxy", why);
}

}  // namespace ringfence
