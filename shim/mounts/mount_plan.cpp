#include "shim/mounts/mount_plan.hpp"

#include <algorithm>
#include <utility>

namespace ringfence {
namespace {

using OpKind = MountOp::Kind;

/// A new skeleton directory costs about as much as three mounts or three unmounts.
constexpr std::ptrdiff_t kCostOfSkeleton = 3;
/// A sandbox holds a descriptor for each mount that it keeps within another.
constexpr std::size_t kMostNestedMounts = 256;

/// The path of the node that makes the job's working directory unlistable, or "" if none is needed.
std::string no_listing_node_of(const View& view) {
  const bool is_needed = view.cwd_is_ungranted && !view.entries.contains(view.start);
  return is_needed ? join_path(view.start, ".ringfence-closed") : "";
}

bool leads_anywhere(const View& view, const std::string& directory) {
  return has_beneath(view.entries, directory) || has_beneath(view.links, directory) ||
         is_beneath(no_listing_node_of(view), directory);
}

/// Layers are never kept, since an overlay remembers what it has looked up. A staging mount can be
/// kept for the next job only if it holds nothing but the job's outputs.
bool is_for_one_job(const View& view, const ViewEntry& entry) {
  if (entry.kind == EntryKind::layered) return true;
  return entry.kind == EntryKind::staging &&
         (entry.access != Access::none || leads_anywhere(view, entry.destination));
}

/// One of the job's `files` that lies in layers is a part of their overlay.
bool needs_mount(const View& view, const ViewEntry& entry) {
  if (entry.kind != EntryKind::given) return true;
  const ViewEntry* above = view.covering(parent_path(entry.destination));
  return above == nullptr || above->stack == nullptr;
}

/// Whether init must create this symlink. A tree mounted from the host already has its symlinks.
bool needs_link(const View& view, const std::string& path) {
  const ViewEntry* cover = view.covering_or_base(path);
  return cover == nullptr || cover->origin == Origin::root || cover->is_scratch() ||
         (cover->kind == EntryKind::staging && cover->access == Access::none);
}

class MountPlanner {
 public:
  MountPlanner(const View& view, MountState& state) : view_(view), state_(state) {}

  MountOps plan(const StillShows& still_shows) {
    const PathSet stale = find_stale(still_shows);
    drop_skeletons(stale);
    for (const std::string& path : stale) unmount(path);
    remove_unwanted_nodes();
    MountOps last = add_missing_entries();
    for (const auto& [path, target] : view_.links) {
      if (!state_.fixed.contains(path) && needs_link(view_, path) && !leads_anywhere(view_, path))
        add_node(path, {Node::Type::link, target}, last);
    }
    if (const std::string no_listing = no_listing_node_of(view_); !no_listing.empty())
      add_node(no_listing, {Node::Type::no_listing}, last);
    for (const std::string& path : unsealed_) ops_.push_back({OpKind::seal, path});
    ops_.insert(ops_.end(), std::move_iterator(last.begin()), std::move_iterator(last.end()));
    return std::move(ops_);
  }

 private:
  /// A mount is kept only if the mounts above it are unchanged, and no job could have moved it.
  bool can_keep_mounts_in(std::string_view directory, const PathSet& stale) const {
    for (; directory != "/"; directory = parent_path(directory)) {
      const auto wanted = view_.entries.find(directory);
      const bool is_mounted = state_.mounts.contains(directory);
      if (is_mounted != (wanted != view_.entries.end())) return false;
      if (is_mounted && (stale.contains(directory) || wanted->second.is_writable())) return false;
    }
    return true;
  }

  PathSet find_stale(const StillShows& still_shows) const {
    // Mounts inside a writable mount are never kept, and unmounting the outer one drops them all.
    const auto is_cheaper_anew = [&](const ViewEntry& entry) {
      return entry.is_writable() &&
             range_beneath(state_.mounts, entry.destination).count() > kCostOfSkeleton;
    };
    PathSet stale;
    std::string_view checked;
    auto wanted = view_.entries.begin();
    for (const auto& [path, kept] : state_.mounts) {
      while (wanted != view_.entries.end() && wanted->first < path) ++wanted;
      const std::string_view directory = parent_path(path);
      if (wanted != view_.entries.end() && wanted->first == path &&
          (directory == checked || can_keep_mounts_in(directory, stale)) &&
          !is_cheaper_anew(wanted->second) && !is_for_one_job(view_, wanted->second) &&
          still_shows(kept, wanted->second)) {
        checked = directory;
      } else {
        stale.insert(stale.end(), path);
      }
    }
    return stale;
  }

  /// Unmounts the skeleton directories that are not needed, or that are cheaper to fill from empty.
  void drop_skeletons(const PathSet& stale) {
    std::erase_if(state_.skeletons, [&](const std::string& path) {
      const auto to_go = stale.empty() ? 0 : range_beneath(stale, path).count();
      const auto to_keep = [&] { return range_beneath(state_.mounts, path).count() - to_go; };
      const bool is_wanted = view_.covering(path) == nullptr && leads_anywhere(view_, path);
      if (is_wanted && (to_go <= kCostOfSkeleton || to_go <= to_keep())) return false;
      ops_.push_back({OpKind::unmount, path});
      state_.forget_beneath(path);
      return true;
    });
  }

  void unmount(const std::string& path) {
    auto kept = state_.mounts.extract(path);
    if (!kept) return;  // It was detached with a mount above it.
    ops_.push_back({.kind = OpKind::unmount, .path = path, .held = std::move(kept.mapped().fd)});
    const auto beneath = range_beneath(state_.mounts, path);
    state_.mounts.erase(beneath.begin(), beneath.end());
  }

  bool is_wanted(const std::string& path, const Node& node) const {
    if (view_.covering(parent_path(path)) != nullptr) return false;
    if (const auto entry = view_.entries.find(path); entry != view_.entries.end())
      return node == mount_point_for(entry->second);
    if (leads_anywhere(view_, path)) return node == Node();
    if (node.type == Node::Type::no_listing) return path == no_listing_node_of(view_);
    const auto link = view_.links.find(path);
    return link != view_.links.end() && node == Node{Node::Type::link, link->second};
  }

  void remove_unwanted_nodes() {
    std::vector<Nodes::iterator> unwanted;
    auto kept = state_.mounts.begin();
    for (auto node = state_.nodes.begin(); node != state_.nodes.end(); ++node) {
      while (kept != state_.mounts.end() && kept->first < node->first) ++kept;
      const bool is_in_use = kept != state_.mounts.end() && kept->first == node->first;
      if (!is_in_use && !is_wanted(node->first, node->second)) unwanted.push_back(node);
    }
    // Go backwards, so that a directory's contents are removed before the directory.
    for (; !unwanted.empty(); unwanted.pop_back()) {
      unseal_above(unwanted.back()->first);
      auto node = state_.nodes.extract(unwanted.back());
      ops_.push_back({OpKind::remove_node, std::move(node.key()), std::move(node.mapped())});
    }
  }

  /// Makes the mount points, and returns the mounts, which must wait until all nodes are made.
  MountOps add_missing_entries() {
    MountOps mounts;
    mounts.reserve(view_.entries.size() - state_.mounts.size());
    auto kept = state_.mounts.begin();  // Every mount still kept is in the view.
    for (const auto& [path, entry] : view_.entries) {
      if (kept != state_.mounts.end() && kept->first == path) {
        ++kept;
        continue;
      }
      if (!needs_mount(view_, entry)) continue;
      const bool has_own_point = make_own_node(path, mount_point_for(entry));
      mounts.push_back({.kind = OpKind::mount,
                        .entry = &entry,
                        .has_own_point = has_own_point,
                        .is_for_one_job = is_for_one_job(view_, entry)});
    }
    return mounts;
  }

  void add_node(const std::string& path, const Node& node, MountOps& after_mounts) {
    if (!make_own_node(path, node)) after_mounts.push_back({OpKind::add_node, path, node});
  }

  /// Plans a node that is kept between jobs. Returns false if the path exists in every sandbox, or
  /// is inside a grant or a host mount, where no node can be kept.
  bool make_own_node(const std::string& path, const Node& node) {
    if (state_.fixed.contains(path)) return false;
    if (parent_path(path) != prepared_directory_) {
      const ViewEntry* cover = view_.covering_or_base(parent_path(path));
      if (cover != nullptr && !(cover->origin == Origin::base && cover->is_scratch())) return false;
      make_directory(std::string(parent_path(path)));
      prepared_directory_ = parent_path(path);
    }
    make_node(path, node);
    return true;
  }

  void make_directory(const std::string& path) {
    if (is_fixed(path)) return;
    make_directory(std::string(parent_path(path)));
    make_node(path, {});
    if (!is_fixed(parent_path(path)) || !state_.skeletons.insert(path).second) return;
    ops_.push_back({OpKind::add_skeleton, path});
    unsealed_.insert(path);
  }

  void make_node(const std::string& path, const Node& node) {
    if (!state_.nodes.try_emplace(path, node).second) return;
    unseal_above(path);
    ops_.push_back({OpKind::make_node, path, node});
  }

  bool is_fixed(std::string_view path) const { return path == "/" || state_.fixed.contains(path); }

  /// Unseals the file system that holds a node. Scratch space is never sealed.
  void unseal_above(std::string_view node) {
    std::string_view top = parent_path(node);
    if (top == unsealed_directory_) return;
    unsealed_directory_ = top;
    if (is_fixed(top)) {
      if (view_.base->covering(top) != nullptr) return;
      top = "/";
    }
    while (!is_fixed(parent_path(top))) top = parent_path(top);
    if (unsealed_.emplace(top).second) ops_.push_back({OpKind::unseal, std::string(top)});
  }

  const View& view_;
  MountState& state_;
  MountOps ops_;
  PathSet unsealed_;
  // The last directory that was prepared, and unsealed. Thousands of inputs may share one.
  std::string prepared_directory_;
  std::string unsealed_directory_;
};

}  // namespace

void MountState::forget_beneath(const std::string& directory) {
  const auto forget = [&](auto& by_path) {
    const auto beneath = range_beneath(by_path, directory);
    by_path.erase(beneath.begin(), beneath.end());
  };
  forget(mounts);
  forget(nodes);
  forget(skeletons);
}

MountOps plan_mounts(const View& view, MountState& state, const StillShows& still_shows) {
  return MountPlanner(view, state).plan(still_shows);
}

bool needs_own_root(const View& view) {
  std::size_t nested = 0;
  std::string_view directory;
  bool is_nested = false;
  bool goes_with_outer_mount = false;
  for (const auto& [path, entry] : view.entries) {
    if (std::exchange(directory, parent_path(path)) != parent_path(path)) {
      const ViewEntry* above = view.covering(directory);
      is_nested = above != nullptr || view.base->shows(directory);
      while (above != nullptr && !is_for_one_job(view, *above))
        above = view.covering(parent_path(above->destination));
      goes_with_outer_mount = above != nullptr;
    }
    if (goes_with_outer_mount) continue;
    if (entry.kind == EntryKind::overlay || entry.kind == EntryKind::given || entry.is_scratch())
      return true;
    nested += is_nested ? 1 : 0;
  }
  return view.has_root() || nested > kMostNestedMounts;
}

MountOps plan_own_root(const View& view) {
  MountOps ops;
  ops.push_back({OpKind::new_root});
  ops.push_back({OpKind::copy_base, "/proc"});
  for (const ViewEntry& entry : view.base->entries) {
    const ViewEntry* cover = view.covering(entry.destination);
    if (cover == nullptr || cover->origin == Origin::base)
      ops.push_back({OpKind::copy_base, entry.destination, mount_point_for(entry), &entry});
  }
  for (const auto& [path, entry] : view.entries) {
    if (needs_mount(view, entry)) ops.push_back({.kind = OpKind::mount, .entry = &entry});
  }
  for (const Links* links : {&view.base->links, &view.links}) {
    for (const auto& [path, target] : *links) {
      if (needs_link(view, path))
        ops.push_back({OpKind::add_node, path, {Node::Type::link, target}});
    }
  }
  if (const std::string no_listing = no_listing_node_of(view); !no_listing.empty())
    ops.push_back({OpKind::add_node, no_listing, {Node::Type::no_listing}});
  return ops;
}

}  // namespace ringfence
