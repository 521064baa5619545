#include "tools/bazel/mount_table.hpp"

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/lookup.hpp"

namespace ringfence {

std::string MountTable::host_path_of(std::string_view path) const {
  for (std::string_view point = path; point != "/"; point = parent_path(point)) {
    if (const auto found = entries_.find(point); found != entries_.end())
      return found->second.empty() ? "" : moved_path(path, point, found->second);
  }
  return std::string(path);
}

Result<std::string> MountTable::resolve(const std::string& path) const {
  const auto place = find_place({*this}, path);
  if (!place) return os_error(Stage::grant, "find", path, place.error().code);
  return place->path;
}

Fallible<Place> MountTable::find_direct(const std::string& path) const {
  const std::string on_host = host_path_of(path);
  if (normal_path(path) == path && !on_host.empty() && open_without_links(root_.get(), on_host))
    return Place{path};
  return bare_reason(ELOOP);  // The look-up then goes one name at a time.
}

Fallible<Place> MountTable::find_in(const Place* directory, const std::string& name) const {
  Place place{normal_path(join_path(directory != nullptr ? directory->path : "/", name))};
  if (entries_.contains(place.path)) return place;
  const auto target = target_of(place);
  if (!target && target.error().code != EINVAL) return target.error();
  if (target) place.type = FileType::link;
  return place;
}

Fallible<std::string> MountTable::target_of(const Place& link) const {
  return read_link(AT_FDCWD, host_path_of(link.path));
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
