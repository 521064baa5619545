#include "shim/mounts/mount_runner.hpp"

#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/layer_mounts.hpp"

namespace ringfence {
namespace {

using OpSpan = std::span<const MountOp>;
using MountType = JobMounts::DirectoryMount::Type;

/// How many mounts are cloned per visit to the host's namespace. Each clone takes a descriptor.
constexpr std::size_t kMountsPerVisit = 32;
/// `bind_inputs` clones the inputs' directory first, which does not pay off for fewer inputs.
constexpr std::size_t kFewestToBind = 8;

/// Says which entry a fault is about.
Fault blame_entry(const ViewEntry& entry, const Fault& fault) {
  const std::string what = entry.kind == EntryKind::overlay   ? "cannot overlay "
                           : entry.kind == EntryKind::layered ? "cannot put layers at "
                           : entry.origin == Origin::grant    ? "cannot grant "
                                                              : "cannot give the job ";
  Fault error = within(
      what + quote(entry.stack != nullptr ? entry.stack->destination : entry.destination), fault);
  // The mounts are the job's own, so no other job's end would make room.
  if (error.code == ENOSPC) error.scope = Scope::job;
  return error;
}

/// The leading operations that mount input files from a single directory into a single directory.
OpSpan leading_inputs(OpSpan ops) {
  const MountOp& first = ops.front();
  const auto end = std::ranges::find_if_not(ops, [&](const MountOp& op) {
    return op.kind == MountOp::Kind::mount && is_input_file(*op.entry) &&
           op.has_own_point == first.has_own_point &&
           parent_path(op.entry->source.path) == parent_path(first.entry->source.path) &&
           parent_path(op.entry->destination) == parent_path(first.entry->destination);
  });
  return {ops.begin(), end};
}

/// Bind mounts each input from `sources`, which becomes this process's root, into `points`. A bind
/// mount inherits its source's flags, so each input takes only one system call.
Fallible<> bind_each(int sources, int points, OpSpan inputs) {
  RF_CHECK(make_root(sources));
  RF_CHECK(checked(fchdir(points), Stage::mount, "enter a directory of mount points"));
  for (const MountOp& op : inputs) {
    const ViewEntry& input = *op.entry;
    const char* source = input.source.path.c_str() + input.source.path.rfind('/');
    const char* point = input.destination.c_str() + input.destination.rfind('/') + 1;
    if (syscall(SYS_mount, source, point, nullptr, MS_BIND, nullptr) != 0)
      return blame_entry(input, os_error(Stage::mount, "mount", input.source.path));
  }
  return Ok{};
}

class MountRunner : MountContext {
 public:
  explicit MountRunner(const MountContext& context) : MountContext(context) {}

  Fallible<> run(OpSpan ops) {
    while (!ops.empty()) ops = ops.subspan(RF_TRY(run_some(ops)));
    return Ok{};
  }

 private:
  /// Carries out the first operation, or several mounts together. Returns how many it did.
  Fallible<std::size_t> run_some(OpSpan ops) {
    if (ops[0].kind != MountOp::Kind::mount) {
      RF_CHECK(run_one(ops[0]));
      return 1;
    }
    if (const OpSpan inputs = leading_inputs(ops); inputs.size() >= kFewestToBind) {
      RF_CHECK(bind_inputs(inputs));
      return inputs.size();
    }
    std::size_t count = 1;
    while (count < ops.size() && ops[count].kind == MountOp::Kind::mount &&
           leading_inputs(ops.subspan(count)).size() < kFewestToBind)
      ++count;
    RF_CHECK(mount_each(ops.first(count)));
    return count;
  }

  Fallible<> run_one(const MountOp& op) {
    const int root = for_job.root();
    switch (op.kind) {
      case MountOp::Kind::unmount:
        return op.held ? detach_mount(op.held.get()) : detach_mount_at(op.path);
      case MountOp::Kind::add_skeleton:
        return attach_mount(RF_TRY(new_skeleton()).get(), root, op.path);
      case MountOp::Kind::unseal:
        return make_writable(RF_TRY(for_job.find(op.path)).get());
      case MountOp::Kind::seal:
        return restrict_mount(RF_TRY(for_job.find(op.path)).get(), {});
      case MountOp::Kind::make_node:
        return maker_.make(from_root(op.path), op.node);
      case MountOp::Kind::remove_node:
        return remove_node(root, from_root(op.path), op.node);
      case MountOp::Kind::add_node:
        return add_node(op);
      case MountOp::Kind::new_root:
        return for_job.begin_own_root();
      default:
        return copy_base(op);
    }
  }

  /// A root image may have a file or symlink on a link's path. The link is then skipped.
  Fallible<> add_node(const MountOp& op) {
    auto made = for_job.make_point(op.path, op.node);
    const bool is_blocked = !made && (made.error().code == ELOOP || made.error().code == ENOTDIR);
    return is_blocked && op.node.type == Node::Type::link ? Ok{} : made;
  }

  Fallible<> copy_base(const MountOp& op) {
    const Fd copy = RF_TRY(clone_tree_as_it_is(sandbox.root.get(), from_root(op.path)));
    RF_CHECK(for_job.make_point(op.path, op.node));
    RF_CHECK(attach_mount(copy.get(), for_job.root(), op.path));
    const bool is_scratch = op.entry != nullptr && op.entry->is_scratch();
    for_job.add(op.path, {is_scratch ? MountType::writable : MountType::host});
    return Ok{};
  }

  Fallible<> bind_inputs(OpSpan inputs) {
    const ViewEntry& first = *inputs[0].entry;
    auto points = points_for(inputs);
    if (!points) return blame_entry(first, points.error());
    const std::string directory(parent_path(first.source.path));
    const Fd copy = *points ? RF_TRY(sources.open(host, sandbox, directory)) : Fd();
    if (!copy) return mount_each(inputs);
    const Fallible<> bound = bind_each(copy.get(), points->get(), inputs);
    RF_CHECK(make_root(sandbox.root.get()));
    RF_CHECK(bound);
    if (!inputs[0].has_own_point) return Ok{};
    for (const MountOp& op : inputs) keep(*op.entry);
    return Ok{};
  }

  /// Opens the directory of the inputs' mount points. Empty unless init made every point itself.
  Fallible<Fd> points_for(OpSpan inputs) {
    const ViewEntry& first = *inputs[0].entry;
    if (inputs[0].has_own_point) return for_job.find(std::string(parent_path(first.destination)));
    if (!may_make_point(first)) return Fd();
    std::vector<std::string_view> files;
    for (const MountOp& op : inputs) files.push_back(op.entry->destination);
    return for_job.make_new_points(files);
  }

  Fallible<> mount_each(OpSpan ops) {
    while (!ops.empty()) {
      const OpSpan some = ops.first(std::min(ops.size(), kMountsPerVisit));
      std::vector<Fd> copies = RF_TRY(copy_from_host(some));
      for (std::size_t index = 0; index < some.size(); ++index) {
        if (auto done = mount(some[index], std::move(copies[index])); !done)
          return blame_entry(*some[index].entry, done.error());
      }
      ops = ops.subspan(some.size());
    }
    return Ok{};
  }

  /// A detached mount for each operation, or an empty `Fd` if it needs nothing from the host.
  Fallible<std::vector<Fd>> copy_from_host(OpSpan ops) const {
    std::vector<Fd> copies(ops.size());
    std::optional<InHostNamespace> visit;
    for (std::size_t index = 0; index < ops.size(); ++index) {
      const ViewEntry& entry = *ops[index].entry;
      if (!is_from_host(entry) || entry.access == Access::none || entry.origin == Origin::base)
        continue;
      if (!visit) visit.emplace(RF_TRY(host.visit()));
      auto copy = make_mount(entry, supply);
      if (!copy) return blame_entry(entry, copy.error());
      copies[index] = std::move(*copy);
    }
    return copies;
  }

  /// Whether a missing mount point may be created. It may not if the point should be an existing
  /// host file: then the host has just removed that file.
  bool may_make_point(const ViewEntry& entry) {
    const std::string_view directory = parent_path(entry.destination);
    const ViewEntry* above = view.covering_or_base(directory);
    if (above == nullptr || !for_job.is_on_host(directory)) return true;
    const bool covers_a_file = entry.is_withheld() || entry.kind == EntryKind::generated;
    return !covers_a_file && above->kind != EntryKind::terminals &&
           above->host_path_of(entry.destination) != entry.source.path;
  }

  Fallible<Fd> point_for(const ViewEntry& entry) {
    auto point = for_job.find(entry.destination);
    if (point || point.error().code != ENOENT || !may_make_point(entry)) return point;
    RF_CHECK(for_job.make_point(entry.destination, mount_point_for(entry)));
    return for_job.find(entry.destination);
  }

  Fallible<> mount(const MountOp& op, Fd copy) {
    const ViewEntry& entry = *op.entry;
    const std::string& path = entry.destination;
    const Fd point = RF_TRY(point_for(entry));
    if (entry.kind == EntryKind::overlay) {
      for_job.add(path, {MountType::writable});
      const Fd lower = RF_TRY(for_job.hidden().attach(std::move(copy)));
      return mount_overlay(for_job.hidden(), lower.get(), for_job.root(), path,
                           supply.scratch_size);
    }
    Staging* staging = entry.kind == EntryKind::staging ? &stagings.at(entry.source.path) : nullptr;
    Fd neighbours;
    if (staging != nullptr) {
      // Use the sandbox's copy of a base directory, since the host's has no masks.
      if (entry.origin == Origin::base) neighbours = RF_TRY(for_job.find(path));
      if (copy) neighbours = RF_TRY(for_job.hidden().attach(std::move(copy)));
      copy = RF_TRY(staging_mount(entry, *staging, neighbours));
    }
    if (!copy)
      copy = RF_TRY(entry.stack != nullptr ? layered_mount(entry) : make_mount(entry, supply));
    RF_CHECK(attach_mount_at(copy.get(), point.get(), path));

    if (!op.is_for_one_job && !for_job.holds(path)) {
      KeptMount& mount = keep(entry);
      // The mount pins the inode, so its number cannot be reused and no descriptor is needed.
      if (!entry.is_withheld()) mount.identity = identity_of(copy.get()).value_or(FileIdentity());
      if (!op.has_own_point) mount.fd = std::move(copy);
    } else if (mount_point_for(entry).type == Node::Type::directory) {
      const bool is_writable = staging != nullptr || entry.is_scratch();
      for_job.add(path, {is_writable ? MountType::writable : MountType::host, staging},
                  std::move(copy));
    }
    return neighbours && !staging->is_layered ? mount_neighbours(entry, std::move(neighbours))
                                              : Ok{};
  }

  Fallible<Fd> layered_mount(const ViewEntry& entry) {
    Fd& overlay = layer_overlays_[entry.stack];
    if (!overlay)
      overlay =
          RF_TRY(mount_layers(host, for_job.hidden(), view, *entry.stack, supply.given_files));
    const std::string inside = moved_path(entry.destination, entry.stack->destination, "/");
    return clone_mount(RF_TRY(open_without_links(overlay.get(), inside)).get());
  }

  KeptMount& keep(const ViewEntry& entry) {
    const FoundFile& source = entry.source;
    KeptMount mount{entry.kind, entry.access, source.path, source.identity};
    if (!is_within_a_tick(source.changed, began_)) mount.changed = source.changed;
    return kept.mounts.emplace_hint(kept.mounts.end(), entry.destination, std::move(mount))->second;
  }

  /// The mount for a staging entry. `neighbours` is the host directory, if the job may see it.
  Fallible<Fd> staging_mount(const ViewEntry& entry, Staging& staging, const Fd& neighbours) {
    const auto [slot, is_first] = staging_overlays_.try_emplace(entry.source.path);
    Fd& overlay = slot->second;
    if (is_first && neighbours && entry.origin != Origin::base) {
      HiddenMounts& hidden = for_job.hidden();
      const Fd directory =
          RF_TRY(hidden.attach(RF_TRY(host.writable_copy_of(staging.directories.staging.fd()))));
      overlay = layer_staging_over(neighbours.get(), directory.get(), staging);
      if (overlay) overlay = RF_TRY(hidden.attach(std::move(overlay)));
    }
    if (is_first) staging.close_to_others();
    return overlay ? clone_mount(overlay.get()) : host.writable_copy_of(staging.fresh.get());
  }

  /// Without an overlay, the other files in the outputs' directory are mounted one by one.
  Fallible<> mount_neighbours(const ViewEntry& entry, Fd neighbours) {
    if (entry.is_in_overlay) {
      HiddenMounts& hidden = for_job.hidden();
      const Fd aside = RF_TRY(hidden.attach(RF_TRY(new_mount("tmpfs", {}))));
      RF_CHECK(make_node(aside.get(), "top", {}));
      RF_CHECK(mount_overlay(hidden, neighbours.get(), aside.get(), "/top", supply.scratch_size));
      neighbours = RF_TRY(open_without_links(aside.get(), "/top"));
    }
    return for_job.mount_children(neighbours.get(), entry.destination,
                                  stagings.at(entry.source.path).names_to_hide());
  }

  NodeMaker maker_{sandbox.root.get()};
  /// Keyed by host directory, since one staging directory may be mounted at several paths.
  std::map<std::string, Fd> staging_overlays_;
  std::map<const LayerStack*, Fd> layer_overlays_;
  std::chrono::nanoseconds began_ = clock_now(CLOCK_REALTIME);
};

}  // namespace

Fallible<> run_mount_ops(const MountOps& ops, const MountContext& context) {
  return MountRunner(context).run(ops);
}

}  // namespace ringfence
