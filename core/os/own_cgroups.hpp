// The cgroups that this process is in, and the limits that they put on it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

struct OwnCgroup {
  std::string point;      ///< Where its hierarchy is mounted.
  std::string directory;  ///< At `point`, or beneath it.
  bool is_v2 = false;
  std::string options;  ///< The mount options. For v1, they name the controllers.

  bool has_v1(std::string_view controller) const;
};

/// A process's cgroup in each mounted hierarchy. `root` is a descriptor of the host's root.
std::vector<OwnCgroup> own_cgroups(int root, const std::string& process = "self");

/// Whether someone has limited the cgroup `directory`, or one between it and its ancestor `kept`. A
/// process that moved to another cgroup beneath `kept` would escape that limit.
bool is_limited_below(int root, std::string_view directory, std::string_view kept);

inline constexpr std::uint64_t kCpuPeriod = 100'000;

/// The lowest limit of each kind, over our cgroups and their ancestors.
struct CgroupLimits {
  static CgroupLimits of(int root, std::span<const OwnCgroup> cgroups);

  std::optional<std::uint64_t> memory;
  std::optional<std::uint64_t> pids;
  std::optional<std::uint64_t> cpu_quota;  ///< Microseconds of CPU time per `kCpuPeriod`.
  std::vector<std::string> files;          ///< The cgroup files that the limits were read from.
};

void tighten(std::optional<std::uint64_t>& limit, std::optional<std::uint64_t> other);

/// How many CPUs this process can keep busy, by its affinity and its quota.
std::size_t cpus_to_fill();

}  // namespace ringfence
