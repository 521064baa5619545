#include "core/os/own_cgroups.hpp"

#include <algorithm>
#include <array>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// v1 spells "no limit" as a number above this.
constexpr std::uint64_t kNoLimitInV1 = std::uint64_t{1} << 62U;

bool has_option(std::string_view options, std::string_view name) {
  return std::ranges::count(split(options, ','), name) > 0;
}

/// Undoes the octal escapes in /proc/self/mountinfo.
std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool escaped = text.size() >= 4 && text[0] == '\\';
    plain += escaped ? static_cast<char>((text[1] & 7) << 6 | (text[2] & 7) << 3 | (text[3] & 7))
                     : text[0];
    text.remove_prefix(escaped ? 4 : 1);
  }
  return plain;
}

/// Our cgroup in the hierarchy with these mount options, or in v2's.
std::optional<std::string_view> membership(std::string_view memberships, bool is_v2,
                                           std::string_view options) {
  for (std::string_view line : split(memberships, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::string_view names = line.substr(0, line.find(':'));
    if (is_v2 ? names.empty() : has_option(options, names.substr(0, names.find(','))))
      return line.substr(std::min(names.size() + 1, line.size()));
  }
  return std::nullopt;
}

void read_limits(int root, const OwnCgroup& own, std::string_view directory, CgroupLimits& limits) {
  const auto number = [&](const char* name, std::size_t word = 0) -> std::optional<std::uint64_t> {
    const std::string path = join_path(directory, name);
    const auto text = read_file(root, from_root(path));
    if (!text) return std::nullopt;
    if (word == 0) limits.files.push_back(path);
    const auto words = split(trim(*text), ' ');
    const auto value = word < words.size() ? to_number<std::uint64_t>(words[word]) : std::nullopt;
    return value < kNoLimitInV1 ? value : std::nullopt;
  };
  if (own.is_v2 || own.has_v1("pids")) tighten(limits.pids, number("pids.max"));
  if (own.is_v2 || own.has_v1("memory"))
    tighten(limits.memory, number(own.is_v2 ? "memory.max" : "memory.limit_in_bytes"));
  if (!own.is_v2 && !own.has_v1("cpu")) return;
  const auto quota = number(own.is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
  if (!quota) return;
  const auto period = own.is_v2 ? number("cpu.max", 1) : number("cpu.cfs_period_us");
  if (period > 0U) tighten(limits.cpu_quota, *quota * kCpuPeriod / *period);
}

std::optional<std::uint64_t> number_in(int root, const std::string& path) {
  const auto text = read_file(root, from_root(path));
  return text ? to_number<std::uint64_t>(trim(*text)) : std::nullopt;
}

/// systemd gives every unit 15% of the kernel's own limit, so only a lower one is someone's choice.
bool limits_pids(int root, std::string_view directory) {
  const auto limit = number_in(root, join_path(directory, "pids.max"));
  if (!limit) return false;
  auto most = number_in(root, "/proc/sys/kernel/pid_max");
  tighten(most, number_in(root, "/proc/sys/kernel/threads-max"));
  return !most || *limit < *most / 7;
}

bool is_limited(int root, std::string_view directory) {
  constexpr auto kUnset = std::to_array<std::pair<const char*, std::string_view>>({
      {"memory.max", "max"},
      {"memory.high", "max"},
      {"memory.swap.max", "max"},
      {"cpu.max", "max 100000"},
      {"cpu.weight", "100"},
      {"cpu.idle", "0"},
      {"cpuset.cpus", ""},
      {"cpuset.mems", ""},
      {"io.max", ""},
      {"io.latency", ""},
      {"io.bfq.weight", "default 100"},
      {"io.weight", "default 100"},
      {"cpu.cfs_quota_us", "-1"},
      {"cpu.shares", "1024"},
  });
  const auto is_set = [&](const auto& setting) {
    const auto text = read_file(root, from_root(join_path(directory, setting.first)));
    return text && trim(*text) != setting.second;
  };
  return std::ranges::any_of(kUnset, is_set) || limits_pids(root, directory) ||
         number_in(root, join_path(directory, "memory.limit_in_bytes")).value_or(kNoLimitInV1) <
             kNoLimitInV1;
}

}  // namespace

bool is_limited_below(int root, std::string_view directory, std::string_view kept) {
  for (; !is_within(kept, directory); directory = parent_path(directory)) {
    if (is_limited(root, directory)) return true;
  }
  return false;
}

bool OwnCgroup::has_v1(std::string_view controller) const {
  return !is_v2 && has_option(options, controller);
}

std::vector<OwnCgroup> own_cgroups(int root, const std::string& process) {
  std::vector<OwnCgroup> found;
  const auto memberships = read_file(root, "proc/" + process + "/cgroup");
  const auto mounts = read_file(root, "proc/self/mountinfo");
  if (!memberships || !mounts) return found;
  for (const std::string_view line : split(*mounts, '\n')) {
    const std::size_t dash = line.find(" - cgroup");
    if (dash == std::string_view::npos) continue;
    const auto fields = split(line, ' ');
    const bool is_v2 = line.substr(dash).starts_with(" - cgroup2 ");
    const auto own = membership(*memberships, is_v2, fields.back());
    if (!own || fields.size() < 5) continue;
    const std::string top = unescape(fields[3]);
    if (!is_within(*own, top) || own->starts_with("/..")) continue;
    const std::string point = unescape(fields[4]);
    found.push_back(
        {point, normal_path(moved_path(*own, top, point)), is_v2, std::string(fields.back())});
  }
  return found;
}

void tighten(std::optional<std::uint64_t>& limit, std::optional<std::uint64_t> other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

CgroupLimits CgroupLimits::of(int root, std::span<const OwnCgroup> cgroups) {
  CgroupLimits limits;
  for (const OwnCgroup& own : cgroups) {
    for (std::string_view directory = own.directory;
         directory != "/" && is_within(directory, own.point); directory = parent_path(directory))
      read_limits(root, own, directory, limits);
  }
  return limits;
}

std::size_t cpus_to_fill() {
  const std::size_t cpus = usable_cpus().size();
  const auto root = open_at(AT_FDCWD, "/", O_PATH);
  if (!root) return cpus;
  const auto quota = CgroupLimits::of(root->get(), own_cgroups(root->get())).cpu_quota;
  return quota ? std::clamp<std::size_t>((*quota + kCpuPeriod - 1) / kCpuPeriod, 1, cpus) : cpus;
}

}  // namespace ringfence
