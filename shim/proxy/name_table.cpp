#include "shim/proxy/name_table.hpp"

#include <arpa/nameser.h>
#include <netinet/in.h>
#include <resolv.h>

#include <cstring>

namespace ringfence {
namespace {

/// 198.19.128.1. The block 198.18.0.0/15 is reserved for benchmarks, so no real server uses it.
constexpr std::uint32_t kFirstMadeUp = 0xC6138001;
constexpr std::size_t kMostNames = 30'000;

}  // namespace

std::optional<IpAddress> NameTable::address_for(const std::string& name) {
  if (name == "localhost" || is_local_name(name)) return IpAddress::v4(INADDR_LOOPBACK);
  if (const auto known = addresses_.find(name); known != addresses_.end()) return known->second;
  if (names_.size() >= kMostNames) return std::nullopt;
  const IpAddress address = IpAddress::v4(kFirstMadeUp + static_cast<std::uint32_t>(names_.size()));
  names_.emplace(address, name);
  return addresses_[name] = address;
}

Destination NameTable::destination_at(const IpAddress& address, std::uint16_t port) const {
  const auto known = names_.find(address);
  return {known == names_.end() ? "" : known->second, address, port, address.is_localhost()};
}

std::optional<std::string> NameTable::answer(std::string_view query) {
  const auto* start = reinterpret_cast<const unsigned char*>(query.data());
  const auto* end = start + query.size();
  ns_msg message;  // NOLINT(*-member-init): filled by ns_initparse
  ns_rr question;  // NOLINT(*-member-init): filled by ns_parserr
  if (query.size() < NS_HFIXEDSZ ||
      ns_initparse(start, static_cast<int>(query.size()), &message) != 0 ||
      ns_msg_getflag(message, ns_f_qr) != 0 || ns_parserr(&message, ns_s_qd, 0, &question) != 0)
    return std::nullopt;
  const auto name_size = static_cast<std::size_t>(dn_skipname(start + NS_HFIXEDSZ, end));
  std::string reply(query.substr(0, NS_HFIXEDSZ + name_size + NS_QFIXEDSZ));

  const auto name = canonical_name(ns_rr_name(question));
  const bool exists = name && !name->ends_with(".in-addr.arpa") && !name->ends_with(".ip6.arpa");
  const bool wants_address = exists && ns_rr_type(question) == ns_t_a;
  const auto address = wants_address ? address_for(*name) : std::nullopt;
  HEADER header{};
  header.id = htons(ns_msg_id(message));
  header.qr = header.aa = header.rd = header.ra = 1;
  header.qdcount = htons(1);
  if (!exists) header.rcode = ns_r_nxdomain;
  if (wants_address && !address) header.rcode = ns_r_servfail;
  if (address) {
    header.ancount = htons(1);
    // The answer: a pointer to the question's name, type A, class IN, a TTL of an hour, length 4.
    reply += {'\xC0', NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0x0E, 0x10, 0, NS_INADDRSZ};
    reply.append(address->packed().begin(), address->packed().end());
  }
  std::memcpy(reply.data(), &header, sizeof header);
  return reply;
}

}  // namespace ringfence
