#include "core/policy/draft.hpp"

#include <algorithm>
#include <cerrno>

#include "core/policy/view_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Keeps a report within one frame, even if every byte needs an escape.
constexpr std::size_t kMostRefusalBytes = 64U << 10U;

Fallible<> check_point(const BaseView& base, const ViewEntry& entry, const FoundFile& point) {
  const bool is_fixed =
      point.path == "/" || is_within(point.path, "/proc") ||
      (entry.origin != Origin::grant &&
       (base.has_within(EntryKind::device, point.path) || is_beneath(point.path, "/dev/pts")));
  if (is_fixed)
    return Fault{Stage::grant, EINVAL,
                 "every job has its own " + quote(point.path) + "; choose another place"};
  const bool is_directory = entry.is_scratch() || entry.source.is_directory();
  if (ViewFiles::is_missing(point) || point.is_directory() == is_directory) return Ok{};
  return Fault{Stage::grant, is_directory ? ENOTDIR : EISDIR,
               std::string("the job has a ") + (is_directory ? "file" : "directory") + " at " +
                   quote(point.path) + "; choose another place"};
}

/// Whether `more` has the same source as `less`, and can replace it without surprising the user.
bool adds_to(const ViewEntry& more, const ViewEntry& less) {
  if (more.kind == EntryKind::given || more.stack != nullptr ||
      more.source.path != less.source.path)
    return false;
  if (more.kind == less.kind && more.access == less.access) return true;
  // Two grants of one path combine, but a mount that was requested as read-only stays read-only.
  if (less.origin != Origin::grant || less.kind != EntryKind::host) return false;
  return !less.is_writable() || (more.kind == EntryKind::host && more.origin == Origin::grant);
}

}  // namespace

Access combined(Access one, Access other) { return one == other ? one : Access::write; }

Fault clash(const std::string& path, const std::string& one, const std::string& other) {
  return {
      Stage::grant, EEXIST,
      quote(path) + " cannot be both " + one + " and " + other + "; drop or move one of the two"};
}

std::string describe_entry(const ViewEntry& entry) {
  if (entry.kind == EntryKind::given) return "one of the job's files";
  if (entry.is_scratch()) return "scratch space";
  if (entry.stack != nullptr) return "a layer of " + quote(entry.stack->layers[0].path);
  if (entry.is_withheld()) return "hidden";
  if (entry.kind == EntryKind::overlay) return "an overlay of " + quote(entry.source.path);
  return std::string(entry.is_writable() ? "a write " : "a read ") +
         (entry.origin == Origin::grant ? "grant" : "mount") + " of " + quote(entry.source.path);
}

bool ViewDraft::is_rearranged() const {
  return !job.mount.empty() || !job.layer.empty() || !job.root.empty() || !launch.files.empty();
}

std::vector<ViewLocation> ViewDraft::locations_of(const std::string& host_path) const {
  std::set<std::string> candidates{host_path};
  for (std::string_view source = host_path; source.size() > 1; source = parent_path(source)) {
    for (auto [each, end] = moved.equal_range(source); each != end; ++each)
      candidates.insert(moved_path(host_path, source, each->second));
  }
  std::vector<ViewLocation> locations;
  for (const std::string& path : candidates) {
    const ViewEntry* cover = view.covering_or_base(path);
    if (cover != nullptr && cover->shows_host() && cover->host_path_of(path) == host_path)
      locations.push_back({path, cover});
  }
  return locations;
}

Fallible<> ViewDraft::insert(ViewEntry&& entry) {
  entry.source.held.reset();
  entry.source.links.clear();
  if (entry.shows_host() && entry.destination != entry.source.path)
    moved.emplace(entry.source.path, entry.destination);
  const auto slot = view.entries.lower_bound(entry.destination);
  if (slot == view.entries.end() || slot->first != entry.destination) {
    std::string destination = entry.destination;
    view.entries.emplace_hint(slot, std::move(destination), std::move(entry));
    return Ok{};
  }
  ViewEntry& present = slot->second;
  if (present.origin == Origin::root || adds_to(entry, present)) {
    entry.access = present.kind == entry.kind && present.origin != Origin::root
                       ? combined(present.access, entry.access)
                       : entry.access;
    present = std::move(entry);
    return Ok{};
  }
  if (adds_to(present, entry)) return Ok{};
  if (present.kind == EntryKind::given && entry.kind == EntryKind::given)
    return Fault{Stage::grant, EEXIST, "another of its files has that path; keep one"};
  return clash(entry.destination, describe_entry(present), describe_entry(entry));
}

Fallible<> ViewDraft::grant(FoundFile place, Access access, EntryKind kind) {
  view.links.merge(place.links);
  if (is_within(place.path, "/proc")) return Ok{};
  std::string path = place.path;
  if (!has_moved_any()) return insert({kind, std::move(place), std::move(path), access});
  const auto added = resolve_and_add({kind, std::move(place), path, access});
  return added ? Fallible<>(Ok{}) : within("cannot grant " + quote(path), added.error());
}

Fallible<std::string> ViewDraft::resolve_and_add(ViewEntry entry) {
  const FoundFile point = RF_TRY(ViewFiles(*this).place_for(entry.destination));
  if (!view.entries.contains(point.path)) RF_CHECK(check_point(base(), entry, point));
  entry.destination = point.path;
  RF_CHECK(insert(std::move(entry)));
  return point.path;
}

Fallible<> ViewDraft::refuse(std::string_view rights, const std::string& path, const Fault& error) {
  if (error.scope == Scope::host) return error;
  // The path exists, but behind an untrusted symlink. Fail, rather than run without the file.
  if (error.code == ELOOP && base().has_home) return within("cannot grant " + quote(path), error);
  std::string refusal = std::string(rights) + '(' + path + "): " + error.message;
  refusal_bytes_ += refusal.size();
  if (refusal_bytes_ > kMostRefusalBytes) {
    ++unlisted_refusals_;
  } else {
    view.refusals.push_back(std::move(refusal));
  }
  return Ok{};
}

View ViewDraft::finish() {
  if (unlisted_refusals_ > 0)
    view.refusals.push_back("and " + std::to_string(unlisted_refusals_) + " more");
  return std::move(view);
}

}  // namespace ringfence
