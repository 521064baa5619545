#include "shim/proxy/dialer.hpp"

#include <ifaddrs.h>
#include <netdb.h>

#include <algorithm>
#include <deque>
#include <functional>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/proxy/http_reader.hpp"
#include "shim/proxy/openssl.hpp"
#include "shim/proxy/socket_address.hpp"

namespace ringfence {
namespace {

constexpr auto kDialTimeout = std::chrono::seconds(30);
/// As in RFC 8305: after this long the next address is tried, beside those that have not answered.
constexpr auto kAttemptDelay = std::chrono::milliseconds(250);
constexpr std::size_t kMostAttemptsAtOnce = 8;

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

/// Connections that are under way to the addresses of one host.
class Attempts {
 public:
  bool empty() const { return pending_.empty(); }

  void begin(const SocketAddress& target) {
    const sockaddr_in6 raw = target.raw();
    Fd link(socket(raw.sin6_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
    if (!link || (connect(link.get(), reinterpret_cast<const sockaddr*>(&raw), sizeof raw) != 0 &&
                  errno != EINPROGRESS))
      return note_failure(target, errno);
    if (pending_.size() == kMostAttemptsAtOnce) pending_.pop_front();
    pending_.emplace_back(target, std::move(link));
  }

  /// Waits for one to succeed or fail, and returns its socket if it succeeded.
  Fd await(int cut_signal, Duration max_wait) {
    std::vector<pollfd> fds{{cut_signal, POLLIN, 0}};
    for (const auto& attempt : pending_) fds.push_back({attempt.second.get(), POLLOUT, 0});
    wait_for(fds, max_wait);
    const auto ready = std::find_if(fds.begin() + 1, fds.end(), std::mem_fn(&pollfd::revents));
    if (ready == fds.end()) return {};
    const auto ended = pending_.begin() + (ready - fds.begin() - 1);
    auto [target, link] = std::move(*ended);
    pending_.erase(ended);
    int code = 0;
    socklen_t size = sizeof code;
    getsockopt(link.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    if (code == 0) return std::move(link);
    note_failure(target, code);
    return {};
  }

  Fault give_up() {
    if (!empty()) note_failure(pending_.front().first, ETIMEDOUT);
    return first_failure_.value_or(Fault{Stage::proxy, ECANCELED, "the job has ended"});
  }

 private:
  void note_failure(const SocketAddress& target, int code) {
    if (first_failure_) return;
    first_failure_ = Fault{
        Stage::proxy, code,
        with_port(target.address.text(), target.port) + " was not reached: " + errno_text(code)};
  }

  std::deque<std::pair<SocketAddress, Fd>> pending_;
  std::optional<Fault> first_failure_;
};

Fallible<Fd> connect_to_any(const DialPlan& plan, const JobTraffic& traffic) {
  const std::vector<IpAddress> addresses = with_families_alternating(plan.addresses);
  const auto due = clock_now() + kDialTimeout;
  Attempts attempts;
  for (auto next = addresses.begin(); !traffic.is_cut() && clock_now() < due;) {
    if (next != addresses.end()) attempts.begin({*next++, plan.port});
    if (attempts.empty() && next == addresses.end()) break;
    if (attempts.empty()) continue;
    if (Fd link = attempts.await(traffic.cut_signal(),
                                 next == addresses.end() ? due - clock_now() : kAttemptDelay))
      return link;
  }
  return attempts.give_up();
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
  auto link = connect_to_any(plan, traffic);
  if (!link && plan.way != DialPlan::Way::direct) return within("the upstream proxy", link.error());
  if (plan.way == DialPlan::Way::tunnel)
    RF_CHECK(open_tunnel(link->get(), destination, *upstream, traffic));
  return link;
}

std::vector<IpAddress> with_families_alternating(std::vector<IpAddress> addresses) {
  for (auto place = addresses.begin(); addresses.end() - place > 2; ++place) {
    const auto other = std::find_if(place + 1, addresses.end(), [&](const IpAddress& each) {
      return each.is_v4() != place->is_v4();
    });
    if (other == addresses.end()) break;
    std::rotate(place + 1, other, other + 1);
  }
  return addresses;
}

}  // namespace ringfence
