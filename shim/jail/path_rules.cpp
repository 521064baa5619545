#include "shim/jail/path_rules.hpp"

#include <dirent.h>

#include <algorithm>
#include <cassert>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Withholding a file takes a rule for each sibling. More than this would cost more than a spawn.
constexpr std::size_t kMostNeighbours = 4096;

bool is_crowded(const std::string& directory) {
  const auto entries = list_directory(AT_FDCWD, directory);
  return entries && entries->size() > kMostNeighbours;
}

}  // namespace

PathRules::Summary PathRules::summarise(const View& view) {
  Summary summary;
  for (const auto& [path, grant] : view.entries) {
    // Landlock can allow a file, but cannot show it at another path.
    assert(grant.destination == grant.source.path);
    summary.emplace_back(path, grant.source.identity, grant.kind, grant.access);
  }
  return summary;
}

Fallible<PathRules::Withheld> PathRules::withheld_by(const Host& host, const View& view) {
  Withheld withheld{{host.scratch->path(), false}};
  for (const auto& [path, grant] : view.entries) {
    if (!grant.is_withheld()) continue;
    const std::string directory(parent_path(path));
    const ViewEntry* above = view.covering(directory);
    const bool in_write_grant = above != nullptr && above->is_writable();
    if (grant.kind == EntryKind::guarded && (in_write_grant || is_crowded(directory))) {
      exposes_protected_ = true;
    } else if (in_write_grant) {
      return Fault{Stage::grant, ENOTSUP,
                   "the landlock jail cannot hide " + quote(path) + " inside the write grant " +
                       quote(above->source.path) +
                       "; grant the directories beside it instead, or use --jail namespace"};
    } else {
      withheld[path] = grant.source.is_directory();
    }
  }
  return withheld;
}

Fallible<> PathRules::allow_reading(int fd, const std::string& path, bool is_directory,
                                    const Withheld& withheld) {
  if (withheld.contains(path)) return Ok{};
  bool holds_any = false;
  bool may_list = true;
  for (const auto& [other, names_are_secret] : withheld) {
    holds_any = holds_any || is_beneath(other, path);
    may_list = may_list && !(names_are_secret && is_beneath(other, path));
  }
  if (!holds_any) return ruleset_.allow(fd, Rights::read, is_directory);

  if (may_list) RF_CHECK(ruleset_.allow(fd, Rights::list, true));
  const MetadataSnapshot snapshot = MetadataSnapshot::of_last_change(AT_FDCWD, path);
  listed_directories_.emplace_back(path, snapshot.is_fresh() ? MetadataSnapshot() : snapshot);
  for (const auto& [name, type] : RF_TRY(list_directory(fd, "."))) {
    if (type == DT_LNK) continue;
    const auto entry = open_at(fd, name, O_PATH | O_NOFOLLOW | (type == DT_DIR ? O_DIRECTORY : 0));
    if (!entry && is_shortage(entry.error().code)) return entry.error();
    if (entry)
      RF_CHECK(allow_reading(entry->get(), join_path(path, name), type == DT_DIR, withheld));
  }
  return Ok{};
}

Fallible<> PathRules::allow_system(const Host& host, Withheld withheld) {
  for (const auto& [path, entry] : host.tree.private_files.entries()) withheld.emplace(path, false);
  std::vector<std::string> trees{"/proc"};
  for (const ViewEntry& entry : host.tree.base.entries) {
    if (entry.kind == EntryKind::host) trees.push_back(entry.source.path);
    if (entry.kind != EntryKind::device) continue;
    const Fd device = RF_TRY(open_at(AT_FDCWD, entry.source.path, O_PATH));
    RF_CHECK(ruleset_.allow(device.get(), Rights::device, false));
  }
  for (const std::string& tree : trees) {
    const auto hides_tree = [&](const auto& entry) { return is_within(tree, entry.first); };
    if (std::ranges::any_of(withheld, hides_tree)) continue;
    RF_CHECK(allow_reading(RF_TRY(open_at(AT_FDCWD, tree, O_PATH)).get(), tree, true, withheld));
  }
  return Ok{};
}

Fallible<PathRules> PathRules::build(const Host& host, const View& view) {
  PathRules rules;
  rules.ruleset_ = RF_TRY(Ruleset::create(host.landlock, HostSockets::none));
  rules.summary_ = summarise(view);
  const Withheld withheld = RF_TRY(rules.withheld_by(host, view));
  RF_CHECK(rules.allow_system(host, withheld));
  for (const auto& [path, grant] : view.entries) {
    const FoundFile& place = grant.source;
    if (grant.is_withheld()) continue;
    const Fd file = RF_TRY(open_again(host.tree.root.get(), place));
    // If the host has just replaced the file, the rule is for the new file, so do not reuse it.
    if (identity_of(file.get()) != place.identity) rules.is_outdated_ = true;
    RF_CHECK(grant.is_writable()
                 ? rules.ruleset_.allow(file.get(), Rights::write, place.is_directory())
                 : rules.allow_reading(file.get(), path, place.is_directory(), withheld));
  }
  return rules;
}

bool PathRules::fits(const View& view) const {
  return !is_outdated_ && summary_ == summarise(view) &&
         std::ranges::all_of(listed_directories_, [](const auto& entry) {
           return entry.second.matches(MetadataSnapshot::of_last_change(AT_FDCWD, entry.first));
         });
}

}  // namespace ringfence
