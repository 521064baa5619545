#include "tools/bazel/mount_table.hpp"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool has_no_symlink(const std::string& path) {
  const open_how how{O_PATH | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS};
  return static_cast<bool>(
      Fd(static_cast<int>(syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how))));
}

}  // namespace

std::string MountTable::host_path_of(std::string_view path) const {
  for (std::string_view point = path; point != "/"; point = parent_path(point)) {
    if (const auto found = entries_.find(point); found != entries_.end())
      return found->second.empty() ? "" : moved_path(path, point, found->second);
  }
  return std::string(path);
}

Result<std::string> MountTable::resolve(const std::string& path) const {
  constexpr int kMostLinks = 40;
  if (normal_path(path) == path && has_no_symlink(host_path_of(path))) return path;
  std::string found = "/";
  std::string rest = path;
  for (int links = 0; !rest.empty();) {
    const std::size_t slash = std::min(rest.find('/'), rest.size());
    const std::string next = normal_path(join_path(found, rest.substr(0, slash)));
    rest.erase(0, slash + 1);
    const std::string on_host = host_path_of(next);
    if (entries_.contains(next)) {
      found = next;
      continue;
    }
    const auto target = read_link(AT_FDCWD, on_host);
    if (!target && target.error().code != EINVAL)
      return os_error(Stage::grant, "find", path, target.error().code);
    if (!target) {
      found = next;
    } else if (++links > kMostLinks) {
      return os_error(Stage::grant, "find", path, ELOOP);
    } else {
      rest.insert(0, *target + '/');
      if (target->starts_with('/')) found = "/";
    }
  }
  return found;
}

bool MountTable::holds_memory(const std::string& path) const {
  return std::ranges::any_of(entries_, [&](const auto& entry) {
    return entry.second.empty() && is_within(entry.first, path);
  });
}

void MountTable::cover(const std::string& target) {
  const auto beneath = range_beneath(entries_, target);
  entries_.erase(beneath.begin(), beneath.end());
}

void MountTable::add_memory(const std::string& target) {
  cover(target);
  entries_[target].clear();
}

void MountTable::bind(const std::string& source, const std::string& target) {
  Points copies{{target, host_path_of(source)}};
  for (const auto& [point, shown] : range_beneath(entries_, source))
    copies.emplace(moved_path(point, source, target), shown);
  cover(target);
  for (auto& [point, shown] : copies) entries_[point] = std::move(shown);
}

}  // namespace ringfence
