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
  /// `packed` has 4 bytes for IPv4, or 16 for IPv6.
  static IpAddress from(std::span<const std::uint8_t> packed);
  static IpAddress v4(std::uint32_t number);

  bool is_v4() const;
  /// The address as 4 bytes for IPv4, or 16 for IPv6.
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
  unsigned bits = 128;  ///< The prefix length in the 16-byte form: 104 for an IPv4 /8.

  /// An address, or ADDRESS/BITS.
  static std::optional<AddressBlock> parse(std::string_view text);
  /// A block of one family holds no address of the other.
  bool contains(const IpAddress& address) const;
  /// The prefix length as the block's own family writes it: 8 for 10.0.0.0/8.
  unsigned own_bits() const;
};

/// The IPv4 address that a NAT64 or 6to4 address leads to.
std::optional<IpAddress> translated_address(const IpAddress& address);

/// The loopback, private, link-local or other special block that `address` is in or translates to.
std::optional<AddressBlock> guarded_block_of(const IpAddress& address);

/// A host name in lower case and without a trailing dot. Empty unless its labels are made of
/// letters, digits, `-` and `_`, and it could not be read as an address.
std::optional<std::string> canonical_name(std::string_view text);

struct HostAndPort {
  std::string_view host;  ///< Without brackets.
  std::optional<std::string_view> port;
};
/// Splits HOST, HOST:PORT, [IPV6]:PORT or a bare IPv6 address.
HostAndPort split_port(std::string_view text);
std::string with_port(std::string_view host, std::uint16_t port);

}  // namespace ringfence
