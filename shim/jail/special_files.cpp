#include "shim/jail/special_files.hpp"

#include <dirent.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostDirectoriesSearched = 64;
constexpr std::size_t kMostNamesSearched = 10'000;
constexpr std::size_t kMostNamesListedAgain = 1000;
constexpr std::size_t kMostListingsKept = 4096;
/// Each covered file takes one of init's descriptors.
constexpr std::size_t kMostFilesCovered = 128;
constexpr const char* kPipesOutsideScratch = "/ringfence-pipes";

/// Whether the job may write a directory above `path`, and so has a Landlock rule there.
bool lies_in_scratch(const View& view, const BaseView& base, std::string_view path) {
  const ViewEntry* of_base = base.covering(path);
  if (of_base != nullptr && of_base->is_scratch() && view.covering(of_base->destination) == nullptr)
    return true;
  for (const ViewEntry* above = view.covering(parent_path(path)); above != nullptr;
       above = view.covering(parent_path(above->destination))) {
    if (above->takes_writes()) return true;
  }
  return false;
}

}  // namespace

bool SpecialFiles::refresh(Listing& listing, const std::string& directory, bool is_bounded) const {
  const MetadataSnapshot snapshot =
      MetadataSnapshot::of_last_change(host_.root.get(), from_root(directory));
  if (listing.snapshot.matches(snapshot)) return true;
  if (is_bounded && listing.names > kMostNamesListedAgain) return false;
  listing = {snapshot.is_fresh() ? MetadataSnapshot() : snapshot};
  if (auto entries = list_directory(host_.root.get(), from_root(directory), O_NOFOLLOW)) {
    listing.names = entries->size();
    std::ranges::copy_if(*entries, std::back_inserter(listing.entries), [](const auto& each) {
      return each.type == DT_DIR || each.type == DT_FIFO || each.type == DT_SOCK;
    });
  }
  return true;
}

Fallible<> SpecialFiles::cover(View& view, const ViewEntry& grant, const std::string& path) {
  auto file = host_.files().find_direct(grant.host_path_of(path));
  if (!file || !file->is_special()) return Ok{};
  file->held.reset();
  ViewEntry entry{EntryKind::guarded, *file, path, Access::none};
  if (file->type == FileType::pipe) {
    // The job may still read the pipe: it becomes a symlink to a mount outside scratch space.
    const std::string moved = join_path(kPipesOutsideScratch, hash_text_wide(path));
    RF_CHECK(store_.add(moved, {Node::Type::link, moved}));
    view.entries.emplace(moved, ViewEntry{EntryKind::host, std::move(*file), moved});
    entry = GeneratedFiles::entry_for(moved, FileType::link, path);
  }
  view.entries.emplace(path, std::move(entry));
  has_covered_ = true;
  return Ok{};
}

void SpecialFiles::run(Search& search, const View& view) {
  const bool is_bounded = !(rules_.is_strict && search.finds_pipes);
  std::size_t names = 0;
  bool is_too_large = false;
  for (std::size_t next = 0; next < search.queue.size() && !is_too_large; ++next) {
    const auto [grant, directory] = search.queue[next];
    const std::string on_host = grant->host_path_of(directory);
    Listing& listing = listings_[on_host];
    search.is_complete &= refresh(listing, on_host, is_bounded);
    names += listing.names;
    for (const auto& [name, type] : listing.entries) {
      if (type == DT_DIR && is_bounded &&
          (search.queue.size() >= kMostDirectoriesSearched || names > kMostNamesSearched)) {
        is_too_large = true;
        continue;
      }
      std::string path = join_path(directory, name);
      if (view.entries.contains(path)) continue;
      if (type == DT_DIR) {
        search.queue.push_back({grant, std::move(path)});
      } else if (search.found.size() == kMostFilesCovered) {
        search.is_complete = false;
      } else if (type == DT_FIFO ? search.finds_pipes : search.finds_sockets) {
        search.found.push_back({grant, std::move(path)});
      }
    }
  }
  search.is_complete &= !is_too_large;
}

Fallible<Features> SpecialFiles::mask_in(View& view) {
  has_covered_ = false;
  if (listings_.size() > kMostListingsKept) listings_.clear();
  Search in_scratch{.finds_pipes = true, .finds_sockets = rules_.covers_sockets};
  Search elsewhere{.finds_sockets = true};
  for (const auto& [path, entry] : view.entries) {
    if (entry.kind != EntryKind::host || entry.is_writable() || !entry.source.is_directory())
      continue;
    (lies_in_scratch(view, host_.base, path) ? in_scratch : elsewhere)
        .queue.push_back({&entry, path});
  }
  Features unenforced;
  // Covers cannot be complete: a socket can appear after the search, as when a server restarts.
  if (rules_.covers_sockets && !(in_scratch.queue.empty() && elsewhere.queue.empty()))
    unenforced.add({Feature::named_sockets});
  run(in_scratch, view);
  if (!in_scratch.is_complete) unenforced.add({Feature::named_pipes});
  if (rules_.covers_sockets) run(elsewhere, view);
  for (const Search* search : {&in_scratch, &elsewhere}) {
    for (const auto& [grant, path] : search->found) RF_CHECK(cover(view, *grant, path));
  }
  return unenforced;
}

Fallible<Features> SpecialFiles::check_beside_outputs(const View& view, const Stagings& stagings) {
  Search search{.finds_pipes = true};
  if (stagings.empty()) return Features();
  for (const auto& [path, entry] : view.entries) {
    if (entry.kind == EntryKind::staging && entry.access != Access::none &&
        entry.origin != Origin::base && !entry.is_in_overlay &&
        !stagings.at(entry.source.path).is_layered)
      search.queue.push_back({&entry, path});
  }
  Features unenforced;
  if (rules_.covers_sockets && !search.queue.empty()) unenforced.add({Feature::named_sockets});
  run(search, view);
  if (!search.found.empty()) {
    const auto& [grant, path] = search.found.front();
    return Fault{Stage::grant, EACCES,
                 "cannot keep the job from writing to the named pipe " +
                     quote(grant->host_path_of(path)) +
                     " beside its outputs; grant it with --write, hide it, or put the outputs in a "
                     "directory of their own"};
  }
  if (!search.is_complete) unenforced.add({Feature::named_pipes});
  return unenforced;
}

}  // namespace ringfence
