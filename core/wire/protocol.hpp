// core/wire defines the messages between the supervisor, the shim and the proxy. The supervisor
// sends requests to the shim (requests.hpp), and the shim answers with frames (frames.hpp).
// proxy_messages.hpp has the proxy's messages. All are packed as binary by packing.hpp. This file
// has the protocol's version, and the constants that both ends of the shim's socket agree on.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/job/keys.hpp"
#include "core/record/fields.hpp"

namespace ringfence {

/// Raise on any change to the structs of requests.hpp, frames.hpp or proxy_messages.hpp.
inline constexpr int kMessageRevision = 16;

/// The revision, followed by a six-digit hash of the job keys and record fields that are sent.
inline constexpr int kProtocolVersion = [] {
  constexpr int kDigits = 1'000'000;
  int sum = 0;
  const auto add = [&](std::string_view name) {
    for (const char letter : name) sum = (sum * 131 + letter) % kDigits;
    sum = (sum * 131 + 1) % kDigits;
  };
  for_each_key([&](const auto& key) {
    if (!key.traits.supervisor_only) add(key.option.key);
  });
  for_each_measured_field([&](const auto& each) { add(each.name); });
  return kMessageRevision * kDigits + sum;
}();

inline constexpr std::string_view kSelfExecArgument = "__shim";
inline constexpr std::string_view kLauncherArgument = "--launcher";
/// The shim's socket to the supervisor, in the launcher and in each init.
inline constexpr int kChannelFd = 3;
/// A pidfd of the supervisor, in the launcher and in each init.
inline constexpr int kSupervisorFd = 4;
/// A launcher's fault with this code means that the launcher is stale and must be replaced.
inline constexpr int kLauncherOutdated = ESTALE;
/// The largest packet on either socket. A longer request travels in a memfd.
inline constexpr std::size_t kMaxPacket = 32U << 10U;
inline constexpr std::size_t kMaxFrame = 1U << 20U;

}  // namespace ringfence
