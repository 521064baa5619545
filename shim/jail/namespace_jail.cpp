#include "core/support/try.hpp"
#include "shim/filesystem/mount_layout.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/ipc.hpp"
#include "shim/jail/landlock.hpp"
#include "shim/jail/network.hpp"
#include "shim/jail/process_ids.hpp"
#include "shim/jail/stray_descriptors.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

/// What a cell has besides its mounts.
struct Namespaces {
  PrivateIpc ipc;
  ProcessIds ids;
  bool has_loopback = true;
  std::optional<PrivateNetwork> network;
  std::optional<StrayDescriptors> strays;  ///< In place of a network of its own.
};

class NamespaceJail final : public Confinement {
 public:
  NamespaceJail(const Host& host, RootTree tree, Namespaces own)
      : host_(host), layout_(host.tree, std::move(tree)), own_(std::move(own)) {}

  // No other cell's job can reach this one, and `MountLayout` checks each mount that it keeps.
  bool is_fit() override {
    if (own_.strays) own_.strays->note_start();
    return true;
  }

  std::size_t descriptors_kept() const override { return layout_.size(); }

  Fallible<Entrance> prepare(const Launch& launch, const View& view, const StreamRuleFds& streams,
                             int new_pipe) override {
    sound_ = false;
    const bool changed =
        RF_TRY(layout_.apply(view, launch.job.tmp_size.value_or(kDefaultScratchSize)));
    const bool has_files = streams != kNoStreamRules;
    if (host_.landlock > 0 && (changed || has_files || !ruleset_)) {
      ruleset_ = RF_TRY(build_ruleset(view, streams));
    }
    ruleset_is_for_one_job_ = has_files;
    RF_CHECK(own_.ids.choose_next(new_pipe));
    sound_ = true;

    Entrance entrance;
    if (ruleset_) entrance.ruleset = ruleset_->fd();
    for (const ViewEntry& entry : host_.tree.base.entries) {
      if (entry.kind == EntryKind::home) entrance.home = entry.destination;
    }
    if (!entrance.home.empty()) {
      const ViewEntry* over_tmp = view.covering("/tmp");
      entrance.temporary = over_tmp != nullptr && !over_tmp->is_writable() ? entrance.home : "/tmp";
    }
    describe(entrance);
    return entrance;
  }

  bool reset() override {
    if (ruleset_is_for_one_job_) ruleset_.reset();
    // First, and whatever the rest say: it must be done before the job has its record.
    return network_is_as_new() && init_is_as_new() && terminals_are_as_new() &&
           mounts_are_as_new() && ipc_is_as_new() && own_.ids;
  }

 private:
  // One check for each thing that the cell keeps. Each first renews its thing, if it can and must.

  /// Without the filter, a job could have changed init's limits or left a keyring.
  bool init_is_as_new() const { return host_.seccomp; }

  bool mounts_are_as_new() { return sound_ && layout_.discard_touched(); }

  bool ipc_is_as_new() {
    if (own_.ipc.is_untouched()) return true;
    ruleset_.reset();  // It names the old namespace's message queues.
    return renew(own_.ipc, PrivateIpc::enter());
  }

  bool network_is_as_new() {
    if (!own_.network) return own_.strays->release_if_any();
    if (own_.network->is_untouched()) return true;
    const int root = host_.tree.root.get();
    if (PrivateNetwork::has_unix_sockets(root) && !StrayDescriptors::release_all(root))
      return false;
    return renew(*own_.network, PrivateNetwork::enter(root, own_.has_loopback));
  }

  /// A job may have passed one to a process outside.
  bool terminals_are_as_new() const { return !layout_.tree().has_open_terminals(); }

  template <class Namespace>
  static bool renew(Namespace& used, Fallible<Namespace> fresh) {
    if (fresh) used = std::move(*fresh);
    return static_cast<bool>(fresh);
  }

  /// The mounts decide what is visible. Landlock is a second wall against writes, and the only one
  /// against what lies outside the tree but is reachable through a stream.
  Fallible<Ruleset> build_ruleset(const View& view, const StreamRuleFds& streams) {
    Ruleset ruleset = RF_TRY(Ruleset::create(host_.landlock));
    const int root = layout_.tree().root.get();
    RF_CHECK(ruleset.allow(root, Rights::read, true));
    if (own_.ipc.queues() >= 0) RF_CHECK(ruleset.allow(own_.ipc.queues(), Rights::write, true));
    RF_CHECK(allow_base(ruleset, view));
    for (const auto& [path, grant] : view.entries) {
      if (!grant.is_writable()) continue;
      RF_CHECK(ruleset.allow(descriptor_of(grant.source), Rights::write, grant.source.is_folder()));
    }
    RF_CHECK(ruleset.allow_streams(streams));
    return ruleset;
  }

  Fallible<> allow_base(const Ruleset& ruleset, const View& view) {
    // One rule on /dev serves all the devices, unless a grant there would gain its rights too.
    const auto in_dev = view.entries.lower_bound("/dev");
    const bool shared = in_dev != view.entries.end() && in_dev->first.starts_with("/dev");
    for (const ViewEntry& entry : host_.tree.base.entries) {
      const std::string& path = entry.destination;
      if (entry.kind == EntryKind::device && shared) {
        RF_CHECK(allow(ruleset, path, Rights::device, false));
      } else if (entry.kind == EntryKind::terminals && view.covering(path) == nullptr) {
        RF_CHECK(allow(ruleset, shared ? path : "/dev", Rights::device, true));
      } else if (entry.is_scratch() && view.covering(path) == nullptr) {
        RF_CHECK(allow(ruleset, path, Rights::write, true));
      }
    }
    for (const std::string& device : host_.tree.base.open_devices) {
      if (view.covering(device) == nullptr) continue;
      auto allowed = allow(ruleset, device, Rights::device, false);
      if (!allowed && allowed.error().code != ENOENT) return allowed;
    }
    return Ok{};
  }

  Fallible<> allow(const Ruleset& ruleset, const std::string& path, Rights rights, bool is_folder) {
    const Fd place = RF_TRY(open_without_links(layout_.tree().root.get(), path));
    return ruleset.allow(place.get(), rights, is_folder);
  }

  void describe(Entrance& entrance) const {
    entrance.enforced.add({Feature::user_namespace, Feature::mount_namespace,
                           Feature::pid_namespace, Feature::ipc_namespace, Feature::uts_namespace,
                           Feature::no_capabilities, Feature::no_new_privs});
    (ruleset_ ? entrance.enforced : entrance.unenforced).add({Feature::landlock});
    (host_.seccomp ? entrance.enforced : entrance.unenforced).add({Feature::seccomp});
    if (own_.network) {
      entrance.enforced.add({Feature::network_namespace});
    } else if (host_.landlock < kLandlockScopes) {
      entrance.unenforced.add({Feature::abstract_sockets});
    }
  }

  const Host& host_;
  MountLayout layout_;
  Namespaces own_;
  std::optional<Ruleset> ruleset_;
  bool ruleset_is_for_one_job_ = false;
  bool sound_ = true;
};

}  // namespace

Fallible<std::unique_ptr<Confinement>> enter_namespace_jail(Host& host, const CellSpec& spec) {
  const int root = host.tree.root.get();
  Namespaces own{.has_loopback = spec.loopback};
  if (spec.host_network) {
    own.strays = RF_TRY(StrayDescriptors::watch(root));
  } else {
    own.network = RF_TRY(PrivateNetwork::enter(root, spec.loopback));
  }
  own.ipc = RF_TRY(PrivateIpc::enter());
  RootTree tree = RF_TRY(RootTree::enter(host.tree));
  own.ids = RF_TRY(ProcessIds::open(tree.writable_proc.get()));
  return std::unique_ptr<Confinement>(
      std::make_unique<NamespaceJail>(host, std::move(tree), std::move(own)));
}

}  // namespace ringfence
