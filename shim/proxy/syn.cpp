#include "shim/proxy/syn.hpp"

#include <netinet/tcp.h>

#include <cstring>

namespace ringfence {
namespace {

constexpr std::size_t kWord = 4;

/// Sends a TCP segment. It computes the checksum, which the kernel omits on a loopback.
void send_segment(int raw_socket, const IpAddress& from, const IpAddress& to, std::string segment) {
  std::uint32_t sum = IPPROTO_TCP + static_cast<std::uint32_t>(segment.size());
  const auto add = [&](const auto& bytes) {
    for (std::size_t at = 0; at < bytes.size(); ++at)
      sum += static_cast<std::uint32_t>(static_cast<std::uint8_t>(bytes[at]))
             << (at % 2 == 0 ? 8 : 0);
  };
  constexpr std::size_t kPlace = offsetof(tcphdr, th_sum);
  segment[kPlace] = segment[kPlace + 1] = 0;
  add(from.packed());
  add(to.packed());
  add(segment);
  while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16U);
  segment[kPlace] = static_cast<char>(~sum >> 8U);
  segment[kPlace + 1] = static_cast<char>(~sum);
  send_datagram(raw_socket, from, {to, 0}, std::move(segment));
}

}  // namespace

std::optional<Syn> Syn::in(const Datagram& packet) {
  std::string_view bytes = packet.bytes;
  // A raw socket delivers the IP header only for IPv4.
  if (packet.to.is_v4() && !bytes.empty())
    bytes.remove_prefix(
        std::min(kWord * (static_cast<std::uint8_t>(bytes[0]) & 15U), bytes.size()));
  tcphdr header{};
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  const std::size_t size = kWord * header.th_off;
  if (size < sizeof header || size > bytes.size()) return std::nullopt;
  return Syn{{packet.from.address, ntohs(header.th_sport)},
             {packet.to, ntohs(header.th_dport)},
             ntohl(header.th_seq),
             std::string(bytes.substr(0, size))};
}

bool Syn::is_reset() const {
  return (static_cast<unsigned char>(header.at(offsetof(tcphdr, th_flags))) & TH_RST) != 0;
}

void Syn::admit(int raw_socket) const {
  send_segment(raw_socket, from.address, to.address, header);
}

void Syn::refuse(int raw_socket) const {
  tcphdr reset{};
  reset.th_sport = htons(to.port);
  reset.th_dport = htons(from.port);
  reset.th_ack = htonl(sequence + 1);
  reset.th_off = sizeof reset / kWord;
  reset.th_flags = TH_RST | TH_ACK;
  send_segment(raw_socket, to.address, from.address,
               {reinterpret_cast<char*>(&reset), sizeof reset});
}

}  // namespace ringfence
