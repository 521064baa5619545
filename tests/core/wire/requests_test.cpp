#include <gtest/gtest.h>

#include "core/wire/protocol.hpp"

namespace ringfence {
namespace {

TEST(Requests, ArriveExactlyOrNotAtAll) {
  Launch launch;
  launch.argv = {"a", "", "\xFF"};
  launch.memory = 7;
  const std::string bytes = encode_request(launch);
  EXPECT_EQ(std::get<Launch>(*decode_request(bytes)).argv, launch.argv);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(decode_request(bytes.substr(0, size)));
}

}  // namespace
}  // namespace ringfence
