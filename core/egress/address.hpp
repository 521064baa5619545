#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ringfence {

/// An IPv4 address is kept as its IPv4-mapped form, so that both spellings are one value.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<IpAddress> parse(std::string_view text);
  /// From 4 bytes or 16.
  static IpAddress from(std::span<const std::uint8_t> packed);
  static IpAddress v4(std::uint32_t number);

  bool is_v4() const;
  /// Its 4 bytes or 16.
  std::span<const std::uint8_t> packed() const;
  /// 127.0.0.1 or ::1.
  bool is_localhost() const;
  std::string text() const;
  bool operator==(const IpAddress&) const = default;
  // NOLINTNEXTLINE(modernize-use-nullptr): the 0 that the compiler compares with
  std::strong_ordering operator<=>(const IpAddress&) const = default;
};

struct AddressBlock {
  IpAddress first;
  unsigned bits = 128;  ///< Of the 16 bytes.

  /// An address, or ADDRESS/BITS.
  static std::optional<AddressBlock> parse(std::string_view text);
  /// A block of one family holds no address of the other.
  bool contains(const IpAddress& address) const;
  /// As its own family counts them.
  unsigned own_bits() const;
};

/// The IPv4 address that a NAT64 or 6to4 address leads to.
std::optional<IpAddress> translated_address(const IpAddress& address);

/// The loopback, private, link-local or otherwise special block that it lies in, or leads to.
std::optional<AddressBlock> guarded_block_of(const IpAddress& address);

/// In lower case and without a last dot. Empty unless it is made of letters, digits, `-` and `_`,
/// and could not be read as an address.
std::optional<std::string> canonical_name(std::string_view text);

struct HostAndPort {
  std::string_view host;  ///< Without brackets.
  std::optional<std::string_view> port;
};
/// HOST, HOST:PORT, [IPV6]:PORT or a bare IPv6 address.
HostAndPort split_port(std::string_view text);
std::string with_port(std::string_view host, std::uint16_t port);

}  // namespace ringfence
