#include "shim/preload/import_inputs.hpp"

#include <sys/sysmacros.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/preload/python_command.hpp"

namespace ringfence {
namespace {

/// The C library, its loader and some thread pools read these without `getenv`. The others are
/// common, and listing them saves starting a template twice.
bool is_always_used(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"PYTHON", "LC_", "LD_", "MALLOC_", "GLIBC_", "OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_"});
  return is_among(name, "PATH HOME LANG LANGUAGE LOCPATH GCONV_PATH TZ TZDIR TMPDIR USER TERM") ||
         std::ranges::any_of(kPrefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_made_by_kernel(std::string_view path) {
  return is_within(path, "/proc") || is_within(path, "/sys") ||
         (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

Fallible<std::string> names_in(const std::string& directory) {
  std::vector<std::string> names;
  for (DirectoryEntry& entry : RF_TRY(list_directory(AT_FDCWD, directory)))
    names.push_back(std::move(entry.name));
  std::ranges::sort(names);
  return join(names, "/");
}

}  // namespace

FileVersion FileVersion::of(const View& view, const std::string& path, Depth depth, int parent) {
  struct statx status {};
  const char* name = parent >= 0 && path != "/" ? &path[path.rfind('/') + 1] : path.c_str();
  if (statx(parent, name, depth == Depth::link ? AT_SYMLINK_NOFOLLOW : 0, STATX_BASIC_STATS,
            &status) != 0)
    return {};
  const mode_t mode = status.stx_mode;
  const auto of_text = [&](const Fallible<std::string>& text) {
    return text ? FileVersion{mode, hash_text(*text)} : FileVersion();
  };
  if (S_ISLNK(mode)) return of_text(read_link(AT_FDCWD, path));
  if (!S_ISREG(mode) && (!S_ISDIR(mode) || depth != Depth::listing)) return {mode};
  if (std::ranges::count(view.files, path) > 0) return of_text(read_file(AT_FDCWD, path));
  const ViewEntry* entry = view.covering_or_base(path);
  const bool is_hosts = entry != nullptr && entry->kind == EntryKind::host;
  // The times of a merged directory, or of one that init made, say nothing of what it holds.
  if (S_ISDIR(mode) && (!is_hosts || has_beneath(view.entries, path)))
    return of_text(names_in(path));
  const dev_t device = is_hosts ? makedev(status.stx_dev_major, status.stx_dev_minor) : 0;
  if (depth == Depth::identity) return {mode, status.stx_ino, 0, 0, device};
  return {mode, status.stx_ino, static_cast<std::int64_t>(status.stx_size),
          in_nanoseconds(status.stx_ctime), device};
}

bool FileVersion::is_fresh() const { return is_within_a_tick(changed, clock_now(CLOCK_REALTIME)); }

void ImportedFiles::keep(const View& view, const std::string& path, FileVersion::Depth depth) {
  FileVersion version = FileVersion::of(view, path, depth);
  if (version.is_fresh()) {
    wait_for({}, std::chrono::milliseconds(20));
    version = FileVersion::of(view, path, depth);
  }
  used_[std::string(parent_path(path))][{path, depth}] =
      version.is_fresh() ? std::nullopt : std::optional(version);
}

void ImportedFiles::note_read(const View& view, const std::string& path, AccessKind kind,
                              bool follows) {
  using enum FileVersion::Depth;
  if (is_made_by_kernel(path)) return;
  const bool lists = kind == AccessKind::read && S_ISDIR(FileVersion::of(view, path, target).mode);
  const auto depth = lists ? listing : follows ? target : link;
  if (!used_[std::string(parent_path(path))].contains({path, depth})) keep(view, path, depth);
}

bool ImportedFiles::note_write(const JobContext& job, const std::string& path,
                               const PathAccess& access) {
  const auto seen = is_made_by_kernel(path) ? std::nullopt : job.find(path, access.follows);
  const ViewEntry* entry = seen ? job.view.covering_or_base(seen->path) : nullptr;
  if (entry == nullptr || !entry->takes_writes() ||
      (access.kind == AccessKind::add && seen->mode)) {
    note_read(job.view, path, AccessKind::look, access.follows);  // It will fail, or is a device's.
  } else if (entry->is_writable()) {
    written_.try_emplace(path, true).first->second &= access.only_appends;
  } else if (entry->is_scratch() && !seen->mode) {
    new_in_scratch_.insert(seen->path);
  } else {
    return new_in_scratch_.contains(seen->path);
  }
  return true;
}

void ImportedFiles::finish(const View& view) {
  using enum FileVersion::Depth;
  for (const std::string& path : new_in_scratch_) written_[path] = false;
  // What the import wrote must stay as the import left it. Other imports may append to a log too.
  for (const auto& [path, only_appended] : written_) {
    std::size_t looks = 0;
    for (const auto depth : {link, target, listing})
      looks += used_[std::string(parent_path(path))].erase({path, depth});
    if (!new_in_scratch_.contains(path))
      keep(view, path, only_appended && looks == 0 ? identity : target);
  }
  drop_redundant();
}

bool ImportedFiles::has_read(const std::string& path) const {
  const auto versions = used_.find(parent_path(path));
  return versions != used_.end() && versions->second.contains({path, FileVersion::Depth::target});
}

void ImportedFiles::drop_redundant() {
  using enum FileVersion::Depth;
  PathSet listed;
  for (const auto& [directory, versions] : used_) {
    for (const auto& [place, version] : versions) {
      if (place.second == listing) listed.insert(place.first);
    }
  }
  for (auto& [directory, versions] : used_) {
    const bool is_listed = listed.contains(directory);
    std::erase_if(versions, [&](const auto& each) {
      const auto& [path, depth] = each.first;
      if (depth == target && listed.contains(path)) return true;
      // A new name would change the listing.
      struct stat status {};
      return is_listed && each.second == FileVersion() && lstat(path.c_str(), &status) != 0;
    });
  }
}

std::optional<std::string> ImportedFiles::first_change(const View& view) const {
  for (const auto& [directory, versions] : used_) {
    // This runs for every job, and most of a look-up's time goes to the directories on the way.
    const Fd parent(versions.size() > 2 ? open(directory.c_str(), O_PATH | O_CLOEXEC) : -1);
    for (const auto& [place, version] : versions) {
      if (FileVersion::of(view, place.first, place.second, parent.get()) != version)
        return place.first;
    }
  }
  return std::nullopt;
}

std::optional<std::string> ImportedFiles::remove_scratch_files() const {
  std::optional<std::string> first;
  const auto root = open_at(AT_FDCWD, "/", O_PATH);
  for (const std::string& path : new_in_scratch_) {
    if (struct stat status{}; !root || lstat(path.c_str(), &status) != 0) continue;
    if (!first) first = path;
    // The import may have made a symlink on the way, which must not lead init out of the scratch.
    const auto parent = open_without_links(root->get(), std::string(parent_path(path)));
    if (parent) remove_tree(parent->get(), std::string(last_name(path)));
  }
  return first;
}

void SearchedNames::add_module(std::string name) {
  modules_.insert(std::move(name));
  listed_.reset();
}

void SearchedNames::add_entry(std::string name) {
  entries_.insert(std::move(name));
  listed_.reset();
}

std::vector<std::string> SearchedNames::found_in(const View& view, const std::string& directory) {
  const std::pair now{directory, FileVersion::of(view, directory, FileVersion::Depth::listing)};
  if (listed_ != now) {
    candidates_.clear();
    const auto entries = list_directory(AT_FDCWD, directory);
    for (const auto& [name, type] : entries ? *entries : std::vector<DirectoryEntry>()) {
      if (entries_.contains(name)) candidates_.push_back(join_path(directory, name));
      if (!modules_.contains(std::string_view(name).substr(0, name.find('.')))) continue;
      if (const std::string file = python_module_file(name); !file.empty())
        candidates_.push_back(join_path(directory, file));
    }
    std::ranges::sort(candidates_);
    listed_ = now.second.is_fresh() ? std::nullopt : std::optional(now);
  }
  std::vector<std::string> found = candidates_;
  std::erase_if(found, [](const std::string& path) { return access(path.c_str(), F_OK) != 0; });
  return found;
}

std::vector<std::string> UsedVariables::among(const std::vector<std::string>& entries) const {
  std::vector<std::string> used;
  for (const std::string_view entry : entries) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if (uses_all_ || is_always_used(name) || names_.contains(name)) used.emplace_back(entry);
  }
  std::ranges::sort(used);
  return used;
}

}  // namespace ringfence
