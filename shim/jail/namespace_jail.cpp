#include "core/support/try.hpp"
#include "shim/filesystem/mount_layout.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/ipc.hpp"
#include "shim/jail/landlock.hpp"
#include "shim/jail/network.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

class NamespaceJail final : public Confinement {
 public:
  NamespaceJail(const Host& host, RootTree tree, PrivateIpc ipc,
                std::optional<PrivateNetwork> network)
      : host_(host),
        layout_(host, std::move(tree)),
        ipc_(std::move(ipc)),
        network_(std::move(network)) {
    auto last_pid = open_at(layout_.tree().writable_proc.get(), "sys/kernel/ns_last_pid", O_WRONLY);
    if (last_pid) last_pid_ = std::move(*last_pid);
  }

  Fallible<Entrance> prepare(const Launch& launch, const GrantPlan& plan,
                             const StreamRuleFds& streams) override {
    sound_ = false;
    const bool changed =
        RF_TRY(layout_.apply(plan, launch.job.tmp_size.value_or(kDefaultScratchSize)));
    const bool has_files = streams != kNoStreamRules;
    if (host_.landlock > 0 && (changed || has_files || !ruleset_)) {
      ruleset_ = RF_TRY(build_ruleset(plan, streams));
    }
    ruleset_is_for_one_job_ = has_files;
    sound_ = true;

    Entrance entrance;
    if (ruleset_) entrance.ruleset = ruleset_->fd();
    if (!host_.bare) {
      const Grant* over_tmp = plan.covering("/tmp");
      entrance.home = kPrivateHome;
      entrance.temporary =
          over_tmp != nullptr && !is_writable(over_tmp->access) ? kPrivateHome : "/tmp";
    }
    describe(entrance);
    return entrance;
  }

  bool reset() override {
    if (ruleset_is_for_one_job_) ruleset_.reset();
    // Without the filter, a job could have changed init's limits or left a keyring.
    if (!sound_ || !host_.seccomp || !layout_.discard_touched()) return false;
    if (!ipc_.is_untouched()) {
      ruleset_.reset();
      if (!renew(ipc_, PrivateIpc::enter())) return false;
    }
    if (network_ && !network_->is_untouched() &&
        !renew(*network_, PrivateNetwork::enter(host_.root.get()))) {
      return false;
    }
    // The next program is PID 2 again, and so learns nothing from its number.
    return last_pid_ && pwrite(last_pid_.get(), "1", 1, 0) == 1;
  }

 private:
  template <class Namespace>
  static bool renew(Namespace& used, Fallible<Namespace> fresh) {
    if (fresh) used = std::move(*fresh);
    return static_cast<bool>(fresh);
  }

  /// The mounts decide what is visible. Landlock is a second wall against writes, and the only one
  /// against what lies outside the tree but is reachable through a stream.
  Fallible<Ruleset> build_ruleset(const GrantPlan& plan, const StreamRuleFds& streams) {
    Ruleset ruleset = RF_TRY(Ruleset::create(host_.landlock));
    const int root = layout_.tree().root.get();
    RF_CHECK(ruleset.allow(root, Rights::read, true));
    if (ipc_.queues() >= 0) RF_CHECK(ruleset.allow(ipc_.queues(), Rights::write, true));
    if (!host_.bare) {
      // A grant in /dev must not gain the rights of the default devices beside it.
      const auto in_dev = plan.grants.lower_bound("/dev");
      const bool shared = in_dev != plan.grants.end() && in_dev->first.starts_with("/dev");
      if (shared) {
        for (const std::string& device : host_.system.devices) {
          RF_CHECK(allow(ruleset, device, Rights::device, false));
        }
      }
      if (plan.covering("/dev/pts") == nullptr) {
        RF_CHECK(allow(ruleset, shared ? "/dev/pts" : "/dev", Rights::device, true));
      }
      for (const char* folder : kScratchFolders) {
        if (plan.covering(folder) == nullptr) RF_CHECK(allow(ruleset, folder, Rights::write, true));
      }
    }
    for (const auto& [path, grant] : plan.grants) {
      if (!is_writable(grant.access)) continue;
      RF_CHECK(ruleset.allow(grant.place.fd.get(), Rights::write, grant.place.is_folder()));
    }
    RF_CHECK(ruleset.allow_streams(streams));
    return ruleset;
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
    if (network_) {
      entrance.enforced.add({Feature::network_namespace});
    } else if (host_.landlock < kLandlockScopes) {
      entrance.unenforced.add({Feature::abstract_sockets});
    }
  }

  const Host& host_;
  MountLayout layout_;
  PrivateIpc ipc_;
  std::optional<PrivateNetwork> network_;
  std::optional<Ruleset> ruleset_;
  Fd last_pid_;
  bool ruleset_is_for_one_job_ = false;
  bool sound_ = true;
};

}  // namespace

Fallible<std::unique_ptr<Confinement>> enter_namespace_jail(Host& host, const CellSpec& spec) {
  std::optional<PrivateNetwork> network;
  if (!spec.host_network) network = RF_TRY(PrivateNetwork::enter(host.root.get()));
  PrivateIpc ipc = RF_TRY(PrivateIpc::enter());
  RootTree tree = RF_TRY(RootTree::enter(host));
  return std::unique_ptr<Confinement>(
      std::make_unique<NamespaceJail>(host, std::move(tree), std::move(ipc), std::move(network)));
}

}  // namespace ringfence
