#include "core/egress/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <vector>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr unsigned kMappedBits = 96;
constexpr std::size_t kMappedBytes = kMappedBits / 8;

AddressBlock known_block(std::string_view text) { return *AddressBlock::parse(text); }

bool bit_of(const IpAddress& address, unsigned index) {
  return (address.bytes.at(index / 8) >> (7 - index % 8) & 1U) != 0;
}

bool is_name_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '-' ||
         letter == '_';
}

}  // namespace

IpAddress IpAddress::from(std::span<const std::uint8_t> packed) {
  IpAddress address{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}};
  std::copy_backward(packed.begin(), packed.end(), address.bytes.end());
  return address;
}

IpAddress IpAddress::v4(std::uint32_t number) {
  const std::uint32_t ordered = htonl(number);
  return from({reinterpret_cast<const std::uint8_t*>(&ordered), sizeof ordered});
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const std::string whole(text);
  IpAddress address = v4(0);
  if (inet_pton(AF_INET, whole.c_str(), &address.bytes[kMappedBytes]) == 1 ||
      inet_pton(AF_INET6, whole.c_str(), address.bytes.data()) == 1)
    return address;
  return std::nullopt;
}

bool IpAddress::is_v4() const {
  return std::equal(bytes.begin(), bytes.begin() + kMappedBytes, v4(0).bytes.begin());
}

std::span<const std::uint8_t> IpAddress::packed() const {
  return std::span(bytes).subspan(is_v4() ? kMappedBytes : 0);
}

bool IpAddress::is_localhost() const {
  return *this == v4(INADDR_LOOPBACK) || *this == from(in6addr_loopback.s6_addr);
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(is_v4() ? AF_INET : AF_INET6, packed().data(), buffer.data(), buffer.size());
}

std::optional<AddressBlock> AddressBlock::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto address = IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return AddressBlock{*address};
  const auto given = to_number<std::uint8_t>(text.substr(slash + 1));
  if (!given) return std::nullopt;
  const unsigned bits = *given + (text.find(':') == std::string_view::npos ? kMappedBits : 0);
  if (bits > 128 || (address->is_v4() && bits < kMappedBits)) return std::nullopt;
  return AddressBlock{*address, bits};
}

bool AddressBlock::contains(const IpAddress& address) const {
  if (address.is_v4() != first.is_v4()) return false;
  for (unsigned index = 0; index < bits; ++index) {
    if (bit_of(address, index) != bit_of(first, index)) return false;
  }
  return true;
}

unsigned AddressBlock::own_bits() const { return first.is_v4() ? bits - kMappedBits : bits; }

std::optional<IpAddress> translated_address(const IpAddress& address) {
  static const AddressBlock kNat64 = known_block("64:ff9b::/96");
  static const AddressBlock kSixToFour = known_block("2002::/16");
  const std::span bytes(address.bytes);
  if (kNat64.contains(address)) return IpAddress::from(bytes.subspan(kMappedBytes));
  if (kSixToFour.contains(address)) return IpAddress::from(bytes.subspan(2, 4));
  return std::nullopt;
}

std::optional<AddressBlock> guarded_block_of(const IpAddress& address) {
  static const auto kGuarded = [] {
    std::vector<AddressBlock> blocks;
    // 168.63.129.16, the only public address here, is Azure's metadata service. Of IPv6, only
    // 2000::/3 is public, except for the Teredo tunnels in it (2001::/32).
    for (const std::string_view text :
         split("0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16 169.254.0.0/16 "
               "172.16.0.0/12 192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::/127 "
               "fc00::/7 fe80::/10 2001::/32 ::/3 4000::/2 8000::/1",
               ' '))
      blocks.push_back(known_block(text));
    return blocks;
  }();
  const IpAddress reached = translated_address(address).value_or(address);
  for (const AddressBlock& block : kGuarded) {
    if (block.contains(reached)) return block;
  }
  return std::nullopt;
}

std::optional<std::string> canonical_name(std::string_view text) {
  constexpr std::size_t kLongestName = 253;
  constexpr std::size_t kLongestLabel = 63;
  if (text.ends_with('.')) text.remove_suffix(1);
  std::string name = lower_case(text);
  const auto labels = split_all(name, '.');
  const auto is_sound = [](std::string_view label) {
    return !label.empty() && label.size() <= kLongestLabel &&
           std::ranges::all_of(label, is_name_letter);
  };
  if (name.size() > kLongestName || !std::ranges::all_of(labels, is_sound)) return std::nullopt;
  // Refuse a numeric last label: a resolver reads 2130706433 and 0x7f.1 as addresses.
  const std::string_view last = labels.back();
  const bool is_hex = last.starts_with("0x");
  if (last.find_first_not_of(is_hex ? "0123456789abcdef" : "0123456789", is_hex ? 2 : 0) ==
      std::string_view::npos)
    return std::nullopt;
  return name;
}

HostAndPort split_port(std::string_view text) {
  if (const std::size_t end = text.find(']');
      text.starts_with('[') && end != std::string_view::npos) {
    const std::string_view rest = text.substr(end + 1);
    if (rest.empty()) return {text.substr(1, end - 1)};
    if (rest.starts_with(':')) return {text.substr(1, end - 1), rest.substr(1)};
  }
  if (std::ranges::count(text, ':') != 1) return {text};
  return {text.substr(0, text.find(':')), text.substr(text.find(':') + 1)};
}

std::string with_port(std::string_view host, std::uint16_t port) {
  const std::string plain(host);
  return (host.find(':') == std::string_view::npos ? plain : '[' + plain + ']') + ':' +
         std::to_string(port);
}

}  // namespace ringfence
