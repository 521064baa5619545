#include "core/policy/view_files.hpp"

#include <algorithm>
#include <cerrno>

#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// A dummy identity for files that exist in the view. An empty identity means a missing file.
constexpr FileIdentity kPlanned{1, 1};

}  // namespace

Fallible<FoundFile> ViewFiles::find(const std::string& path) {
  is_placing_ = false;
  return find_file({*this}, path);
}

Fallible<FoundFile> ViewFiles::place_for(const std::string& path) {
  is_placing_ = true;
  return find_file({*this}, path);
}

Fallible<FoundFile> ViewFiles::on_host(const ViewEntry& cover, const std::string& path) const {
  if (cover.shows_host()) return find_itself(draft_.inputs.files, cover.host_path_of(path));
  if (cover.stack == nullptr) return bare_reason(ENOENT);
  const auto merged = RF_TRY(draft_.layers.find(*cover.stack, path));
  return merged.empty() ? Fallible<FoundFile>(bare_reason(ENOENT)) : merged.front();
}

bool ViewFiles::is_as_on_host(const std::string& path) const {
  const ViewEntry* cover = draft_.view.covering_or_base(path);
  if (cover == nullptr || cover->destination == path || draft_.view.has_root()) return false;
  for (; cover != nullptr; cover = draft_.view.covering(parent_path(cover->destination))) {
    if (!cover->shows_host() || cover->source.path != cover->destination) return false;
  }
  return true;
}

Fallible<FoundFile> ViewFiles::find_direct(const std::string& path) const {
  if (normal_path(path) == path && is_as_on_host(path)) {
    if (const auto found = draft_.inputs.files.find_direct(path))
      return FoundFile{path, kPlanned, found->type, found->executable};
  }
  // ELOOP makes `find_file` fall back to resolving one name at a time.
  return bare_reason(ELOOP);
}

Fallible<FoundFile> ViewFiles::through_entry(const std::string& path) const {
  const ViewEntry* cover = draft_.view.covering_or_base(path);
  if (cover != nullptr && cover->destination == path) {
    const bool is_own_directory = cover->is_scratch() || cover->kind == EntryKind::terminals;
    return FoundFile{path, kPlanned, is_own_directory ? FileType::directory : cover->source.type,
                     cover->source.executable};
  }
  if (cover == nullptr) return bare_reason(ENOENT);
  const FoundFile found = RF_TRY(on_host(*cover, path));
  return FoundFile{path, kPlanned, found.type, found.executable};
}

const std::string* ViewFiles::own_link(const std::string& path) const {
  for (const Links* links : {&draft_.base().links, &draft_.view.links}) {
    if (const auto found = links->find(path); found != links->end()) return &found->second;
  }
  return nullptr;
}

bool ViewFiles::holds_anything(const std::string& path) const {
  return draft_.base().has_within(path) || has_beneath(draft_.view.entries, path) ||
         has_beneath(draft_.view.links, path);
}

Fallible<FoundFile> ViewFiles::find_in(const FoundFile* directory, const std::string& name) const {
  if (directory != nullptr && !directory->is_directory()) return bare_reason(ENOTDIR);
  const std::string path =
      normal_path(join_path(directory != nullptr ? directory->path : "/", name));
  auto place = through_entry(path);
  if (place || place.error().code != ENOENT) return place;
  if (own_link(path) != nullptr) return FoundFile{path, kPlanned, FileType::link};
  if (holds_anything(path)) return FoundFile{path, kPlanned, FileType::directory};
  if (is_placing_) return FoundFile{path, {}, FileType::directory};
  return place;
}

Fallible<std::string> ViewFiles::target_of(const FoundFile& link) const {
  if (!through_entry(link.path)) {
    const std::string* target = own_link(link.path);
    return target != nullptr ? Fallible<std::string>(*target) : bare_reason(ENOENT);
  }
  const std::string host_path =
      RF_TRY(on_host(*draft_.view.covering_or_base(link.path), link.path)).path;
  if (is_placing_) RF_CHECK(draft_.wary().check_link(host_path));
  return draft_.inputs.files.target_of(RF_TRY(find_itself(draft_.inputs.files, host_path)));
}

}  // namespace ringfence
