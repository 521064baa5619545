// `hide`, and the files that the supervisor protects.
#include <algorithm>
#include <cerrno>

#include "core/policy/draft.hpp"
#include "core/policy/view_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Whether a job could chmod the directory that keeps us from `path`. One job could then make the
/// path impossible to hide, and the next make it readable again. Landlock does not restrict chmod.
bool job_could_open_way_to(const ViewDraft& draft, const std::string& path) {
  const auto closed = last_place_on(draft.trusting(), path);
  return closed && ((draft.inputs.jail == Jail::landlock && closed->is_ours) ||
                    draft.wary().untrusted_above(join_path(closed->path, "inside")));
}

/// Whether a name in the missing part of a path is one that a shell would have expanded.
bool was_meant_for_a_shell(const ViewDraft& draft, std::string_view path) {
  for (; path != "/"; path = parent_path(path)) {
    const std::string_view name = last_name(path);
    if (name.find_first_of("~$") == 0 || name.find_first_of("*?") != std::string_view::npos)
      return !find_file(draft.trusting(), std::string(path));
  }
  return false;
}

/// Looks up a path to hide. Returns nothing if it needs no hiding, for example if it is missing.
Fallible<std::optional<FoundFile>> find_to_withhold(const ViewDraft& draft,
                                                    const std::string& named, EntryKind kind) {
  // `hide` refuses a symlink that a job could remove, uncovering its target for the next job.
  auto place = find_file(kind == EntryKind::hidden ? draft.wary() : draft.trusting(), named);
  if (place) {
    place->held.reset();
    // Mounting over the server's socket keeps a job from replacing it with a socket of its own.
    const bool is_socket = place->type == FileType::other && draft.inputs.jail == Jail::namespaces;
    const bool is_wanted = kind == EntryKind::hidden || place->type == FileType::file || is_socket;
    return is_wanted ? std::optional(std::move(*place)) : std::nullopt;
  }
  const int code = place.error().code;
  if (code == EACCES && job_could_open_way_to(draft, named)) {
    return Fault{Stage::grant, EACCES,
                 "cannot hide " + quote(named) +
                     ": a directory above it is closed, and a job could open it; chmod u+x that"};
  }
  if (code == ENOENT && kind == EntryKind::hidden && was_meant_for_a_shell(draft, named)) {
    return Fault{Stage::grant, ENOENT,
                 "cannot hide " + quote(named) +
                     ": there is no such path, and ~, variables and patterns are not expanded; "
                     "name each path in full"};
  }
  if (code == ENOENT || code == ENOTDIR || code == EACCES ||
      (kind == EntryKind::guarded && place.error().scope != Scope::host)) {
    return std::optional<FoundFile>();
  }
  return within("cannot hide " + quote(named), place.error());
}

Fault hidden_by(const ViewEntry& entry, const std::string& named) {
  const bool is_write_grant = entry.origin == Origin::grant && entry.is_writable();
  return {Stage::grant, EACCES,
          (is_write_grant ? "cannot grant writing to " + quote(entry.source.path)
                          : "cannot give the job " + describe_entry(entry)) +
              ": it is hidden by " + quote(named) + "; drop one of the two"};
}

/// Whether hiding may silently drop this entry. A read grant is dropped; other requests fail.
bool gives_way(const ViewEntry& entry) {
  return entry.is_withheld() || (entry.origin == Origin::grant && !entry.takes_writes());
}

Fallible<> drop_moved_sources(ViewDraft& draft, const std::string& path, const std::string& named) {
  for (auto each = draft.moved.lower_bound(path);
       each != draft.moved.end() && each->first.starts_with(path); ++each) {
    const auto found = draft.view.entries.find(each->second);
    if (found == draft.view.entries.end() || !is_within(found->second.source.path, path)) continue;
    const ViewEntry& entry = found->second;
    if (!gives_way(entry) && (entry.origin != Origin::root || entry.source.path != path))
      return hidden_by(entry, named);
    draft.view.entries.erase(found);
  }
  return Ok{};
}

/// Which entries `clear_place` removes. `hosts_own` spares those that a mount or the `root` has put
/// at the path, since they show other files than the host has there.
enum class Clear : std::uint8_t { hosts_own, all };

Fallible<> clear_place(ViewDraft& draft, const std::string& path, const std::string& named,
                       Clear clear) {
  View& view = draft.view;
  for (auto entry = view.entries.lower_bound(path);
       entry != view.entries.end() && entry->first.starts_with(path);) {
    const bool is_inside = is_within(entry->first, path) &&
                           (clear == Clear::all || entry->second.source.path == entry->first);
    if (is_inside && !gives_way(entry->second)) return hidden_by(entry->second, named);
    entry = is_inside ? view.entries.erase(entry) : std::next(entry);
  }
  view.links.erase(path);
  const auto links_inside = range_beneath(view.links, path);
  view.links.erase(links_inside.begin(), links_inside.end());
  const bool is_gone = clear == Clear::all || view.covering(view.start) == nullptr;
  if (is_within(view.start, path) && is_gone && draft.inputs.jail != Jail::none) view.start.clear();
  return Ok{};
}

/// Makes each writable directory above a hidden path a mount point, which cannot be renamed. A
/// rename would move the hidden file to a path that the next job can see.
Fallible<> pin_directories(ViewDraft& draft, const ViewLocation& location) {
  const ViewEntry& above = *location.through;
  if (!above.is_writable() || draft.inputs.jail != Jail::namespaces) return Ok{};
  for (auto path = parent_path(location.destination); path != above.destination;
       path = parent_path(path)) {
    FoundFile directory = RF_TRY(find_file(draft.wary(), above.host_path_of(path)));
    RF_CHECK(draft.resolve_and_add(
        {EntryKind::host, std::move(directory), std::string(path), above.access, above.origin}));
  }
  return Ok{};
}

/// Masks `place` where the job would see it in `stack`, through the layer that holds it.
Fallible<> withhold_in_layer(ViewDraft& draft, const LayerStack& stack, const std::string& layer,
                             ViewEntry mask, const std::string& named) {
  const std::string path = moved_path(mask.source.path, layer, stack.destination);
  const auto shown = RF_TRY(draft.layers.find(stack, path));
  if (std::ranges::count(shown, mask.source.path, &FoundFile::path) == 0) return Ok{};
  auto& entries = draft.view.entries;
  // A root's names are mounted one by one, so the directory above some of them has no entry.
  for (const auto& [inner, entry] : range_beneath(entries, path)) {
    if (entry.stack == &stack) return hidden_by(entry, named);
  }
  const ViewEntry* cover = draft.view.covering(path);
  if (cover == nullptr || cover->stack != &stack) return Ok{};
  if (cover->destination == path) entries.erase(path);
  RF_CHECK(clear_place(draft, path, named, Clear::all));
  mask.destination = path;
  entries.emplace(path, std::move(mask));
  return Ok{};
}

Fallible<> withhold_in_layers(ViewDraft& draft, const ViewEntry& mask, const std::string& named) {
  for (const auto& stack : draft.view.stacks) {
    for (const FoundFile& layer : stack->layers) {
      if (is_within(layer.path, mask.source.path)) {
        return Fault{Stage::grant, EACCES,
                     "cannot use " + quote(layer.path) + " as a layer: it is hidden by " +
                         quote(named) + "; drop one of the two"};
      }
      if (is_beneath(mask.source.path, layer.path))
        RF_CHECK(withhold_in_layer(draft, *stack, layer.path, mask, named));
    }
  }
  return Ok{};
}

Fallible<> withhold(ViewDraft& draft, const std::string& named, EntryKind kind) {
  const auto place = RF_TRY(find_to_withhold(draft, named, kind));
  if (!place) return Ok{};
  const std::string& path = place->path;
  if (is_within(path, "/proc") || draft.base().has_within(EntryKind::device, path))
    return Fault{Stage::grant, EINVAL, "cannot hide " + quote(named) + ": every job has it"};
  const auto beneath = draft.outputs.lower_bound(path + '/');
  if (member_at_or_above(draft.outputs, path) != nullptr ||
      (beneath != draft.outputs.end() && is_within(*beneath, path)))
    return clash(path, "produced", kind == EntryKind::hidden ? "hidden" : "where the results are");
  RF_CHECK(drop_moved_sources(draft, path, named));
  RF_CHECK(clear_place(draft, path, named, Clear::hosts_own));
  if (draft.view.covering(path) == nullptr && draft.base().has_within(EntryKind::host, path))
    draft.view.entries.emplace(path, ViewEntry{kind, *place, path, Access::none});
  for (const ViewLocation& location : draft.locations_of(path)) {
    RF_CHECK(clear_place(draft, location.destination, named, Clear::all));
    draft.view.entries.emplace(location.destination,
                               ViewEntry{kind, *place, location.destination, Access::none});
    RF_CHECK(pin_directories(draft, location));
  }
  return withhold_in_layers(draft, {kind, *place, {}, Access::none}, named);
}

/// Handles a `hide` path that names a file as the job sees it, inside a mount, a layer or the root.
Fallible<> withhold_by_view_name(ViewDraft& draft, const std::string& named) {
  const auto place = ViewFiles(draft).find(named);
  const ViewEntry* cover = place ? draft.view.covering(place->path) : nullptr;
  if (cover == nullptr || (cover->stack == nullptr &&
                           (!cover->shows_host() || cover->source.path == cover->destination)))
    return Ok{};
  if (const auto safe = ViewFiles(draft).place_for(named); !safe)
    return within("cannot hide " + quote(named), safe.error());
  if (cover->stack == nullptr)
    return withhold(draft, cover->host_path_of(place->path), EntryKind::hidden);
  for (const FoundFile& each : RF_TRY(draft.layers.find(*cover->stack, place->path)))
    RF_CHECK(withhold(draft, each.path, EntryKind::hidden));
  return Ok{};
}

/// A hidden path may lie in a layer, whose old versions have the same file under another name.
Fallible<> withhold_layer_versions(ViewDraft& draft) {
  if (draft.job.hide.empty() || draft.inputs.layer_versions.empty()) return Ok{};
  PathSet directories;
  const auto add_those_above = [&](std::string_view path) {
    while (path != "/" && directories.emplace(parent_path(path)).second) path = parent_path(path);
  };
  for (const std::string& path : draft.job.hide) add_those_above(normal_path(path));
  for (const auto& [path, entry] : draft.view.entries) {
    if (entry.kind == EntryKind::hidden) add_those_above(entry.source.path);
  }
  for (const std::string& directory : directories) {
    const std::string versions = join_path(directory, draft.inputs.layer_versions);
    const auto found = draft.inputs.files.find_direct(versions);
    if (!found && found.error().scope == Scope::host) return found.error();
    if (found) RF_CHECK(withhold(draft, versions, EntryKind::hidden));
  }
  return Ok{};
}

}  // namespace

Fallible<> withhold_all(ViewDraft& draft) {
  for (const std::string& path : draft.job.hide) {
    RF_CHECK(withhold(draft, path, EntryKind::hidden));
    if (draft.has_moved_any()) RF_CHECK(withhold_by_view_name(draft, path));
  }
  RF_CHECK(withhold_layer_versions(draft));
  for (const std::string& path : draft.inputs.protect)
    RF_CHECK(withhold(draft, path, EntryKind::guarded));
  const std::string own(draft.inputs.private_directory);
  const auto is_near_own = [&](const std::string& layer) {
    return is_within(own, layer) || is_within(layer, own);
  };
  if (!own.empty() && (!draft.locations_of(own).empty() || has_beneath(draft.view.entries, own) ||
                       draft.view.any_layer(is_near_own)))
    RF_CHECK(withhold(draft, own, EntryKind::hidden));
  return Ok{};
}

}  // namespace ringfence
