// Makes `~/name` in the job's private home lead to the grant of `name` in the user's real home.
#include <algorithm>
#include <vector>

#include "core/policy/draft.hpp"
#include "core/support/path.hpp"

namespace ringfence {
namespace {

/// Chooses what to link for a grant: ~/src for ~/src/a/b. In a dot directory it goes three levels
/// deep, so that programs can still write beside a grant in ~/.cache or ~/.local/share.
std::string_view place_to_link(std::string_view path, std::string_view home) {
  std::size_t end = home.size();
  for (int depth = path[end + 1] == '.' ? 3 : 1; depth > 0 && end < path.size(); --depth)
    end = std::min(path.find('/', end + 1), path.size());
  return path.substr(0, end);
}

/// Mounts `place` a second time at `path`, since many programs do not follow a symlink that they
/// are given. Returns false if `place` holds anything that cannot simply be mounted twice.
bool mount_again(View& view, const std::string& place, const std::string& path) {
  const auto top = view.entries.find(place);
  if (top == view.entries.end()) return false;
  std::vector<ViewEntry> copies{top->second};
  for (const auto& each : range_beneath(view.entries, place)) copies.push_back(each.second);
  const auto is_plain = [](const ViewEntry& entry) {
    return (entry.kind == EntryKind::host || entry.is_withheld()) &&
           entry.source.path == entry.destination;
  };
  if (!std::ranges::all_of(copies, is_plain)) return false;
  for (ViewEntry& copy : copies) {
    copy.destination = moved_path(copy.destination, place, path);
    view.entries.emplace(copy.destination, copy);
  }
  return true;
}

}  // namespace

void link_grants_from_home(ViewDraft& draft) {
  const std::string home(draft.launch.home);
  if (home.size() < 2 || !draft.base().has_home || !draft.job.auto_env) return;
  View& view = draft.view;
  if (variable_of(draft.launch, "HOME")) return;
  if (const auto whole = view.entries.find(home); whole != view.entries.end() &&
                                                  whole->second.is_writable() &&
                                                  whole->second.source.path == home) {
    view.variables.push_back("HOME=" + home);
    return;
  }
  std::vector<std::string> places;
  std::string_view last;
  for (const auto& [path, entry] : range_beneath(view.entries, home)) {
    if (!last.empty() && is_within(path, last)) continue;
    if (entry.source.path != path || entry.is_withheld() || view.of_tools.contains(path)) continue;
    places.emplace_back(last = place_to_link(path, home));
  }
  for (const std::string& place : places) {
    const std::string path = moved_path(place, home, kPrivateHome);
    if (!view.leaves_alone(path)) continue;
    // Between jobs, a sandbox keeps the mounts and links directly inside its scratch directories.
    const bool is_kept = draft.inputs.jail == Jail::namespaces && parent_path(path) == kPrivateHome;
    if (!is_kept || !mount_again(view, place, path))
      (is_kept ? view.links : view.home_links).try_emplace(path, place);
  }
}

}  // namespace ringfence
