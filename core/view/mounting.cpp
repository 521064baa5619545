// The keys that show a path under another name: `root` and `mount`.
#include <algorithm>
#include <cerrno>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/base_views.hpp"
#include "core/view/draft.hpp"

namespace ringfence {
namespace {

/// Its names are mounted one by one, so that the job's own can lie beside them.
Fallible<> place_root(ViewDraft& draft) {
  const FileSystem& files = draft.around.files;
  const Place root = RF_TRY(find_place(draft.wary(), draft.job.root));
  if (!root.is_folder())
    return Fault{Stage::grant, ENOTDIR, "it is no folder; unpack the image into one"};
  if (root.path == "/")
    return Fault{Stage::grant, EINVAL, "it is the host's own; use --read / for that"};
  draft.view.own_base = without_system(draft.around.base);
  for (const std::string& name : RF_TRY(files.names_in(root))) {
    const std::string path = '/' + name;
    if (draft.base().has_within(path) || draft.view.entries.contains(path)) continue;
    Place piece = RF_TRY(files.find_in(&root, name));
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

Fallible<Place> find_source(const ViewDraft& draft, const Mount& mount) {
  auto source = find_place(draft.wary(), mount.from);
  if (!source) {
    Fault error = source.error();
    if (error.code == ENOENT) error.message += "; FROM must exist on the host";
    return error;
  }
  if (source->path == "/" || is_within(source->path, "/proc"))
    return Fault{Stage::grant, EINVAL,
                 "it would show the host's /proc; mount the folders that the job needs"};
  if (mount.access == MountAccess::overlay && !source->is_folder())
    return Fault{Stage::grant, ENOTDIR,
                 "only a folder can have an overlay; mount the one that holds it"};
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
    draft.around.history.add(entry.source.path);
  }
  if (entry.kind != EntryKind::host) draft.ask_for_own_tree();
  RF_CHECK(draft.settle(std::move(entry)));
  return Ok{};
}

/// The way to a grant may now lead through a mount or the root, and through their symlinks.
Fallible<> settle_grants(ViewDraft& draft, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    auto node = draft.view.entries.extract(path);
    const auto settled = draft.settle(std::move(node.mapped()));
    if (!settled) return within("cannot grant " + quote(path), settled.error());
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
  return settle_grants(draft, grants);
}

}  // namespace ringfence
