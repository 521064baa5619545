#include <algorithm>

#include "core/os/landlock.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/etc_view.hpp"
#include "shim/jail/mask_watch.hpp"
#include "shim/jail/namespaces.hpp"
#include "shim/jail/network.hpp"
#include "shim/jail/special_files.hpp"
#include "shim/jail/stray_descriptors.hpp"
#include "shim/jail/view_rules.hpp"
#include "shim/limits/limits_view.hpp"
#include "shim/mounts/sandbox_mounts.hpp"
#include "shim/mounts/scratch_directory.hpp"

namespace ringfence {
namespace {

/// What a sandbox has besides its mounts.
struct Namespaces {
  PrivateIpc ipc;
  ProcessIds ids;
  std::optional<PrivateNetwork> network;
  std::optional<StrayDescriptors> strays;  ///< Set if the sandbox shares the host's network.
  Fd session;  ///< /proc/self/autogroup, if the kernel schedules by session.
  Fd user;     ///< A nested user namespace, for other ids than the caller's or to count processes.
  bool counts_processes = false;
};

class NamespaceJail final : public Confinement {
 public:
  NamespaceJail(Host& host, const SandboxSpec& spec, RootTree tree, Namespaces own)
      : host_(host),
        spec_(spec),
        mounts_(host.tree, std::move(tree)),
        store_(mounts_.tree()),
        etc_(host.tree, host.config, spec, store_),
        limits_(host.tree, *host.cgroups, store_),
        special_files_(host.tree, store_,
                       {.covers_sockets = host.landlock < kLandlockNamedSockets,
                        .is_strict = host.config.strict}),
        own_(std::move(own)),
        session_at_birth_(current_text(own_.session.get())) {}

  // Nothing to check: other jobs cannot reach this sandbox, and `SandboxMounts` checks its mounts.
  bool is_fit() override {
    if (own_.strays) own_.strays->note_start();
    return true;
  }

  int own_proc() const override { return mounts_.tree().whole_proc.get(); }
  int own_terminals() const override { return mounts_.tree().terminals.get(); }
  std::vector<Fd> take_proxy_sockets() override { return own_.network->take_proxy_sockets(); }
  std::size_t descriptors_kept() const override { return mounts_.descriptors(); }

  Fallible<PreparedJail> prepare(const Launch& launch, View& view,
                                 const JobSupplies& supplies) override {
    is_reusable_ = false;
    // If stdout is the caller's, the job usually came from a client that has just connected. That
    // new socket must not be taken for one that the job left behind.
    if (own_.strays && launch.routes[1] == Route::descriptor) own_.strays->note_sockets();
    const bool sees_all = launch.job.all_sockets;
    PreparedJail prepared;
    if (!sees_all) prepared.unenforced = RF_TRY(special_files_.mask_in(view));
    if (host_.tree.base.has_etc) {
      RF_CHECK(etc_.add_to(view, launch));
      if (!supplies.trust.empty()) RF_CHECK(etc_.add_trust(view, launch, supplies.trust));
      RF_CHECK(limits_.add_to(view, launch.job, supplies.cgroups));
    }
    if (own_.network) RF_CHECK(hide_host_interfaces(view, store_, host_.tree.root.get()));
    RF_CHECK(mask_etc());
    const std::uint64_t scratch_size = launch.job.tmp_size.value_or(kDefaultScratchSize);
    if (auto mounted = mounts_.show(view, supplies.stagings, scratch_size); !mounted) {
      Fault fault = mounted.error();
      // The host may have removed a pipe since it was found. Another sandbox will look again.
      if (fault.code == ENOENT && special_files_.has_covered_any()) fault.scope = Scope::sandbox;
      return fault;
    }
    if (!sees_all)
      prepared.unenforced.bits |=
          RF_TRY(special_files_.check_beside_outputs(view, supplies.stagings)).bits;
    RF_CHECK(make_home_links(view.home_links, kPrivateHome));
    ruleset_is_for_one_job_ = mounts_.has_job_mounts() || !supplies.streams.empty();
    const HostSockets sockets = sees_all ? HostSockets::all : HostSockets::granted;
    if (std::exchange(sockets_, sockets) != sockets) ruleset_.reset();
    RulesetKey key = ruleset_is_for_one_job_ ? RulesetKey() : RulesetKey::of(view, mounts_);
    if (host_.landlock > 0 && (key != ruleset_key_ || ruleset_is_for_one_job_ || !ruleset_)) {
      ruleset_ = RF_TRY(build_ruleset(view, supplies.streams));
      ruleset_key_ = std::move(key);
    }
    mask_watch_ =
        RF_TRY(MaskWatch::begin(view, host_.config.watches_protected, host_.tree.root.get(),
                                mounts_.tree().template_root.get()));
    RF_CHECK(own_.ids.choose_next(supplies.new_pipe));
    if (!launch.job.hostname.empty()) {
      usual_name_ = host_name();
      RF_CHECK(set_host_name(launch.job.hostname));
    }
    is_reusable_ = true;
    RF_CHECK(mask_again());

    if (ruleset_) prepared.ruleset = ruleset_->fd();
    prepared.user_namespace = own_.user.get();
    prepared.counts_processes = own_.counts_processes;
    prepared.given_files = mounts_.given_files();
    for (const ViewEntry& entry : host_.tree.base.entries) {
      if (entry.kind == EntryKind::home) prepared.home = entry.destination;
    }
    if (!prepared.home.empty()) {
      const ViewEntry* over_tmp = view.covering("/tmp");
      prepared.temporary =
          over_tmp == nullptr || (over_tmp->takes_writes() && over_tmp->kind != EntryKind::staging)
              ? "/tmp"
              : prepared.home;
    }
    describe(prepared);
    return prepared;
  }

  Fallible<> mask_again() override {
    const auto has_mounted = mask_watch_.mask_again();
    // `mounts_` does not track a restored mask, so the sandbox cannot be reused after one.
    if (!has_mounted || *has_mounted) is_reusable_ = false;
    RF_CHECK(has_mounted);
    return Ok{};
  }

  void leave_view() override {
    mask_watch_ = {};
    if (ruleset_is_for_one_job_) ruleset_.reset();
    if (!mounts_.leave()) is_reusable_ = false;
    if (usual_name_ && !set_host_name(*std::exchange(usual_name_, std::nullopt)))
      is_reusable_ = false;
  }

  bool reset() override {
    return release_strays() && host_.config.reuses_sandboxes && network_is_as_new() &&
           init_is_as_new() && terminals_are_as_new() && mounts_are_as_new() && ipc_is_as_new() &&
           own_.ids;
  }

 private:
  /// The first job does this, as late as it can, since the scan of /etc may still be running.
  Fallible<> mask_etc() {
    if (!host_.masks_etc || std::exchange(has_masked_etc_, true)) return Ok{};
    RF_CHECK(host_.tree.private_files.refresh(host_.tree.root.get()));
    return mounts_.tree().mask(host_.tree.private_files);
  }

  /// Descriptors that a job left in flight are released before its report, even in a last job.
  bool release_strays() {
    if (!own_.network) return own_.strays->release_if_any();
    is_network_used_ = !own_.network->is_untouched();
    const int root = host_.tree.root.get();
    return !is_network_used_ || !PrivateNetwork::has_unix_sockets(root) ||
           StrayDescriptors::release_all(root);
  }

  // Each `_as_new` function checks one thing that outlives a job, and renews it if it can.

  /// Without seccomp, a job could have changed init's limits or left a keyring. A job also shares
  /// init's session, and can lower the session's priority through /proc/self/autogroup.
  bool init_is_as_new() const {
    return host_.seccomp &&
           (!own_.session || current_text(own_.session.get()) == session_at_birth_);
  }

  bool mounts_are_as_new() {
    return is_reusable_ && mounts_.tree().proc_top.is_untouched() && mounts_.clean_scratch();
  }

  bool ipc_is_as_new() {
    if (own_.ipc.is_untouched()) return true;
    ruleset_.reset();  // It has a rule for the old namespace's message queues.
    return renew(own_.ipc, PrivateIpc::enter());
  }

  bool network_is_as_new() {
    if (!is_network_used_) return true;
    const int root = host_.tree.root.get();
    auto fresh = NewNetwork::begin(root, host_.network_owner.get());
    return fresh && renew(*own_.network, PrivateNetwork::enter(root, spec_, std::move(*fresh)));
  }

  /// A job may have passed a pseudo-terminal to an outside process, which keeps it open.
  bool terminals_are_as_new() const { return !mounts_.tree().has_open_terminals(); }

  template <class Namespace>
  static bool renew(Namespace& used, Fallible<Namespace> fresh) {
    if (fresh) used = std::move(*fresh);
    return static_cast<bool>(fresh);
  }

  static Fallible<> set_host_name(const std::string& name) {
    return checked(sethostname(name.data(), name.size()), Stage::namespaces, "set the host name");
  }

  Fallible<Ruleset> build_ruleset(const View& view, std::span<const InheritedFile> streams) {
    Ruleset ruleset = RF_TRY(Ruleset::create(host_.landlock, sockets_));
    const int root = mounts_.job_root();
    RF_CHECK(allow_mounted_view(ruleset, mounts_, host_.tree.base, view));
    if (host_.proc_access(spec_) != ProcAccess::read_only)
      RF_CHECK(
          ruleset.allow(RF_TRY(open_without_links(root, "/proc")).get(), Rights::device, true));
    if (own_.ipc.queues() >= 0) RF_CHECK(ruleset.allow(own_.ipc.queues(), Rights::write, true));
    RF_CHECK(ruleset.allow_streams(streams));
    return ruleset;
  }

  void describe(PreparedJail& prepared) const {
    prepared.enforced.add({Feature::user_namespace, Feature::mount_namespace,
                           Feature::pid_namespace, Feature::ipc_namespace, Feature::uts_namespace,
                           Feature::no_capabilities, Feature::no_new_privs});
    (ruleset_ ? prepared.enforced : prepared.unenforced).add({Feature::landlock});
    (host_.seccomp ? prepared.enforced : prepared.unenforced).add({Feature::seccomp});
    if (own_.network) {
      prepared.enforced.add({Feature::network_namespace});
    } else if (host_.landlock < kLandlockScopes) {
      prepared.unenforced.add({Feature::abstract_sockets});
    }
  }

  Host& host_;
  SandboxSpec spec_;
  SandboxMounts mounts_;
  GeneratedFiles store_;
  EtcView etc_;
  LimitsView limits_;
  SpecialFiles special_files_;
  MaskWatch mask_watch_;
  Namespaces own_;
  std::string session_at_birth_;
  std::optional<std::string> usual_name_;  // The host name to restore after a job's `hostname`.
  std::optional<Ruleset> ruleset_;
  RulesetKey ruleset_key_;
  HostSockets sockets_ = HostSockets::granted;
  bool ruleset_is_for_one_job_ = false;
  bool has_masked_etc_ = false;
  bool is_network_used_ = false;
  bool is_reusable_ = true;
};

}  // namespace

Fallible<std::unique_ptr<Confinement>> enter_namespace_jail(Host& host, const SandboxSpec& spec) {
  const int root = host.tree.root.get();
  Namespaces own;
  std::optional<NewNetwork> network;
  if (spec.host_network) {
    own.strays = RF_TRY(StrayDescriptors::watch(root));
  } else {
    network.emplace(RF_TRY(NewNetwork::begin(root, host.network_owner.get())));
  }
  own.ipc = RF_TRY(PrivateIpc::enter());
  RootTree tree = RF_TRY(RootTree::enter(host.tree, host.proc_access(spec)));
  auto session = open_at(tree.whole_proc.get(), "self/autogroup", O_RDONLY);
  if (session || session.error().code != ENOENT) own.session = RF_TRY(std::move(session));
  own.ids = RF_TRY(ProcessIds::open(tree.whole_proc.get()));
  // Root is exempt from RLIMIT_NPROC.
  const bool wants_count = geteuid() != 0 && host.cgroups->why_sampled(spec, Controller::pids);
  if (spec.user || wants_count) {
    own.user = RF_TRY(make_user_namespace(tree.whole_proc.get(),
                                          spec.user.value_or(UserIds{geteuid(), getegid()})));
  }
  own.counts_processes = wants_count && counts_only_its_processes(own.user.get());
  RF_CHECK(host.filter_system_calls(spec));
  if (network) own.network = RF_TRY(PrivateNetwork::enter(root, spec, std::move(*network)));
  return std::unique_ptr<Confinement>(
      std::make_unique<NamespaceJail>(host, spec, std::move(tree), std::move(own)));
}

}  // namespace ringfence
