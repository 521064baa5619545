// Whether a sandbox's kept mounts can show a view.
#include "core/policy/draft.hpp"
#include "core/support/path.hpp"

namespace ringfence {
namespace {

/// A sandbox holds a descriptor for each mount that it keeps within a tree of the host's.
constexpr std::size_t kMostNestedMounts = 256;

/// Kept mounts can stand only on points that exist, or in directories that the sandbox made itself.
bool has_a_point(const ViewDraft& draft, const ViewEntry& entry) {
  const std::string& path = entry.destination;
  const ViewEntry* above = draft.covering(parent_path(path));
  if (above == nullptr || above->is_scratch()) {
    const ViewEntry* of_base = draft.base().covering(path);
    return of_base == above || (of_base != nullptr && of_base->destination == path &&
                                (of_base->kind == EntryKind::scratch || entry.source.path == path));
  }
  if (!above->shows_host()) return false;
  const std::string point = above->host_path_of(path);
  return point == entry.source.path || point == entry.point_on_host;
}

/// A staging there cannot hold any of the base.
bool can_stand_on_kept_mounts(const ViewDraft& draft, const ViewEntry& staging) {
  return staging.origin != Origin::base && has_a_point(draft, staging) &&
         !draft.base().has_within(staging.destination);
}

bool attach_to_kept_mounts(ViewDraft& draft) {
  CoverCache covers(draft.view);
  std::size_t nested = 0;
  for (auto& [path, entry] : draft.view.entries) {
    const ViewEntry* above = covers.above(path);
    if (above != nullptr && above->is_per_job) {
      entry.is_per_job = true;
      if (entry.origin == Origin::base) return false;
      continue;
    }
    const bool is_staging = entry.kind == EntryKind::staging;
    entry.is_per_job =
        is_staging && (entry.access != Access::none || has_beneath(draft.view.entries, path) ||
                       has_beneath(draft.view.links, path) ||
                       (draft.view.start_is_closed && is_beneath(draft.view.start, path)));
    draft.view.has_per_job_mounts |= entry.is_per_job;
    if (is_staging ? !can_stand_on_kept_mounts(draft, entry)
                   : !draft.job.mount.empty() && !has_a_point(draft, entry))
      return false;
    if (above != nullptr || draft.base().shows(path)) ++nested;
  }
  return nested <= kMostNestedMounts;
}

}  // namespace

void choose_tree(ViewDraft& draft) {
  if (draft.view.own_base || attach_to_kept_mounts(draft)) return;
  for (auto& [path, entry] : draft.view.entries) entry.is_per_job = false;
  draft.view.has_per_job_mounts = false;
  draft.ask_for_own_root();
}

}  // namespace ringfence
