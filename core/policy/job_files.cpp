// Where `files` are put, and where `collect` looks.
#include <algorithm>
#include <cerrno>

#include "core/policy/draft.hpp"
#include "core/policy/view_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

std::string from_start(const ViewDraft& draft, const std::string& path) {
  return tidy_path(join_path(draft.view.start.empty() ? kPrivateHome : draft.view.start, path));
}

bool is_at_home(const std::string& path) { return is_beneath(normal_path(path), kPrivateHome); }

Fallible<std::string> place_file(ViewDraft& draft, const FileToPlace& file) {
  const bool has_own_mounts = draft.inputs.jail == Jail::namespaces;
  // Without a mount namespace init writes on the host, where ".." could follow a symlink.
  const std::string path = tidy_path(from_start(draft, file.path), has_own_mounts);
  if (!has_own_mounts && !is_at_home(path)) {
    return Fault{Stage::jail, ENOTSUP,
                 "this jail has room for files only in the job's private home; give a relative "
                 "path and no cwd, or use --jail namespace"};
  }
  return draft.resolve_and_add({EntryKind::given,
                                {.type = FileType::file, .executable = file.executable},
                                path,
                                Access::read,
                                Origin::mount});
}

/// Resolves a path of `collect`. The result is empty if the job could not read that path.
Fallible<std::string> collected_path(const ViewDraft& draft, const std::string& named) {
  const std::string path = from_start(draft, named);
  const bool has_own_mounts = draft.inputs.jail == Jail::namespaces;
  if (!has_own_mounts && is_at_home(path)) return normal_path(path);
  const std::string directory(parent_path(path));
  auto place = draft.inputs.jail == Jail::none ? find_file(draft.wary(), directory)
                                               : ViewFiles(draft).place_for(directory);
  if (!place && !is_out_of_reach(place.error().code)) return place.error();
  if (!place) return std::string();
  std::string found = normal_path(join_path(place->path, last_name(path)));
  const ViewEntry* cover = draft.view.covering_or_base(found);
  if (is_within(found, "/proc") || (cover != nullptr && cover->is_withheld())) return std::string();
  return cover != nullptr || draft.inputs.jail != Jail::landlock ? found : std::string();
}

/// Whether init can write the file instead of mounting it. The file must lie in scratch space or an
/// overlay, and not beneath a subdirectory that leads to a mount or a link (`on_the_way`).
bool lies_in_scratch(const ViewDraft& draft, const std::string& path,
                     const std::set<std::string>& on_the_way) {
  if (draft.inputs.jail != Jail::namespaces) return true;
  const ViewEntry* cover = draft.view.covering_or_base(parent_path(path));
  if (cover == nullptr || (!cover->is_scratch() && cover->kind != EntryKind::overlay)) return false;
  for (auto directory = parent_path(path); directory != cover->destination;
       directory = parent_path(directory)) {
    if (on_the_way.contains(std::string(directory))) return false;
  }
  return true;
}

}  // namespace

Fallible<> place_files(ViewDraft& draft) {
  for (const FileToPlace& file : draft.launch.files) {
    auto path = place_file(draft, file);
    if (!path) return within("cannot give the job the file " + quote(file.path), path.error());
    draft.view.files.push_back(std::move(*path));
  }
  return Ok{};
}

Fallible<> find_collected(ViewDraft& draft) {
  for (const std::string& path : draft.job.collect) {
    auto found = collected_path(draft, path);
    if (!found) return within("cannot collect " + quote(path), found.error());
    draft.view.collect.push_back(std::move(*found));
  }
  return Ok{};
}

void write_files_in_scratch(ViewDraft& draft) {
  if (draft.view.files.empty()) return;
  std::set<std::string> on_the_way;
  const auto note_directories_above = [&](std::string_view path) {
    do {
      path = parent_path(path);
    } while (on_the_way.emplace(path).second);
  };
  for (const auto& [path, entry] : draft.view.entries) {
    if (entry.kind != EntryKind::given) note_directories_above(path);
  }
  for (const auto& [path, target] : draft.view.links) note_directories_above(path);
  for (const std::string& path : draft.view.files) {
    if (lies_in_scratch(draft, path, on_the_way)) draft.view.entries.erase(path);
  }
}

}  // namespace ringfence
