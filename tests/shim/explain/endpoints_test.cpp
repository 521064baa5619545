#include "shim/explain/endpoints.hpp"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <cstring>

namespace ringfence {
namespace {

template <class Address>
std::optional<Endpoint> endpoint_of(const Address& address) {
  std::string bytes(sizeof address, '\0');
  std::memcpy(bytes.data(), &address, sizeof address);
  return parse_endpoint(bytes);
}

TEST(Endpoints, OnlyALoopbackAddressCanBeTheJobsOwn) {
  const auto remote = endpoint_of(sockaddr_in{AF_INET, htons(443), {inet_addr("192.0.2.7")}, {}})
                          .value_or(Endpoint{Endpoint::Kind::path});
  EXPECT_EQ(std::pair(remote.kind, remote.name),
            std::pair(Endpoint::Kind::remote, std::string("192.0.2.7:443")));
  const auto own =
      endpoint_of(sockaddr_in6{AF_INET6, htons(80), 0, in6addr_loopback, 0}).value_or(Endpoint());
  EXPECT_EQ(std::pair(own.kind, own.name),
            std::pair(Endpoint::Kind::loopback, std::string("[::1]:80")));
  EXPECT_FALSE(endpoint_of(sockaddr_in{AF_INET, 0, {inet_addr("192.0.2.7")}, {}}));
  EXPECT_FALSE(parse_endpoint("\1"));
}

TEST(Endpoints, AConnectedSocketIsNoListener) {
  const std::string table =
      "sl local rem st\n 0: 0100007F:1B59 00000000:0000 0A\n 1: 0100007F:1B5A 0100007F:1B59 01\n";
  EXPECT_TRUE(has_listener_on(table, 7001));
  EXPECT_FALSE(has_listener_on(table, 7002));
}

}  // namespace
}  // namespace ringfence
