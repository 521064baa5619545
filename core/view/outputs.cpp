// `produce`, and the other folders in which new names are kept aside.
#include <algorithm>
#include <cerrno>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/draft.hpp"
#include "core/view/view_files.hpp"

namespace ringfence {
namespace {

using PathSet = std::set<std::string, std::less<>>;

const std::string* member_at_or_above(const PathSet& paths, std::string_view path) {
  for (; path.size() > 1; path = parent_path(path)) {
    if (const auto found = paths.find(path); found != paths.end()) return &*found;
  }
  return nullptr;
}

/// As root, the mistake would otherwise make such a folder on the host.
Fallible<> check_is_host_name(const Job& job, const std::string& path) {
  const Mount* over = nullptr;
  for (const Mount& mount : job.mount) {
    if (!mount.from.empty() && is_within(path, normal_path(mount.from))) {
      if (path != normal_path(mount.from)) return Ok{};
      return Fault{Stage::grant, EEXIST, "it is mounted too; mount the folder that holds it"};
    }
    if (is_within(path, normal_path(mount.to))) over = &mount;
  }
  if (over == nullptr) return Ok{};
  const std::string cure =
      over->from.empty()
          ? ""
          : ", such as " + quote(moved_path(path, normal_path(over->to), normal_path(over->from)));
  return Fault{Stage::grant, EINVAL, "the job has a mount there; name the path on the host" + cure};
}

Fallible<std::string> find_output(const ViewDraft& draft, const std::string& named) {
  const std::string path = tidy_path(named);
  const std::string name(last_name(path));
  if (name.empty() || name == "..") return Fault{Stage::grant, EINVAL, "end the path in a name"};
  RF_CHECK(check_is_host_name(draft.job, normal_path(path)));
  Lookup lookup = draft.wary();
  lookup.create_folders = true;
  const Place folder = RF_TRY(find_place(lookup, std::string(parent_path(path))));
  if (!folder.is_folder()) return Fault{Stage::grant, ENOTDIR, errno_text(ENOTDIR)};
  if (is_within(folder.path, "/proc") || draft.base().has_within(EntryKind::device, folder.path))
    return Fault{Stage::grant, EINVAL,
                 "every job has its own " + quote(folder.path) + "; choose another folder"};
  const auto old = draft.around.files.find_in(&folder, name);
  if (!old && old.error().code != ENOENT) return old.error();
  if (old && (old->type == FileType::pipe || old->type == FileType::other))
    return Fault{Stage::grant, EINVAL,
                 "it would replace a special file; use write, or stdout_file"};
  return join_path(folder.path, name);
}

/// A path whose last name need not exist, without symlinks. Empty if it cannot be found.
std::string real_name(const ViewDraft& draft, const std::string& path) {
  if (path.empty()) return {};
  if (const auto place = find_place(draft.trusting(), path)) return place->path;
  const auto folder = find_place(draft.trusting(), std::string(parent_path(path)));
  return folder ? join_path(folder->path, last_name(path)) : std::string();
}

ViewEntry staging_for(const std::string& folder, std::string destination,
                      const ViewEntry* through) {
  ViewEntry entry{EntryKind::staging,
                  {.path = folder, .type = FileType::folder},
                  std::move(destination),
                  Access::none};
  if (through == nullptr) return entry;
  entry.access = through->is_writable() ? through->access : Access::read;
  entry.origin = through->origin;
  return entry;
}

/// Wherever the job sees the folder, and under its host name if no mount shows it.
Fallible<> stage_folder(const ViewDraft& draft, const std::string& folder,
                        std::vector<ViewEntry>& staged) {
  const auto showings = draft.showings_of(folder);
  for (const auto& [destination, through] : showings) {
    if (through->origin == Origin::root)
      return Fault{Stage::grant, EROFS,
                   "it lies in the root, which is never changed; choose another folder"};
    staged.push_back(staging_for(folder, destination, through));
  }
  if (!showings.empty()) return Ok{};
  const std::string destination = RF_TRY(ViewFiles(draft).place_for(folder)).path;
  const auto present = draft.view.entries.find(destination);
  if (present != draft.view.entries.end() && present->second.origin != Origin::root)
    return clash(destination, describe_entry(present->second), "the folder of an output");
  staged.push_back(staging_for(folder, destination, nullptr));
  return Ok{};
}

/// The folder of the host's in which a mount point for `path` would have to be made, if the job
/// may write that folder.
std::optional<std::string> writable_folder_that_lacks(const ViewDraft& draft,
                                                      std::string_view path) {
  const ViewEntry* cover = draft.view.covering(parent_path(path));
  if (cover == nullptr || !cover->is_writable()) return std::nullopt;
  std::string present = cover->host_path_of(path);
  if (ViewFiles::on_host(draft.around.files, present)) return std::nullopt;
  do {
    present = std::string(parent_path(present));
  } while (present != cover->source.path && !draft.around.files.find_direct(present));
  return present;
}

Fallible<> check_nothing_is_in_the_way(const ViewDraft& draft, const ViewEntry& staging) {
  for (const std::string& output : draft.view.outputs) {
    if (parent_path(output) != staging.source.path) continue;
    const std::string path = join_path(staging.destination, last_name(output));
    auto other = draft.view.entries.find(path);
    if (other == draft.view.entries.end()) other = draft.view.entries.lower_bound(path + '/');
    if (other != draft.view.entries.end() && is_within(other->first, path))
      return clash(path, "produced", describe_entry(other->second));
  }
  return Ok{};
}

}  // namespace

Fallible<> find_outputs(ViewDraft& draft) {
  for (const std::string& named : draft.job.produce) {
    auto output = find_output(draft, named);
    if (!output) return within("cannot produce " + quote(named), output.error());
    draft.view.outputs.push_back(std::move(*output));
  }
  return Ok{};
}

Fallible<> check_outputs(const ViewDraft& draft) {
  if (draft.view.outputs.empty()) return Ok{};
  const PathSet outputs(draft.view.outputs.begin(), draft.view.outputs.end());
  const auto check = [&](std::string_view path, const auto& describe) -> Fallible<> {
    const std::string* output = member_at_or_above(outputs, path);
    if (output == nullptr) return Ok{};
    return clash(*output, "produced",
                 (*output == path ? "" : "the folder of ") + std::string(describe()));
  };
  for (const std::string& output : outputs) {
    if (const std::string* outer = member_at_or_above(outputs, parent_path(output)))
      return clash(*outer, "produced", "the folder of the output " + quote(output));
  }
  for (const auto& each : draft.view.entries)
    RF_CHECK(check(each.second.source.path, [&] { return describe_entry(each.second); }));
  for (const std::string* file : {&draft.job.stdout_file, &draft.job.stderr_file})
    RF_CHECK(check(real_name(draft, *file), [] { return "a stream's file"; }));
  return check(real_name(draft, draft.job.cwd), [] { return "the working directory"; });
}

Fallible<> add_staging(ViewDraft& draft) {
  PathSet folders;
  for (const std::string& output : draft.view.outputs) folders.emplace(parent_path(output));
  if (draft.is_rearranged()) {
    for (const auto& [path, entry] : draft.view.entries) {
      if (auto folder = writable_folder_that_lacks(draft, path)) folders.insert(std::move(*folder));
    }
  }
  std::vector<ViewEntry> staged;
  for (const std::string& folder : folders) {
    if (const auto added = stage_folder(draft, folder, staged); !added)
      return within("cannot produce anything in " + quote(folder), added.error());
  }
  for (ViewEntry& entry : staged) {
    RF_CHECK(check_nothing_is_in_the_way(draft, entry));
    draft.ask_for_own_tree();
    const std::string destination = entry.destination;
    draft.view.entries[destination] = std::move(entry);
  }
  return Ok{};
}

}  // namespace ringfence
