#include "shim/limits/limits_view.hpp"

#include <algorithm>
#include <array>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr const char* kCgroupMounts = "/sys/fs/cgroup";
/// The directory in `GeneratedFiles` that is mounted over the real cgroup mounts.
constexpr const char* kCover = "/limits";

bool is_looked_at(const OwnCgroup& hierarchy) {
  if (hierarchy.is_v2) return hierarchy.point == kCgroupMounts;
  // Java ignores all v1 limits unless it finds the first four of these controllers.
  constexpr std::array kControllers{"memory", "cpu", "cpuacct", "cpuset", "pids"};
  return parent_path(hierarchy.point) == kCgroupMounts &&
         std::ranges::any_of(kControllers,
                             [&](const char* each) { return hierarchy.has_v1(each); });
}

std::map<std::string, std::string> files_for(const OwnCgroup& hierarchy,
                                             const CgroupLimits& limits) {
  const auto spelt = [](std::optional<std::uint64_t> limit, const char* none) {
    return limit ? std::to_string(*limit) : none;
  };
  const std::string period = std::to_string(kCpuPeriod);
  std::map<std::string, std::string> files;
  if (hierarchy.is_v2) {
    files = {{"cgroup.controllers", "cpu memory pids"},
             {"memory.max", spelt(limits.memory, "max")},
             {"memory.high", "max"},
             {"cpu.max", spelt(limits.cpu_quota, "max") + ' ' + period}};
  }
  if (hierarchy.is_v2 || hierarchy.has_v1("pids")) files["pids.max"] = spelt(limits.pids, "max");
  if (hierarchy.has_v1("memory")) {
    constexpr const char* kUnlimited = "9223372036854771712";
    files["memory.limit_in_bytes"] = spelt(limits.memory, kUnlimited);
    files["memory.soft_limit_in_bytes"] = kUnlimited;
  }
  if (hierarchy.has_v1("cpu")) {
    files["cpu.cfs_quota_us"] = spelt(limits.cpu_quota, "-1");
    files["cpu.cfs_period_us"] = period;
  }
  return files;
}

}  // namespace

Fallible<> LimitsView::mount_hierarchies() {
  std::vector<std::pair<std::string, Fd>> copies;
  {
    const InHostNamespace visit = RF_TRY(host_.visit());
    for (const OwnCgroup& hierarchy : cgroups_.own()) {
      if (is_looked_at(hierarchy))
        copies.emplace_back(hierarchy.point,
                            RF_TRY(clone_tree(host_.root.get(), from_root(hierarchy.point), {})));
    }
  }
  for (const auto& [point, copy] : copies) RF_CHECK(store_.attach(copy, point));
  RF_CHECK(store_.add(kCover));
  return store_.attach(RF_TRY(clone_mount(store_.directory(), from_root(kCover))), kCgroupMounts);
}

Fallible<> LimitsView::write_limits(const OwnCgroup& hierarchy, const std::string& directory,
                                    const CgroupLimits& limits) {
  const std::string place = normal_path(moved_path(directory, kCgroupMounts, kCover));
  RF_CHECK(store_.add(place));
  for (const auto& [name, text] : files_for(hierarchy, limits))
    RF_CHECK(store_.put(join_path(place, name), text + '\n'));
  if (!hierarchy.has_v1("cpu") || last_name(hierarchy.point) == "cpu") return Ok{};
  return store_.add(join_path(kCover, "cpu"),
                    {Node::Type::link, std::string(last_name(hierarchy.point))});
}

Fallible<> LimitsView::add_to(View& view, const Job& job,
                              std::span<const std::string> directories) {
  const CgroupLimits& inherited = cgroups_.inherited();
  // An inherited pids limit is ignored: many processes share it, and no runtime sizes itself by it.
  if (!job.memory && !job.pids && !inherited.memory && !inherited.cpu_quota) return Ok{};
  const std::string destination(parent_path(kCgroupMounts));
  if (!view.leaves_alone(destination)) return Ok{};
  if (!is_mounted_) RF_CHECK(mount_hierarchies());
  is_mounted_ = true;
  view.entries.emplace(destination,
                       GeneratedFiles::entry_for(destination, FileType::directory, destination));
  const std::array wanted{job.memory, job.pids};
  if (std::exchange(written_, std::nullopt) != wanted) {
    CgroupLimits limits{inherited.memory, inherited.pids, inherited.cpu_quota};
    tighten(limits.memory, job.memory);
    tighten(limits.pids, job.pids);
    for (const OwnCgroup& hierarchy : cgroups_.own()) {
      if (!is_looked_at(hierarchy)) continue;
      const auto own = std::ranges::find_if(
          directories, [&](const std::string& each) { return is_within(each, hierarchy.point); });
      // Some runtimes look at the top, as in a container, and some follow /proc/self/cgroup.
      RF_CHECK(write_limits(hierarchy, hierarchy.point, limits));
      RF_CHECK(
          write_limits(hierarchy, own != directories.end() ? *own : hierarchy.directory, limits));
    }
  }
  written_ = wanted;
  return Ok{};
}

}  // namespace ringfence
