// The keys that show a path at the same place as on the host: `read`, `write`, `mkdir`, `overlay`.
#include <algorithm>
#include <cerrno>

#include "core/policy/draft.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

bool is_in_proc(const std::string& path) {
  return path.find("/proc") != std::string::npos && is_within(normal_path(path), "/proc");
}

/// Grants `place`. For /, it grants each top-level name instead, so that some can be left out.
Fallible<> grant_named(ViewDraft& draft, FoundFile place, Access access,
                       EntryKind kind = EntryKind::host) {
  if (place.path != "/") return draft.grant(std::move(place), access, kind);
  draft.grants_whole_host = true;
  const auto is_left_out = [&](const std::string& path) {
    return path == "/" || is_in_proc(path) ||
           std::ranges::any_of(draft.base().not_in_root, [&](const std::string& directory) {
             return is_within(path, directory);
           });
  };
  for (const std::string& name : RF_TRY(draft.inputs.files.names_in(place))) {
    if (is_left_out('/' + name)) continue;
    auto piece = find_file(draft.trusting(), '/' + name);
    if (!piece && piece.error().scope == Scope::host) return piece.error();
    if (!piece || is_left_out(piece->path)) continue;
    const bool is_plain = !piece->is_directory() || is_within(piece->path, "/sys");
    RF_CHECK(draft.grant(std::move(*piece), access, is_plain ? EntryKind::host : kind));
  }
  return Ok{};
}

Fallible<> grant_write(ViewDraft& draft, const std::string& path, Fallible<FoundFile> found,
                       bool create) {
  // The first look-up trusted all symlinks, and only served to learn where jobs can write. If it
  // failed or met a symlink, repeat it with that knowledge.
  if (!found || !found->links.empty() || found->path == "/") {
    Lookup lookup = draft.for_writing();
    lookup.create_directories = create;
    found = find_file(lookup, path);
    if (found) draft.view.untrusted.push_back(found->path);
  }
  if (found && create && !found->is_directory())
    found = Fault{Stage::grant, ENOTDIR, "it is a file"};
  if (found) return grant_named(draft, std::move(*found), draft.base().write_access);
  if (draft.base().write_may_be_refused) return draft.refuse("WriteAndRead", path, found.error());
  Fault error =
      within((create ? "cannot create " : "cannot grant writing to ") + quote(path), found.error());
  if (error.code == ENOENT && !create)
    error.message += "; for a file that the job makes, use --produce; for a directory, use --mkdir";
  return error;
}

Fallible<FoundFile> note_as_untrusted(ViewDraft& draft, const std::string& path) {
  auto found = find_file(draft.trusting(), path);
  if (!found) return found;
  found->held.reset();
  draft.view.untrusted.push_back(found->path);
  return found;
}

Fallible<> grant_overlay(ViewDraft& draft, const std::string& path) {
  auto place = find_file(draft.wary(), path);
  if (place && !place->is_directory())
    place = Fault{Stage::grant, ENOTDIR, "it is not a directory; name the one that holds it"};
  if (place && is_in_proc(place->path))
    place =
        Fault{Stage::grant, EINVAL,
              "it lies in /proc, and each job has a /proc of its own; choose another directory"};
  if (!place) return within("cannot overlay " + quote(path), place.error());
  return grant_named(draft, std::move(*place), Access::read, EntryKind::overlay);
}

}  // namespace

Fallible<> grant_writes(ViewDraft& draft) {
  struct Wanted {
    const std::string* path;
    Fallible<FoundFile> found;
    bool create;
  };
  std::vector<Wanted> wanted;
  for (const auto* paths : {&draft.job.mkdir, &draft.job.write}) {
    for (const std::string& path : *paths) {
      if (is_in_proc(path) && draft.base().write_may_be_refused) continue;
      if (is_in_proc(path))
        return Fault{Stage::grant, EROFS, "/proc cannot be granted for writing"};
      wanted.push_back({&path, note_as_untrusted(draft, path), paths == &draft.job.mkdir});
    }
  }
  for (const Mount& mount : draft.job.mount) {
    if (mount.access == MountAccess::write) (void)note_as_untrusted(draft, mount.from);
  }
  for (Wanted& each : wanted)
    RF_CHECK(grant_write(draft, *each.path, std::move(each.found), each.create));
  for (const auto& [path, grant] : draft.view.entries)
    RF_CHECK(draft.inputs.history.add(grant.source.path));
  return Ok{};
}

Fallible<> grant_reads(ViewDraft& draft) {
  ListLookup lookup(draft.wary());
  for (const std::string& path : draft.job.read) {
    if (is_in_proc(path)) continue;
    auto place = lookup.find(path);
    RF_CHECK(place ? grant_named(draft, std::move(*place), Access::read)
                   : draft.refuse("ExecuteAndRead", path, place.error()));
  }
  for (const std::string& path : draft.job.overlay) RF_CHECK(grant_overlay(draft, path));
  return Ok{};
}

Fallible<> grant_network_files(ViewDraft& draft) {
  for (const std::string& path : draft.base().network_files) {
    auto place = find_file(draft.trusting(), path);
    if (!place) continue;
    if (!draft.view.has_root()) {
      if (!draft.is_visible(place->path)) RF_CHECK(draft.grant(std::move(*place), Access::read));
    } else if (const ViewEntry* cover = draft.view.covering(path);
               cover == nullptr || cover->origin == Origin::root) {
      // The copies in the job's `root` were written for another machine.
      RF_CHECK(draft.resolve_and_add({EntryKind::host, std::move(*place), path}));
    }
  }
  return Ok{};
}

void drop_repeats(ViewDraft& draft) {
  auto& entries = draft.view.entries;
  CoverCache covers(draft.view);
  const auto repeats = [&](const std::string& path, ViewEntry& entry) {
    if (entry.origin != Origin::grant || entry.kind != EntryKind::host) return false;
    // A job can use a socket only if a grant names the socket itself, so keep that grant.
    if (entry.source.type == FileType::other && draft.inputs.jail == Jail::namespaces) return false;
    const ViewEntry* above = covers.above(path);
    // A grant in /etc is not redundant: it uncovers private files that the base hides.
    if (above == nullptr) {
      return entry.access == Access::read && entry.source.path == path &&
             draft.base().shows(path) && !is_within(path, "/etc");
    }
    if (!above->shows_host() || above->host_path_of(path) != entry.source.path) return false;
    if (above->kind == EntryKind::overlay) return entry.access == Access::read;
    entry.access = combined(entry.access, above->access);
    return entry.access == above->access;
  };
  for (auto entry = entries.begin(); entry != entries.end();)
    entry = repeats(entry->first, entry->second) ? entries.erase(entry) : std::next(entry);
}

}  // namespace ringfence
