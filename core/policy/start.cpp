// Where a job starts, and which program it runs.
#include <algorithm>
#include <cerrno>

#include "core/policy/breadth.hpp"
#include "core/policy/draft.hpp"
#include "core/policy/program.hpp"
#include "core/policy/view_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fault cannot_start(const ViewDraft& draft, const Fault& why) {
  return {Stage::cwd, why.code, "cannot start in " + quote(draft.job.cwd) + ": " + why.message};
}

bool is_relative(const std::string& path) { return !path.starts_with('/'); }

bool has_relative_files(const Launch& launch) {
  return std::ranges::any_of(launch.files, is_relative, &FileToPlace::path);
}

bool wants_its_home(const Launch& launch) {
  return !launch.has_cwd &&
         (has_relative_files(launch) || std::ranges::any_of(launch.job.collect, is_relative));
}

/// Whether the job has an entry at or above `path` that is not the host's file of the same name.
bool is_shadowed(const ViewDraft& draft, const std::string& path) {
  const ViewEntry* cover = draft.view.covering(path);
  return cover != nullptr && (!cover->shows_host() || cover->source.path != cover->destination);
}

/// Resolves `cwd` if it names a directory of the sandbox, such as a mount, and not the host's.
Fallible<std::optional<std::string>> own_directory_at_cwd(const ViewDraft& draft) {
  if (!draft.is_rearranged() && draft.job.collect.empty()) return std::optional<std::string>();
  const auto place = ViewFiles(draft).place_for(draft.job.cwd);
  if (!place && is_shadowed(draft, normal_path(draft.job.cwd))) return place.error();
  if (!place || ViewFiles::is_missing(*place)) return std::optional<std::string>();
  const ViewEntry* cover = draft.view.covering_or_base(place->path);
  const bool is_scratch = cover != nullptr && cover->is_scratch() &&
                          cover->destination == place->path && place->path != kVarTmp;
  // A `cwd` inherited from the caller means the host's, even if the `root` has the same path.
  const bool is_own = is_shadowed(draft, place->path)
                          ? draft.launch.has_cwd || cover->origin == Origin::mount
                          : draft.launch.has_cwd && (is_scratch || place->path == "/");
  if (is_own && !place->is_directory()) return Fault{Stage::cwd, ENOTDIR, errno_text(ENOTDIR)};
  return is_own ? std::optional(place->path) : std::nullopt;
}

bool holds_an_output(const ViewDraft& draft, const std::string& directory) {
  const auto is_moved = [](const ViewLocation& each) {
    return each.through->origin == Origin::mount;
  };
  return std::ranges::any_of(draft.outputs, [&](const std::string& output) {
    return is_beneath(output, directory) &&
           std::ranges::none_of(draft.locations_of(std::string(parent_path(output))), is_moved);
  });
}

/// Whether the job should start in this ungranted directory, for the files or grants beneath it.
bool is_kept_for_its_contents(const ViewDraft& draft, const std::string& directory) {
  if (holds_an_output(draft, directory)) return true;
  if (!draft.launch.has_cwd) return false;
  return has_relative_files(draft.launch) ||
         (directory == "/" ? !draft.view.entries.empty()
                           : has_beneath(draft.view.entries, directory));
}

bool must_stay_ungranted(const ViewDraft& draft, const std::string& directory) {
  // With a `root`, granting one of the host's system directories would cover the root's version.
  return is_too_broad(directory, draft.launch.home) ||
         is_too_broad(directory, draft.inputs.user_home) ||
         is_too_broad(directory, draft.inputs.passwd_home) ||
         (draft.view.has_root() && draft.inputs.base.shows(directory));
}

Fallible<> start_on_host(ViewDraft& draft, FoundFile place) {
  const std::string& cwd = draft.cwd;
  const bool is_seen = draft.is_visible(cwd) && !is_shadowed(draft, cwd);
  if (draft.inputs.jail == Jail::none || is_seen || (cwd == "/" && draft.grants_whole_host)) {
    draft.view.links.merge(place.links);
  } else if (draft.job.read_cwd && !must_stay_ungranted(draft, cwd)) {
    RF_CHECK(draft.grant(std::move(place), Access::read));
  } else if (draft.job.read_cwd && draft.base().has_home) {
    draft.view.cwd_is_ungranted = true;
    draft.view.start = cwd;
    return Ok{};
  } else if (draft.base().has_home && !is_kept_for_its_contents(draft, cwd)) {
    return Ok{};
  }
  draft.view.start = draft.has_moved_any() ? RF_TRY(ViewFiles(draft).place_for(cwd)).path : cwd;
  return Ok{};
}

std::optional<Fallible<FoundFile>> find_in_view(const ViewDraft& draft, const std::string& path) {
  auto place = ViewFiles(draft).find(path);
  if (place) place->links.clear();
  if (place || draft.view.has_root() || is_shadowed(draft, normal_path(path))) return place;
  return std::nullopt;
}

}  // namespace

Fallible<> choose_start(ViewDraft& draft) {
  const bool at_home = wants_its_home(draft.launch);
  const auto own = at_home ? std::optional<std::string>() : own_directory_at_cwd(draft);
  if (!own) return cannot_start(draft, own.error());
  if (*own) {
    draft.view.start = draft.cwd = **own;
    return Ok{};
  }
  auto place = find_file(draft.wary(), draft.job.cwd);
  if (place && !place->is_directory()) place = Fault{Stage::cwd, ENOTDIR, errno_text(ENOTDIR)};
  if (place) {
    draft.cwd = place->path;
    return at_home ? Ok{} : start_on_host(draft, std::move(*place));
  }
  const auto in_view = ViewFiles(draft).place_for(draft.job.cwd);
  if (!draft.is_rearranged() || !in_view || !is_kept_for_its_contents(draft, in_view->path))
    return cannot_start(draft, place.error());
  draft.view.start = draft.cwd = in_view->path;
  return Ok{};
}

void move_ungranted_cwd(ViewDraft& draft) {
  View& view = draft.view;
  view.cwd_is_ungranted = view.cwd_is_ungranted && !view.start.empty();
  if (!view.cwd_is_ungranted || draft.inputs.jail != Jail::namespaces) return;
  const ViewEntry* cover = draft.view.covering_or_base(view.start);
  const bool is_staging = cover != nullptr && cover->kind == EntryKind::staging;
  const bool is_free = cover == nullptr || cover->is_scratch() || is_staging;
  if (is_staging && cover->destination == view.start) return;
  if (is_free && !draft.base().has_within(view.start) && !is_within(view.start, "/proc")) return;
  // Add symlinks, so that relative paths still lead to the grants beneath the old directory.
  for (const auto& [path, entry] : range_beneath(view.entries, view.start)) {
    std::string_view top = path;
    while (parent_path(top) != view.start) top = parent_path(top);
    view.links.try_emplace(join_path(kUngrantedCwd, last_name(top)), top);
  }
  view.start = kUngrantedCwd;
}

void keep_directory_alias(ViewDraft& draft) {
  if (draft.launch.directory_alias.empty()) return;
  auto place = find_file(draft.wary(), draft.launch.directory_alias);
  if (!place || is_shadowed(draft, place->path)) return;
  if (!draft.is_visible(place->path) && !has_beneath(draft.view.entries, place->path)) return;
  const auto is_produced = [&](const auto& link) {
    return member_at_or_above(draft.outputs, link.first) != nullptr;
  };
  if (std::ranges::none_of(place->links, is_produced)) draft.view.links.merge(place->links);
}

Fallible<std::string> choose_program(ViewDraft& draft) {
  const std::string& name = draft.job.argv[0];
  if (draft.view.start.empty() && !draft.launch.files.empty() &&
      name.find('/') != std::string::npos) {
    std::string at_home = normal_path(join_path(kPrivateHome, name));
    if (draft.view.entries.contains(at_home)) return at_home;
  }
  Visibility visibility{[&](const std::string& path) {
                          return draft.inputs.jail == Jail::none || draft.is_visible(path) ||
                                 draft.base().links.contains(path);
                        },
                        draft.base().grants_program};
  if (draft.is_rearranged())
    visibility.find_in_view = [&](const std::string& path) { return find_in_view(draft, path); };
  auto program = find_program(draft.wary(), draft.launch, draft.cwd, visibility);
  if (!program) {
    Fault error = program.error();
    if (error.code == ENOENT && draft.view.has_root()) {
      error.message += "; the root " + (draft.job.root.empty() ? "" : quote(draft.job.root) + ' ') +
                       "lacks it, so install it there or mount it";
    }
    return error;
  }
  if (!program->place || !visibility.grants_program) return program->path;
  if (draft.is_visible(program->place->path) || program->place->type != FileType::file) {
    draft.view.links.merge(program->place->links);
  } else {
    RF_CHECK(draft.grant(std::move(*program->place), Access::read));
  }
  return program->path;
}

}  // namespace ringfence
