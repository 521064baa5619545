#include "shim/explain/endpoints.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include "core/support/text.hpp"

namespace ringfence {

namespace {

template <class Address>
Address address_in(std::string_view bytes) {
  Address address{};
  std::memcpy(&address, bytes.data(), std::min(bytes.size(), sizeof address));
  return address;
}

std::optional<Endpoint> internet_endpoint(int family, const void* address, std::uint16_t port) {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  // Programs connect to port 0 only to learn which source address would be used.
  if (port == 0 || inet_ntop(family, address, buffer.data(), buffer.size()) == nullptr)
    return std::nullopt;
  const std::string text = buffer.data();
  const bool is_own = text.starts_with("127.") || text.starts_with("::ffff:127.") ||
                      text == "0.0.0.0" || text == "::1" || text == "::";
  return Endpoint{is_own ? Endpoint::Kind::loopback : Endpoint::Kind::remote,
                  (family == AF_INET ? text : '[' + text + ']') + ':' + std::to_string(port), port};
}

}  // namespace

std::optional<Endpoint> parse_endpoint(std::string_view bytes) {
  if (bytes.size() <= sizeof(sa_family_t)) return std::nullopt;
  const auto family = address_in<sa_family_t>(bytes);
  if (family == AF_INET) {
    const auto address = address_in<sockaddr_in>(bytes);
    return internet_endpoint(family, &address.sin_addr, ntohs(address.sin_port));
  }
  if (family == AF_INET6) {
    const auto address = address_in<sockaddr_in6>(bytes);
    return internet_endpoint(family, &address.sin6_addr, ntohs(address.sin6_port));
  }
  if (family != AF_UNIX) return std::nullopt;
  std::string name(bytes.substr(sizeof family));
  if (name[0] != '\0') return Endpoint{Endpoint::Kind::path, name.substr(0, name.find('\0'))};
  std::ranges::replace(name, '\0', '@');  // As /proc/net/unix spells it.
  return Endpoint{Endpoint::Kind::abstract, name};
}

bool has_listener_on(std::string_view table, std::uint16_t port) {
  return std::ranges::any_of(split(table, '\n'), [&](std::string_view line) {
    const auto columns = split(line, ' ');
    if (columns.size() < 3 || !columns[2].ends_with(":0000")) return false;
    const std::string_view digits = columns[1].substr(columns[1].rfind(':') + 1);
    std::uint16_t local = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), local, 16);
    return local == port;
  });
}

}  // namespace ringfence
