#include "shim/filesystem/own_tree.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <span>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/filesystem/overlays.hpp"
#include "shim/filesystem/tree_builder.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

/// How many mounts are copied in one visit to the host, and so how many descriptors that takes.
constexpr std::size_t kMountsPerVisit = 32;
constexpr TreeBuilder::Ground kWritableGround{TreeBuilder::Ground::Type::writable};

Fallible<> make_root(int folder) {
  RF_CHECK(checked(fchdir(folder), Stage::mount, "enter the new root"));
  return checked(chroot("."), Stage::mount, "switch to the new root");
}

/// Puts a view's entries in a tree.
class TreeFiller {
 public:
  TreeFiller(const HostTree& host, const RootTree& cell, Workshop& workshop, int root,
             Stagings& stagings, MountSupply supply)
      : host_(host),
        cell_(cell),
        workshop_(workshop),
        root_(root),
        builder_(root),
        stagings_(stagings),
        supply_(supply) {}

  Fallible<> fill(const View& view) {
    RF_CHECK(builder_.attach(RF_TRY(clone_mount(cell_.root.get(), "proc")), "/proc", {}, {}));
    for (const ViewEntry& entry : view.own_base->entries) {
      if (!is_covered(view, entry)) RF_CHECK(add_from_base(entry));
    }
    std::vector<const ViewEntry*> entries;
    for (const auto& [path, entry] : view.entries) entries.push_back(&entry);
    for (std::span rest = entries; !rest.empty();) {
      const std::size_t count = std::min(rest.size(), kMountsPerVisit);
      RF_CHECK(add_some(rest.first(count)));
      rest = rest.subspan(count);
    }
    RF_CHECK(add_links(view, view.own_base->links));
    RF_CHECK(add_links(view, view.links));
    return builder_.finish();
  }

 private:
  static bool is_covered(const View& view, const ViewEntry& of_base) {
    const ViewEntry* cover = view.covering(of_base.destination);
    return cover != nullptr && cover->origin != Origin::base;
  }

  Fallible<> add_from_base(const ViewEntry& entry) {
    const Fd copy = RF_TRY(clone_tree_as_it_is(cell_.root.get(), from_root(entry.destination)));
    return builder_.attach(copy, entry.destination, mount_point_for(entry),
                           entry.is_scratch() ? kWritableGround : TreeBuilder::Ground());
  }

  static bool needs_copy_of_host(const ViewEntry& entry) {
    return is_from_host(entry) && entry.access != Access::none && entry.origin != Origin::base;
  }

  static Fault blame(const ViewEntry& entry, const Fault& fault) {
    const std::string what =
        entry.kind == EntryKind::overlay ? "cannot overlay " : "cannot give the job ";
    Fault error = within(what + quote(entry.destination), fault);
    // The mounts are the job's own, so no other job's end would make room.
    if (error.code == ENOSPC) error.scope = Scope::job;
    return error;
  }

  Fallible<> add_some(std::span<const ViewEntry* const> entries) {
    std::vector<Fd> copies(entries.size());
    {
      const HostVisit visit = RF_TRY(host_.visit());
      for (std::size_t index = 0; index < entries.size(); ++index) {
        if (!needs_copy_of_host(*entries[index])) continue;
        auto copy = make_mount(*entries[index], supply_);
        if (!copy) return blame(*entries[index], copy.error());
        copies[index] = std::move(*copy);
      }
    }
    for (std::size_t index = 0; index < entries.size(); ++index) {
      if (auto added = add(*entries[index], std::move(copies[index])); !added)
        return blame(*entries[index], added.error());
    }
    return Ok{};
  }

  Fallible<> add(const ViewEntry& entry, Fd mount) {
    const std::string& path = entry.destination;
    if (entry.kind == EntryKind::staging) return add_staging(entry, std::move(mount));
    if (entry.kind == EntryKind::overlay) {
      RF_CHECK(builder_.make_point(path, {}));
      builder_.note(path, kWritableGround);
      return mount_overlay(workshop_, RF_TRY(workshop_.park(std::move(mount))).get(), root_, path,
                           supply_.scratch_size);
    }
    if (!mount) mount = RF_TRY(make_mount(entry, supply_));
    return builder_.attach(mount, path, mount_point_for(entry),
                           entry.is_scratch() ? kWritableGround : TreeBuilder::Ground());
  }

  Fallible<Fd> copy_of_berth(const Staging& staging) {
    const HostVisit visit = RF_TRY(host_.visit());
    return clone_tree(staging.berths.staging.fd(), "", {.write = true});
  }

  /// An overlay costs the same however many neighbours there are. Empty if this host can have none
  /// here: then they are mounted one by one.
  static Fd layer_over(int old, int berth, Staging& staging,
                       const std::set<std::string>& left_out) {
    const int fresh = staging.fresh.get();
    const auto white_out = [&](const std::string& name) {
      return mknodat(fresh, name.c_str(), S_IFCHR, 0) == 0;
    };
    if (std::ranges::all_of(left_out, white_out) && mkdirat(berth, Staging::kWork, S_IRWXU) == 0) {
      const auto upper = open_at(berth, Staging::kNew, O_PATH | O_NOFOLLOW);
      const auto work = open_at(berth, Staging::kWork, O_PATH | O_NOFOLLOW);
      if (auto overlay = upper && work ? new_overlay(old, upper->get(), work->get()) : Fd();
          overlay && *overlay && access(fd_path(overlay->get()).c_str(), W_OK) == 0) {
        staging.is_layered = true;
        return std::move(*overlay);
      }
    }
    for (const std::string& name : left_out) unlinkat(fresh, name.c_str(), 0);
    return {};
  }

  Fallible<Fd> overlay_aside(const Fd& lower) {
    const Fd holder = RF_TRY(workshop_.park(RF_TRY(new_mount("tmpfs", {}))));
    RF_CHECK(make_node(holder.get(), "top", {}));
    RF_CHECK(mount_overlay(workshop_, lower.get(), holder.get(), "/top", supply_.scratch_size));
    return open_without_links(holder.get(), "/top");
  }

  Fallible<> add_staging(const ViewEntry& entry, Fd old) {
    const std::string& path = entry.destination;
    Staging& staging = stagings_.at(entry.source.path);
    std::set<std::string> left_out = staging.outputs;
    left_out.insert(Berth::shared_name());
    // The base's own copy has masks, which an overlay would not show.
    if (old) old = RF_TRY(workshop_.park(std::move(old)));
    if (entry.origin == Origin::base) old = RF_TRY(open_without_links(root_, path));

    Fd& shared = mounted_stagings_[entry.source.path];
    if (!shared) {
      const Fd berth = RF_TRY(workshop_.park(RF_TRY(copy_of_berth(staging))));
      Fd layered = old && !staging.is_granted && entry.origin != Origin::base
                       ? layer_over(old.get(), berth.get(), staging, left_out)
                       : Fd();
      shared = layered ? RF_TRY(workshop_.park(std::move(layered)))
                       : RF_TRY(open_at(berth.get(), Staging::kNew, O_PATH | O_NOFOLLOW));
      staging.close_berth();
    }
    RF_CHECK(builder_.attach(RF_TRY(clone_mount(shared.get())), path, {},
                             {kWritableGround.type, &staging}));
    if (!old || staging.is_layered) return Ok{};
    if (entry.is_in_overlay) old = RF_TRY(overlay_aside(old));
    if (entry.is_writable()) staging.granted_at = path;
    return builder_.carry_over(old.get(), path, left_out);
  }

  /// A tree from the host has its own links. A root's may lead elsewhere, and then stay as they
  /// are.
  static bool needs_link(const View& view, const std::string& path) {
    const ViewEntry* cover = view.covering(path);
    if (cover == nullptr) return !view.own_base->shows(path);
    const bool is_empty_staging =
        cover->kind == EntryKind::staging && cover->access == Access::none;
    return cover->origin == Origin::root || cover->is_scratch() || is_empty_staging;
  }

  Fallible<> add_links(const View& view, const Links& links) {
    for (const auto& [path, target] : links) {
      if (!needs_link(view, path)) continue;
      auto made = builder_.make_point(path, {Node::Type::link, target});
      if (!made && made.error().code != ELOOP && made.error().code != ENOTDIR) return made;
    }
    return Ok{};
  }

  const HostTree& host_;
  const RootTree& cell_;
  Workshop& workshop_;
  int root_;
  TreeBuilder builder_;
  Stagings& stagings_;
  MountSupply supply_;
  std::map<std::string, Fd> mounted_stagings_;  // A folder may be seen at several places.
};

}  // namespace

Fallible<OwnTree> OwnTree::open(const RootTree& cell) {
  return OwnTree(cell, RF_TRY(Workshop::open(cell)));
}

Fallible<> OwnTree::make_given_files(const View& view, std::uint64_t size) {
  for (const std::string& path : view.files) {
    if (!view.entries.contains(path)) continue;
    if (!given_files_) given_files_ = RF_TRY(workshop_.park(RF_TRY(new_scratch(size, "700"))));
    RF_CHECK(make_node(given_files_.get(), given_file_name(path), {Node::Type::file}));
  }
  return Ok{};
}

Fallible<> OwnTree::enter(const HostTree& host, const View& view, Stagings& stagings,
                          std::uint64_t scratch_size) {
  root_ = RF_TRY(workshop_.park(RF_TRY(new_mount("tmpfs", {{"mode", "755"}}))));
  RF_CHECK(make_given_files(view, scratch_size));
  const MountSupply supply{host.root.get(), cell_->template_root.get(), scratch_size,
                           given_files()};
  RF_CHECK(TreeFiller(host, *cell_, workshop_, root(), stagings, supply).fill(view));
  return make_root(root());
}

Fallible<> OwnTree::leave() {
  RF_CHECK(make_root(cell_->root.get()));
  root_.reset();
  given_files_.reset();
  return workshop_.close();
}

}  // namespace ringfence
