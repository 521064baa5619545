#include "shim/mounts/per_job_mounts.hpp"

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/tree_filler.hpp"

namespace ringfence {
namespace {

bool is_covered(const View& view, const ViewEntry& of_base) {
  const ViewEntry* cover = view.covering(of_base.destination);
  return cover != nullptr && cover->origin != Origin::base;
}

}  // namespace

Fallible<> PerJobMounts::make_given_files(const View& view, std::uint64_t size) {
  for (const std::string& path : view.files) {
    if (!view.entries.contains(path)) continue;
    if (!given_files_) given_files_ = RF_TRY(hidden_.park(RF_TRY(new_scratch(size, "700"))));
    RF_CHECK(make_node(given_files_.get(), given_file_name(path), {Node::Type::file}));
  }
  return Ok{};
}

Fallible<> PerJobMounts::enter(const View& view, Stagings& stagings, std::uint64_t scratch_size) {
  root_ = RF_TRY(hidden_.park(RF_TRY(new_skeleton())));
  RF_CHECK(make_given_files(view, scratch_size));
  const MountSupply supply{host_.root.get(), sandbox_.template_root.get(), scratch_size,
                           given_files()};
  TreeFiller filler(host_, sandbox_, sources_, hidden_, stagings, supply);
  TreeBuilder& builder = filler.begin(root(), "/", {TreeBuilder::Ground::Type::skeleton});
  RF_CHECK(
      builder.attach(RF_TRY(clone_tree_as_it_is(sandbox_.root.get(), "proc")), "/proc", {}, {}));
  for (const ViewEntry& entry : view.own_base->entries) {
    if (is_covered(view, entry)) continue;
    RF_CHECK(filler.attach(
        entry, RF_TRY(clone_tree_as_it_is(sandbox_.root.get(), from_root(entry.destination)))));
  }
  RF_CHECK(filler.fill(view, "/"));
  return make_root(root());
}

Fallible<> PerJobMounts::attach(const View& view, Stagings& stagings) {
  TreeFiller filler(host_, sandbox_, sources_, hidden_, stagings,
                    {host_.root.get(), sandbox_.template_root.get()});
  for (const auto& [path, entry] : view.entries) {
    if (entry.kind != EntryKind::staging || !entry.is_per_job) continue;
    const ViewEntry* above = view.covering(parent_path(path));
    if (above != nullptr && above->is_per_job) continue;
    RF_CHECK(filler.begin_subtree(entry, per_job_points_.emplace_back()));
    RF_CHECK(filler.fill(view, path));
  }
  return Ok{};
}

Fallible<> PerJobMounts::build(const View& view, Stagings& stagings, std::uint64_t scratch_size) {
  return view.own_base ? enter(view, stagings, scratch_size) : attach(view, stagings);
}

Fallible<> PerJobMounts::leave() {
  if (root_) RF_CHECK(make_root(sandbox_.root.get()));
  root_.reset();
  given_files_.reset();
  for (const Fd& mount : std::exchange(per_job_points_, {})) {
    if (mount) RF_CHECK(detach_mount(mount.get()));
  }
  return hidden_.close();
}

}  // namespace ringfence
