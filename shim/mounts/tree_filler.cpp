#include "shim/mounts/tree_filler.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/overlays.hpp"

namespace ringfence {
namespace {

constexpr TreeBuilder::Ground kWritableGround{TreeBuilder::Ground::Type::writable};

std::set<std::string> names_left_out(const Staging& staging) {
  std::set<std::string> names = staging.outputs;
  names.insert(StagingDirectory::shared_name());
  return names;
}

/// An overlay costs the same however many neighbours there are. Empty if this host can have none
/// here: then they are mounted one by one.
Fd layer_over(int old, int staging_directory, Staging& staging) {
  const std::set<std::string> left_out = names_left_out(staging);
  const int fresh = staging.fresh.get();
  staging.as_new.reset();  // An overlay leaves marks.
  const auto white_out = [&](const std::string& name) {
    return mknodat(fresh, name.c_str(), S_IFCHR, 0) == 0;
  };
  if (std::ranges::all_of(left_out, white_out) &&
      mkdirat(staging_directory, Staging::kWork, S_IRWXU) == 0) {
    const auto upper = open_at(staging_directory, Staging::kNew, O_PATH | O_NOFOLLOW);
    const auto work = open_at(staging_directory, Staging::kWork, O_PATH | O_NOFOLLOW);
    if (auto overlay = upper && work ? new_overlay(old, upper->get(), work->get()) : Fd();
        overlay && *overlay && access(fd_path(overlay->get()).c_str(), W_OK) == 0) {
      staging.is_layered = true;
      return std::move(*overlay);
    }
  }
  for (const std::string& name : left_out) unlinkat(fresh, name.c_str(), 0);
  return {};
}

/// A tree from the host has its own links. A root's may lead elsewhere, and then stay as they are.
bool needs_link(const View& view, const std::string& path) {
  const ViewEntry* cover = view.covering(path);
  if (cover == nullptr) return !view.own_base->shows(path);
  const bool is_empty_staging = cover->kind == EntryKind::staging && cover->access == Access::none;
  return cover->origin == Origin::root || cover->is_scratch() || is_empty_staging;
}

}  // namespace

TreeBuilder& TreeFiller::begin(int root, const std::string& top, TreeBuilder::Ground ground) {
  root_ = root;
  return builder_.emplace(root, top, ground);
}

Fallible<> TreeFiller::begin_subtree(const ViewEntry& entry, Fd& top) {
  const auto attempt = [&]() -> Fallible<> {
    Fd old;
    if (entry.access != Access::none) {
      const HostVisit visit = RF_TRY(host_.visit());
      old = RF_TRY(make_mount(entry, supply_));
    }
    top = RF_TRY(staging_mount(entry, old));
    RF_CHECK(attach_mount(top.get(), sandbox_.root.get(), entry.destination));
    begin(top.get(), entry.destination, {kWritableGround.type, &stagings_.at(entry.source.path)});
    return carry_neighbours(entry, std::move(old));
  };
  const Fallible<> begun = attempt();
  return begun ? begun : blame_entry(entry, begun.error());
}

Fallible<> TreeFiller::attach(const ViewEntry& entry, const Fd& mount) {
  return builder_->attach(mount, entry.destination, mount_point_for(entry),
                          entry.is_scratch() ? kWritableGround : TreeBuilder::Ground());
}

Fallible<> TreeFiller::fill(const View& view, const std::string& top) {
  std::vector<const ViewEntry*> entries;
  for (const auto& [path, entry] : range_beneath(view.entries, top)) entries.push_back(&entry);
  RF_CHECK(mount_all(host_, sandbox_, sources_, supply_, entries, *this));
  if (view.own_base) RF_CHECK(add_links(view, view.own_base->links, top));
  RF_CHECK(add_links(view, view.links, top));
  if (view.start_is_closed && is_beneath(view.start, top) && !view.entries.contains(view.start))
    RF_CHECK(builder_->make_point(closer_of(view), {Node::Type::closer}));
  return builder_->finish();
}

Fallible<> TreeFiller::add(const ViewEntry& entry, Fd copy) {
  const std::string& path = entry.destination;
  if (entry.kind == EntryKind::staging) {
    RF_CHECK(builder_->attach(RF_TRY(staging_mount(entry, copy)), path, {},
                              {kWritableGround.type, &stagings_.at(entry.source.path)}));
    return carry_neighbours(entry, std::move(copy));
  }
  if (entry.kind == EntryKind::overlay) {
    RF_CHECK(builder_->make_point(path, {}));
    builder_->note(path, kWritableGround);
    return mount_overlay(hidden_, RF_TRY(hidden_.park(std::move(copy))).get(), root_, path,
                         supply_.scratch_size);
  }
  if (!copy) copy = RF_TRY(make_mount(entry, supply_));
  return attach(entry, copy);
}

Fallible<Fd> TreeFiller::overlay_aside(const Fd& lower) {
  const Fd holder = RF_TRY(hidden_.park(RF_TRY(new_mount("tmpfs", {}))));
  RF_CHECK(make_node(holder.get(), "top", {}));
  RF_CHECK(mount_overlay(hidden_, lower.get(), holder.get(), "/top", supply_.scratch_size));
  return open_without_links(holder.get(), "/top");
}

/// `old` is a copy of the host's directory if the job sees that, and is then parked.
Fallible<Fd> TreeFiller::staging_mount(const ViewEntry& entry, Fd& old) {
  Staging& staging = stagings_.at(entry.source.path);
  if (old) old = RF_TRY(hidden_.park(std::move(old)));
  // The base's own copy has masks, which an overlay would not show.
  if (entry.origin == Origin::base) old = RF_TRY(open_without_links(root_, entry.destination));
  const auto [slot, is_first] = mounted_stagings_.try_emplace(entry.source.path);
  Fd& overlay = slot->second;
  if (is_first && old && entry.origin != Origin::base) {
    const Fd staging_directory =
        RF_TRY(hidden_.park(RF_TRY(host_.writable_copy_of(staging.directories.staging.fd()))));
    overlay = layer_over(old.get(), staging_directory.get(), staging);
    if (overlay) overlay = RF_TRY(hidden_.park(std::move(overlay)));
  }
  if (is_first) staging.close_to_others();
  return overlay ? clone_mount(overlay.get()) : host_.writable_copy_of(staging.fresh.get());
}

Fallible<> TreeFiller::carry_neighbours(const ViewEntry& entry, Fd old) {
  Staging& staging = stagings_.at(entry.source.path);
  if (!old || staging.is_layered) return Ok{};
  if (entry.is_in_overlay) old = RF_TRY(overlay_aside(old));
  return builder_->carry_over(old.get(), entry.destination, names_left_out(staging));
}

Fallible<> TreeFiller::add_links(const View& view, const Links& links, const std::string& top) {
  for (const auto& [path, target] : range_beneath(links, top)) {
    if (!needs_link(view, path)) continue;
    auto made = builder_->make_point(path, {Node::Type::link, target});
    if (!made && made.error().code != ELOOP && made.error().code != ENOTDIR) return made;
  }
  return Ok{};
}

}  // namespace ringfence
