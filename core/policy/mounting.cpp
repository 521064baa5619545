// The keys that show a path under another name: `root` and `mount`.
#include <algorithm>
#include <cerrno>

#include "core/policy/base_views.hpp"
#include "core/policy/draft.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Adds each name in a directory of the `root` separately, so that other mounts can lie beside it.
Fallible<> place_names_of(ViewDraft& draft, const FoundFile& directory, const std::string& at) {
  const FileSystem& files = draft.inputs.files;
  for (const std::string& name : RF_TRY(files.names_in(directory))) {
    const std::string path = join_path(at, name);
    if (is_among(path, "/proc /sys /dev") || draft.base().covering(path) != nullptr ||
        draft.view.entries.contains(path))
      continue;
    FoundFile piece = RF_TRY(files.find_in(&directory, name));
    if (draft.base().has_within(path)) {
      if (piece.is_directory()) RF_CHECK(place_names_of(draft, piece, path));
      continue;
    }
    draft.view.links.erase(path);
    if (piece.type == FileType::link) {
      draft.view.own_base->links[path] = RF_TRY(files.target_of(piece));
      continue;
    }
    piece.held.reset();
    draft.moved.emplace(piece.path, path);
    draft.view.entries[path] = {EntryKind::host, std::move(piece), path, Access::read,
                                Origin::root};
  }
  return Ok{};
}

Fallible<> place_root(ViewDraft& draft) {
  const FoundFile root = RF_TRY(find_file(draft.wary(), draft.job.root));
  if (!root.is_directory())
    return Fault{Stage::grant, ENOTDIR, "it is no directory; unpack the image into one"};
  if (root.path == "/")
    return Fault{Stage::grant, EINVAL, "it is the host's own; use --read / for that"};
  draft.view.own_base = std::make_shared<BaseView>(without_system(draft.inputs.base));
  draft.view.base = draft.view.own_base.get();
  return place_names_of(draft, root, "/");
}

Fallible<FoundFile> find_source(const ViewDraft& draft, const Mount& mount) {
  auto source = find_file(draft.wary(), mount.from);
  if (!source) {
    Fault error = source.error();
    if (error.code == ENOENT) error.message += "; FROM must exist on the host";
    return error;
  }
  if (source->path == "/" || is_within(source->path, "/proc"))
    return Fault{Stage::grant, EINVAL,
                 "it would show the host's /proc; mount the directories that the job needs"};
  if (mount.access == MountAccess::overlay && !source->is_directory())
    return Fault{Stage::grant, ENOTDIR,
                 "only a directory can have an overlay; mount the one that holds it"};
  return source;
}

Fallible<> place_mount(ViewDraft& draft, const Mount& mount) {
  ViewEntry entry{EntryKind::scratch, {}, mount.to, Access::write, Origin::mount};
  if (mount.access != MountAccess::scratch) {
    entry.source = RF_TRY(find_source(draft, mount));
    entry.kind = mount.access == MountAccess::overlay ? EntryKind::overlay : EntryKind::host;
    if (mount.access != MountAccess::write) entry.access = Access::read;
  }
  if (entry.is_writable()) {
    draft.view.untrusted.push_back(entry.source.path);
    RF_CHECK(draft.inputs.history.add(entry.source.path));
  }
  RF_CHECK(draft.resolve_and_add(std::move(entry)));
  return Ok{};
}

/// Resolves each grant's destination again, since its path may now lead through a mount or the
/// root, and through their symlinks.
Fallible<> add_grants(ViewDraft& draft, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    auto node = draft.view.entries.extract(path);
    const auto added = draft.resolve_and_add(std::move(node.mapped()));
    if (!added) return within("cannot grant " + quote(path), added.error());
  }
  return Ok{};
}

}  // namespace

Fallible<> place_mounts(ViewDraft& draft) {
  if (draft.job.root.empty() && draft.job.mount.empty()) return Ok{};
  std::vector<std::string> grants;
  for (const auto& [path, entry] : draft.view.entries) grants.push_back(path);
  if (const auto placed = draft.job.root.empty() ? Ok{} : place_root(draft); !placed)
    return within("cannot use " + quote(draft.job.root) + " as the root", placed.error());

  std::multimap<std::string, const Mount*> outermost_first;
  for (const Mount& mount : draft.job.mount) outermost_first.emplace(normal_path(mount.to), &mount);
  for (const auto& [path, mount] : outermost_first) {
    if (const auto placed = place_mount(draft, *mount); !placed) {
      const std::string what = mount->from.empty() ? "scratch space" : quote(mount->from);
      return within("cannot mount " + what + " at " + quote(mount->to), placed.error());
    }
  }
  return add_grants(draft, grants);
}

void list_mount_points(ViewDraft& draft) {
  if (!draft.is_rearranged()) return;
  std::map<std::string, PathInGrant> points;
  CoverCache covers(draft.view);
  for (const auto& [path, entry] : draft.view.entries) {
    const ViewEntry* above = covers.above(path);
    if (above == nullptr || above->kind != EntryKind::host || above->origin == Origin::root)
      continue;
    const std::string point = above->host_path_of(path);
    if (point == entry.source.path) continue;
    const std::string grant = above->is_writable() ? above->source.path : "";
    bool is_directory = entry.is_scratch() || entry.source.is_directory();
    for (std::string_view step = point; is_beneath(step, above->source.path);
         step = parent_path(step)) {
      PathInGrant& known = points[std::string(step)];
      if (known.grant.empty()) known = {std::string(step), grant, is_directory};
      is_directory = true;
    }
  }
  for (auto& [path, point] : points) draft.view.mount_points.push_back(std::move(point));
}

}  // namespace ringfence
