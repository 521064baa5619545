#include "shim/mounts/mount_layout.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// To unmount one costs about as much as to mount one, and a new branch as much as three.
constexpr std::ptrdiff_t kCostOfBranch = 3;

/// A mount goes with its mount point if the host renames that, and falls off if it is deleted.
/// Its own file may have been deleted too, and linked back. The kernel's name for it tells of all.
bool is_still_at(const Fd& mount, const std::string& path) {
  const auto name = read_link(AT_FDCWD, fd_path(mount.get()));
  return name && *name == path;
}

}  // namespace

MountLayout::MountLayout(const HostTree& host, RootTree tree)
    : host_(host), tree_(std::move(tree)) {
  for (const ViewEntry& entry : host.base.entries) {
    if (entry.is_scratch()) scratch_.emplace_back(entry);
  }
}

std::size_t MountLayout::descriptors() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(mounted_, [](const auto& each) { return bool(each.second.fd); }));
}

void MountLayout::forget_beneath(const std::string& directory) {
  const auto mounts = range_beneath(mounted_, directory);
  mounted_.erase(mounts.begin(), mounts.end());
  const auto branches = range_beneath(branches_, directory);
  branches_.erase(branches.begin(), branches.end());
}

Fallible<> MountLayout::discard(ScratchDirectory& scratch) {
  RF_CHECK(scratch.unmount());
  forget_beneath(scratch.path());
  return Ok{};
}

Fallible<> MountLayout::clean_scratch() {
  for (ScratchDirectory& scratch : scratch_) {
    if (!scratch.make_as_new()) RF_CHECK(discard(scratch));
  }
  return Ok{};
}

Fallible<> MountLayout::mount_scratch(std::uint64_t size) {
  if (std::exchange(scratch_size_, size) != size) {
    const PathSet all = find_stale({}, {});
    RF_CHECK(drop_branches(all, {}));
    RF_CHECK(unmount(all));
    for (ScratchDirectory& scratch : scratch_) RF_CHECK(discard(scratch));
  }
  for (ScratchDirectory& scratch : scratch_) {
    if (scratch.is_mounted()) continue;
    RF_CHECK(scratch.mount(tree_.root.get(), size));
    ++scratch_mounts_;
  }
  return Ok{};
}

bool MountLayout::still_shows(const Mounted& mounted, const ViewEntry& entry,
                              const Stagings& stagings) {
  // The same directory may be mounted twice on the host, with other rights or other mounts in it.
  if (entry.is_per_job || mounted.kind != entry.kind || mounted.access != entry.access ||
      mounted.source != entry.source.path)
    return false;
  const bool is_same =
      entry.kind == EntryKind::staging
          ? mounted.identity == identity_of(stagings.at(entry.source.path).fresh.get())
          : entry.kind == EntryKind::generated || mounted.identity == entry.source.identity;
  if (!is_same) return false;
  if (mounted.fd) return is_still_at(mounted.fd, entry.destination);
  // A directory has one name. To delete a file and link it back changes its ctime.
  return entry.source.is_directory() || mounted.changed == entry.source.changed;
}

PathSet MountLayout::find_stale(const View& view, const Stagings& stagings) const {
  PathSet stale;
  // A mount stays only if the same mounts are above it, and no job could have moved it.
  const auto is_firm = [&](std::string_view directory) {
    for (; directory != "/"; directory = parent_path(directory)) {
      const auto above = mounted_.find(directory);
      const bool unsafe =
          above == mounted_.end()
              ? view.entries.contains(directory)
              : stale.contains(directory) || view.entries.find(directory)->second.is_writable();
      if (unsafe) return false;
    }
    return true;
  };
  // None in a writable one stays, and one unmount takes them all.
  const auto is_cheaper_anew = [&](const ViewEntry& entry) {
    return entry.is_writable() &&
           range_beneath(mounted_, entry.destination).count() > kCostOfBranch;
  };
  std::string_view firm_directory;
  auto wanted = view.entries.begin();
  for (const auto& [path, mounted] : mounted_) {
    while (wanted != view.entries.end() && wanted->first < path) ++wanted;
    const std::string_view directory = parent_path(path);
    if (wanted != view.entries.end() && wanted->first == path &&
        (directory == firm_directory || is_firm(directory)) && !is_cheaper_anew(wanted->second) &&
        still_shows(mounted, wanted->second, stagings)) {
      firm_directory = directory;
    } else {
      stale.insert(stale.end(), path);
    }
  }
  return stale;
}

/// Those that are not wanted, and those that it is cheaper to fill anew.
Fallible<> MountLayout::drop_branches(const PathSet& stale, const Sites& wanted) {
  for (auto branch = branches_.begin(); branch != branches_.end();) {
    const std::string& path = branch->first;
    const auto to_go = stale.empty() ? 0 : range_beneath(stale, path).count();
    const auto to_keep = [&] { return range_beneath(mounted_, path).count() - to_go; };
    if (wanted.contains(path) && (to_go <= kCostOfBranch || to_go <= to_keep())) {
      ++branch;
      continue;
    }
    RF_CHECK(detach_mount_at(path));
    forget_beneath(path);
    branch = branches_.erase(branch);
  }
  return Ok{};
}

Fallible<> MountLayout::unmount(const PathSet& stale) {
  for (const std::string& path : stale) {
    const auto mounted = mounted_.extract(path);
    if (!mounted) continue;  // It went with its branch, or with a mount above it.
    const Fd& fd = mounted.mapped().fd;
    RF_CHECK(fd ? detach_mount(fd.get()) : detach_mount_at(path));
    const auto beneath = range_beneath(mounted_, path);
    mounted_.erase(beneath.begin(), beneath.end());
  }
  return Ok{};
}

/// Within a tree from the host it exists already, and within a per-job mount it is not ours to
/// make.
bool MountLayout::needs_node(std::string_view path, const ViewEntry* above) const {
  return above == nullptr && !host_.base.shows(path) && !tree_.fixed.contains(path);
}

std::string_view MountLayout::site_of(std::string_view node) const {
  const auto is_fixed = [&](std::string_view path) {
    return path == "/" || tree_.fixed.contains(path);
  };
  std::string_view directory = parent_path(node);
  if (is_fixed(directory))
    return std::ranges::count(scratch_, directory, &ScratchDirectory::path) > 0 ? directory : "/";
  while (!is_fixed(parent_path(directory))) directory = parent_path(directory);
  return directory;
}

MountLayout::Sites MountLayout::wanted_nodes(const View& view) const {
  Sites sites;
  const auto nodes_for = [&](std::string_view path) { return &sites[std::string(site_of(path))]; };
  CoverCache covers(view);
  std::string_view directory;
  Nodes* nodes = nullptr;
  const auto want = [&](std::string_view path, Node node) {
    if (!needs_node(path, covers.above(path))) return;
    if (std::exchange(directory, parent_path(path)) != parent_path(path)) {
      nodes = nodes_for(path);
      for (auto above = directory; above != "/" && !tree_.fixed.contains(above);
           above = parent_path(above)) {
        if (!nodes_for(above)->emplace(above, Node()).second) break;
      }
    }
    nodes->emplace_hint(nodes->end(), path, std::move(node));
  };
  for (const auto& [path, grant] : view.entries) want(path, mount_point_for(grant));
  for (const auto& [path, target] : view.links) want(path, {Node::Type::link, target});
  const std::string closer = view.start_is_closed ? closer_of(view) : "";
  if (view.start_is_closed) want(closer, {Node::Type::closer});
  return sites;
}

Fallible<> MountLayout::arrange_nodes(Sites wanted) {
  const auto take = [&](const std::string& site) {
    auto found = wanted.extract(site);
    return found ? std::move(found.mapped()) : Nodes();
  };
  if (Nodes nodes = take("/"); nodes != root_nodes_)
    RF_CHECK(change_nodes(tree_.writable.get(), "/", root_nodes_, std::move(nodes)));
  for (ScratchDirectory& scratch : scratch_) RF_CHECK(scratch.set_points(take(scratch.path())));
  for (auto& [path, nodes] : wanted) {
    Nodes& present = branches_[path];
    if (nodes == present) continue;
    const Fd branch =
        RF_TRY(present.empty() ? new_skeleton() : open_without_links(tree_.root.get(), path));
    RF_CHECK(present.empty() ? attach_mount(branch.get(), tree_.root.get(), path)
                             : make_writable(branch.get()));
    RF_CHECK(change_nodes(branch.get(), path, present, std::move(nodes)));
    RF_CHECK(restrict_mount(branch.get(), {}));
  }
  return Ok{};
}

/// Adds one job's mounts.
class MountLayout::Filling final : public MountTarget {
 public:
  Filling(MountLayout& layout, const View& view, Stagings& stagings, const MountSupply& supply)
      : layout_(layout), view_(view), stagings_(stagings), supply_(supply) {}

  Fallible<> add(const ViewEntry& entry, Fd copy) override {
    const std::string& path = entry.destination;
    if (entry.kind == EntryKind::staging) {
      Staging& staging = stagings_.at(entry.source.path);
      staging.close_to_others();
      copy = RF_TRY(layout_.host_.writable_copy_of(staging.fresh.get()));
    }
    if (!copy) copy = RF_TRY(make_mount(entry, supply_));
    RF_CHECK(attach_mount(copy.get(), layout_.tree_.root.get(), path));
    Mounted& mounted = note(entry);
    // The mount keeps the file's identity from passing to another, so its source is not held.
    if (!entry.is_withheld()) mounted.identity = identity_of(copy.get()).value_or(FileIdentity());
    if (!layout_.needs_node(path, view_.covering(parent_path(path)))) mounted.fd = std::move(copy);
    return Ok{};
  }

  Fallible<Fd> directory_for(EntrySpan inputs) override {
    const std::string directory(parent_path(inputs[0]->destination));
    const ViewEntry* above = view_.covering(directory);
    const auto is_ours = [&](const ViewEntry* input) {
      return layout_.needs_node(input->destination, above);
    };
    return std::ranges::all_of(inputs, is_ours)
               ? open_without_links(layout_.tree_.root.get(), directory)
               : Fd();
  }

  void note_bound(EntrySpan inputs) override {
    for (const ViewEntry* input : inputs) note(*input);
  }

 private:
  Mounted& note(const ViewEntry& entry) {
    const Place& source = entry.source;
    Mounted mounted{entry.kind, entry.access, source.path, source.identity};
    if (!is_within_a_tick(source.changed, began_)) mounted.changed = source.changed;
    auto& all = layout_.mounted_;
    return all.emplace_hint(all.end(), entry.destination, std::move(mounted))->second;
  }

  MountLayout& layout_;
  const View& view_;
  Stagings& stagings_;
  const MountSupply& supply_;
  std::chrono::nanoseconds began_ = clock_now(CLOCK_REALTIME);
};

Fallible<> MountLayout::mount_missing(const View& view, Stagings& stagings) {
  std::vector<const ViewEntry*> missing;
  // All that is still mounted is in the view, and in its order.
  auto mounted = mounted_.begin();
  for (const auto& [path, entry] : view.entries) {
    if (mounted != mounted_.end() && mounted->first == path) {
      ++mounted;
    } else if (!entry.is_per_job) {
      missing.push_back(&entry);
    }
  }
  const MountSupply supply{host_.root.get(), tree_.template_root.get(), scratch_size_};
  Filling filling(*this, view, stagings, supply);
  return mount_all(host_, tree_, sources_, supply, missing, filling);
}

Fallible<> MountLayout::apply(const View& view, Stagings& stagings, std::uint64_t scratch_size) {
  RF_CHECK(mount_scratch(scratch_size));
  const PathSet stale = find_stale(view, stagings);
  Sites wanted = wanted_nodes(view);
  RF_CHECK(drop_branches(stale, wanted));
  RF_CHECK(unmount(stale));
  RF_CHECK(arrange_nodes(std::move(wanted)));
  RF_CHECK(mount_missing(view, stagings));
  for (ScratchDirectory& scratch : scratch_)
    scratch.note_start(view.covering(scratch.path()) != nullptr);
  return Ok{};
}

}  // namespace ringfence
