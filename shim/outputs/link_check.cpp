#include "shim/outputs/link_check.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Whether ".." follows a name. If that name is missing, nobody can tell where the path will lead.
bool turns_back(std::string_view target) {
  const auto parts = split(target, '/');
  const auto name =
      std::ranges::find_if(parts, [](auto part) { return part != ".." && part != "."; });
  return std::find(name, parts.end(), "..") != parts.end();
}

}  // namespace

Fallible<FoundFile> LinkCheck::find_direct(const std::string& /*path*/) const {
  return bare_reason(ELOOP);  // This makes the look-up go one component at a time.
}

Fallible<FoundFile> LinkCheck::find_in(const FoundFile* directory, const std::string& name) const {
  const std::string above = directory != nullptr ? directory->path : "/";
  const std::string path = join_path(above, name);
  if (withheld_.contains(path)) return bare_reason(EPERM);
  const auto staging = stagings_.find(above);
  if (staging == stagings_.end() || !published_.contains(path))
    return files_.find_in(directory, name);
  Fd fresh = RF_TRY(checked_fd(fcntl(staging->second.fresh.get(), F_DUPFD_CLOEXEC, 0), Stage::file,
                               "copy a descriptor"));
  const FoundFile staged{.path = above,
                         .held = std::make_shared<HeldFile>(HeldFile{std::move(fresh)})};
  return files_.find_in(&staged, name);
}

void LinkCheck::index_view() {
  for (const auto& [destination, entry] : view_.entries) {
    if (entry.is_withheld()) withheld_.insert(entry.source.path);
    if (entry.access != Access::none && (entry.shows_host() || entry.kind == EntryKind::staging))
      by_source_.emplace(entry.source.path, &entry);
  }
  for (const std::string& output : view_.outputs) {
    if (!published_.contains(output)) withheld_.insert(output);
  }
}

/// Whether the job saw the host's `path`, and all beneath it, at `place` through `entry`.
bool LinkCheck::shows_all_at(const ViewEntry* entry, const std::string& path,
                             const std::string& place) const {
  const auto beneath = range_beneath(view_.entries, place);
  return view_.covering(place) == entry &&
         std::all_of(beneath.begin(), beneath.end(), [&](const auto& inner) {
           return inner.second.source.path == moved_path(inner.first, place, path);
         });
}

/// Jobs see only those files of /etc that any user could read. A directory there may hold others.
bool LinkCheck::is_public(const std::string& path) const {
  for (std::string_view each = path; each != "/"; each = parent_path(each)) {
    struct stat status {};
    if (fstatat(host_.root.get(), from_root(std::string(each)).c_str(), &status, 0) != 0 ||
        (each == path ? !S_ISREG(status.st_mode) || (status.st_mode & S_IROTH) == 0
                      : (status.st_mode & S_IXOTH) == 0))
      return false;
  }
  return true;
}

bool LinkCheck::is_shown(const std::string& path) const {
  if (range_beneath(withheld_, path).count() > 0 || is_within(path, "/proc")) return false;
  if (is_within(path, "/etc") && !is_public(path)) return false;
  const ViewEntry* own = view_.covering(path);
  if (own != nullptr && own->kind == EntryKind::generated) return view_.base->shows(path);
  if (view_.base->shows(path) && shows_all_at(nullptr, path, path)) return true;
  for (std::string_view source = path; source != "/"; source = parent_path(source)) {
    const auto [first, last] = by_source_.equal_range(source);
    if (std::any_of(first, last, [&](const auto& each) {
          return shows_all_at(each.second, path,
                              moved_path(path, source, each.second->destination));
        }))
      return true;
  }
  return std::ranges::any_of(view_.stacks, [&](const auto& stack) {
    return std::ranges::any_of(stack->layers, [&](const FoundFile& layer) {
      if (!is_within(path, layer.path)) return false;
      const std::string place = moved_path(path, layer.path, stack->destination);
      const ViewEntry* cover = view_.covering(place);
      return cover != nullptr && cover->stack == stack.get() && shows_all_at(cover, path, place);
    });
  });
}

bool LinkCheck::allows(const std::string& link, std::string_view target) {
  if (!std::exchange(is_indexed_, true)) index_view();
  const auto file = find_file({*this}, link);
  if (!file) {
    const auto last = last_place_on({*this}, link);
    return file.error().code != EPERM && file.error().code != EXDEV && !turns_back(target) &&
           last && member_at_or_above(published_, last->path) != nullptr;
  }
  if (member_at_or_above(published_, file->path) != nullptr || file->path == "/dev/null")
    return true;
  if (file->is_special() || !user_may(descriptor_of(*file), R_OK) || !is_shown(file->path))
    return false;
  linking_outputs_.insert(*member_at_or_above(published_, link));
  return true;
}

}  // namespace ringfence
