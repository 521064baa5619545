#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/support/text.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

struct UserIds {
  std::uint32_t user = 0;
  std::uint32_t group = 0;

  /// Parses UID:GID, or a single number that is then both the UID and the GID.
  static std::optional<UserIds> parse(std::string_view text) {
    const std::size_t colon = text.find(':');
    const auto user = to_number<std::uint32_t>(text.substr(0, colon));
    const auto group =
        colon == std::string_view::npos ? user : to_number<std::uint32_t>(text.substr(colon + 1));
    // The kernel takes the id -1 to mean "none".
    if (!user || !group || *user == UINT32_MAX || *group == UINT32_MAX) return std::nullopt;
    return UserIds{*user, *group};
  }
  bool operator==(const UserIds&) const = default;
};

/// What a cgroup can limit.
enum class Controller : std::uint8_t { memory, pids, cpu_time };

/// What is fixed when a sandbox is made. A job runs only in a sandbox whose spec equals its own.
struct SandboxSpec {
  bool host_network = false;
  std::set<Controller> controllers;
  bool loopback = true;         ///< Whether the private network's loopback is up.
  std::optional<UserIds> user;  ///< The ids that jobs see in place of the caller's.

  bool is_watched = false;  ///< Jobs have `explain`, so each gets its own seccomp filter.
  std::set<std::uint16_t> proxy_ports;  ///< The ports in `allow`, on which the proxy listens.
  /// Equal for jobs that are likely to share a template. Empty for jobs without `preload`.
  std::string template_name;
  bool joins_cgroup = false;  ///< Jobs have `join_cgroup`, and so no cgroup of their own.

  bool is_proxied() const { return !proxy_ports.empty(); }
  static SandboxSpec of(const Job& job);
  bool operator==(const SandboxSpec&) const = default;
};

}  // namespace ringfence

template <>
struct std::hash<ringfence::SandboxSpec> {
  std::size_t operator()(const ringfence::SandboxSpec& spec) const noexcept;
};
