#include "core/policy/denial_list.hpp"

#include <algorithm>
#include "core/policy/breadth.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

/// A directory is granted whole once this many of its entries lead to something denied.
constexpr std::size_t kChildrenToFold = 4;
constexpr std::size_t kMostTargetsOfOneCure = 10;
constexpr std::size_t kMostNotedBytes = 1U << 20U;
/// Keeps a report within one frame.
constexpr std::size_t kMostDenialBytes = 32U << 10U;

/// The paths that need one kind of grant, such as --read.
class GrantTree {
 public:
  void add(std::string_view path) {
    wanted_.emplace(path);
    for (; path != "/"; path = parent_path(path)) children_[parent_path(path)].insert(path);
  }

  /// The highest directory above `path` that is worth granting whole, or else `path` itself.
  std::string widest(std::string_view path, std::string_view home) const {
    std::string_view chosen = path;
    for (path = parent_path(path); !is_too_broad_to_suggest(path, home); path = parent_path(path)) {
      if (wanted_.contains(path) || children_.at(path).size() >= kChildrenToFold) chosen = path;
    }
    return std::string(chosen);
  }

 private:
  std::set<std::string_view> wanted_;
  std::map<std::string_view, std::set<std::string_view>> children_;
};

void bound_denials(std::vector<Denial>& denials) {
  std::stable_partition(denials.begin(), denials.end(),
                        [](const Denial& denial) { return denial.cure.has_value(); });
  std::size_t bytes = 0;
  std::size_t count = 0;
  std::erase_if(denials, [&](const Denial& denial) {
    bytes += denial.target.size() + denial.cure.value_or("").size();
    return ++count > kMostDenials || bytes > kMostDenialBytes;
  });
}

}  // namespace

std::string Cure::text() const {
  if (grant.empty()) return options;
  return options + (options.empty() ? "" : " ") + grant + ' ' + shell_quote(path);
}

void DenialList::add(const DeniedAccess& denied) {
  constexpr std::size_t kBytesOfAnEntry = 200;
  const std::size_t bytes = kBytesOfAnEntry + denied.target.size() + denied.cure.path.size();
  // A flood of paths must not crowd out the few calls and connections.
  const std::size_t most =
      denied.target.starts_with('/') ? kMostNotedBytes : kMostNotedBytes + kMostDenialBytes;
  if (bytes_ + bytes > most) return;
  if (!denied.is_directory_lookup && denied.access == "read") looked_up_.erase(denied.target);
  if (!cures_.try_emplace({denied.target, denied.access}, denied.cure).second) return;
  bytes_ += bytes;
  if (denied.is_directory_lookup) looked_up_.insert(denied.target);
  if (denied.is_directory_lookup || denied.access == "write")
    lookups_and_writes_.insert(denied.target);
}

bool DenialList::forget_reading(const std::string& target) {
  return cures_.erase({target, "read"}) > 0;
}

DenialList::Cures DenialList::without_intermediate_lookups() const {
  Cures cures = cures_;
  for (const std::string& directory : looked_up_) {
    const auto next = lookups_and_writes_.lower_bound(directory + '/');
    if (next != lookups_and_writes_.end() && is_beneath(*next, directory))
      cures.erase({directory, "read"});
  }
  return cures;
}

std::vector<Denial> DenialList::fold(std::string_view home) const {
  const Cures cures = without_intermediate_lookups();
  std::map<std::string, GrantTree> trees;
  for (const auto& [key, cure] : cures) {
    if (!cure.grant.empty()) trees[cure.grant].add(cure.path);
  }
  std::map<std::pair<std::string, std::string>, std::vector<std::string_view>> targets;
  for (const auto& [key, narrow] : cures) {
    Cure cure = narrow;
    if (!cure.grant.empty()) cure.path = trees.at(cure.grant).widest(cure.path, home);
    targets[{key.second, cure.text()}].push_back(key.first);
  }

  std::vector<Denial> denials;
  for (const auto& [key, group] : targets) {
    const auto& [access, cure] = key;
    const auto text = cure.empty() ? std::nullopt : std::optional(cure);
    std::string_view shared = group.front();
    while (shared.starts_with('/') && !is_within(group.back(), shared) && shared != "/")
      shared = parent_path(shared);
    if (group.size() > kMostTargetsOfOneCure && shared.starts_with('/') &&
        !is_too_broad_to_suggest(shared, home)) {
      denials.push_back({access, std::string(shared), text});
      continue;
    }
    for (const std::string_view target :
         std::span(group).first(std::min(group.size(), kMostDenials / 2)))
      denials.push_back({access, std::string(target), text});
  }
  bound_denials(denials);
  return denials;
}

}  // namespace ringfence
