#include "shim/mounts/sandbox_mounts.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/mount_runner.hpp"

namespace ringfence {
namespace {

bool still_shows(const KeptMount& kept, const ViewEntry& entry, const Stagings& stagings,
                 const RootTree& tree) {
  // The same directory may be mounted twice on the host, with other rights or other mounts in it.
  if (kept.kind != entry.kind || kept.access != entry.access || kept.source != entry.source.path)
    return false;
  const bool is_same =
      entry.kind == EntryKind::staging
          ? kept.identity == identity_of(stagings.at(entry.source.path).fresh.get())
          : entry.kind == EntryKind::generated || kept.identity == entry.source.identity;
  if (!is_same) return false;
  if (kept.fd) {
    // The host may have renamed or deleted the mount point, or deleted the file and linked it
    // back. Each of those changes the kernel's name for the mount.
    const auto name = read_link(tree.descriptors.get(), std::to_string(kept.fd.get()));
    return name && *name == entry.destination;
  }
  // A directory has only one name. A file that is deleted and linked back gets a new ctime.
  return entry.source.is_directory() || kept.changed == entry.source.changed;
}

}  // namespace

SandboxMounts::SandboxMounts(const HostTree& host, RootTree tree)
    : host_(host), tree_(std::move(tree)), state_{.fixed = tree_.fixed} {
  for (const ViewEntry& entry : host.base.entries) {
    if (entry.is_scratch()) scratch_.emplace_back(entry);
  }
}

Fallible<> SandboxMounts::show(const View& view, Stagings& stagings, std::uint64_t scratch_size) {
  RF_CHECK(sources_.drop_unless_in(view));
  RF_CHECK(mount_scratch(scratch_size));
  RF_CHECK(make_given_files(view));
  // A per-job root clones the base from the kept root, so the kept root must show only the base.
  const bool has_own_root = needs_own_root(view);
  const View& kept = has_own_root ? only_base_ : view;
  RF_CHECK(show_in_kept_root(kept, stagings));
  for (ScratchDirectory& scratch : scratch_)
    scratch.note_start(kept.covering(scratch.path()) != nullptr, state_.nodes);
  if (has_own_root) RF_CHECK(run(plan_own_root(view), view, stagings));
  return for_job_.finish();
}

Fallible<> SandboxMounts::show_in_kept_root(const View& view, Stagings& stagings) {
  const auto check = [&](const KeptMount& kept, const ViewEntry& entry) {
    return still_shows(kept, entry, stagings, tree_);
  };
  const MountOps ops = plan_mounts(view, state_, check);
  for (const MountOp& op : ops) {
    if (op.kind != MountOp::Kind::make_node && op.kind != MountOp::Kind::remove_node) continue;
    const auto changed = std::ranges::find(scratch_, parent_path(op.path), &ScratchDirectory::path);
    if (changed != scratch_.end()) changed->note_change();
  }
  return run(ops, view, stagings);
}

Fallible<> SandboxMounts::run(const MountOps& ops, const View& view, Stagings& stagings) {
  const MountSupply supply{host_.root.get(), tree_.template_root.get(), scratch_size_,
                           given_files()};
  return run_mount_ops(ops, {host_, tree_, view, supply, stagings, sources_, state_, for_job_});
}

Fallible<> SandboxMounts::make_given_files(const View& view) {
  for (const std::string& path : view.files) {
    if (!view.entries.contains(path)) continue;
    if (!given_files_) {
      const std::string name = RF_TRY(for_job_.hidden().add_directory());
      given_files_ = RF_TRY(open_at(for_job_.hidden().directory(), name, O_PATH));
    }
    RF_CHECK(make_node(given_files_.get(), given_file_name(path), {Node::Type::file}));
  }
  return Ok{};
}

Fallible<> SandboxMounts::leave() {
  given_files_.reset();
  return for_job_.drop();
}

Fallible<> SandboxMounts::mount_scratch(std::uint64_t size) {
  if (std::exchange(scratch_size_, size) != size) {
    Stagings none;
    RF_CHECK(show_in_kept_root(only_base_, none));
    for (ScratchDirectory& scratch : scratch_) RF_CHECK(discard(scratch));
  }
  for (ScratchDirectory& scratch : scratch_) {
    if (scratch.is_mounted()) continue;
    RF_CHECK(scratch.mount(tree_.root.get(), size));
    ++scratch_mounts_;
  }
  return Ok{};
}

Fallible<> SandboxMounts::discard(ScratchDirectory& scratch) {
  RF_CHECK(scratch.unmount());
  state_.forget_beneath(scratch.path());
  return Ok{};
}

Fallible<> SandboxMounts::clean_scratch() {
  for (ScratchDirectory& scratch : scratch_) {
    if (!scratch.make_as_new()) RF_CHECK(discard(scratch));
  }
  return Ok{};
}

int SandboxMounts::scratch_directory(const std::string& path) const {
  return std::ranges::find(scratch_, path, &ScratchDirectory::path)->directory();
}

std::size_t SandboxMounts::descriptors() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(state_.mounts, [](const auto& each) { return bool(each.second.fd); }));
}

}  // namespace ringfence
