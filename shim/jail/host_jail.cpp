// The jails that share the host's namespaces: `landlock` and `none`.
#include <sys/prctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/policy/planner.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/jail/confinement.hpp"
#include "shim/jail/path_rules.hpp"
#include "shim/jail/process_state.hpp"
#include "shim/jail/stray_descriptors.hpp"
#include "shim/mounts/scratch_directory.hpp"

namespace ringfence {
namespace {

class HostJail final : public Confinement {
 public:
  HostJail(const Host& host, std::uint64_t sandbox, const SandboxSpec& spec,
           StrayDescriptors strays)
      : host_(host),
        spec_(spec),
        name_(std::to_string(sandbox)),
        strays_(std::move(strays)),
        at_birth_(own_state()) {
    const std::string directory = join_path(host.scratch->path(), name_);
    directories_ = {directory, directory + "/home", directory + "/tmp"};
  }
  HostJail(const HostJail&) = delete;
  HostJail& operator=(const HostJail&) = delete;
  ~HostJail() override { remove_tree(host_.scratch->fd(), name_); }

  // In these jails, any job of the same user can change an idle sandbox, so check before each job.
  bool is_fit() override {
    strays_.note_start();
    return init_is_as_new() && scratch_is_as_new();
  }

  std::size_t descriptors_kept() const override { return 0; }

  Fallible<PreparedJail> prepare(const Launch& launch, View& view,
                                 const JobSupplies& supplies) override {
    const Jail jail = host_.config.jail;
    if (launch.job.tmp_size) return cannot_enforce("tmp_size", jail);
    if (jail == Jail::none && !launch.job.hide.empty()) return cannot_enforce("hide", jail);
    if (jail == Jail::none && launch.job.net == Network::none)
      return cannot_enforce("net none", jail);
    if (snapshots_.empty() || view.home_links != home_links_) RF_CHECK(make_scratch(view));

    snapshots_may_miss_ = std::ranges::any_of(snapshots_, &MetadataSnapshot::is_fresh);

    PreparedJail prepared;
    prepared.home = directories_[1];
    prepared.temporary = directories_[2];
    prepared.unenforced.add({Feature::private_tmp, Feature::tmp_size, Feature::process_visibility});
    if (!host_.guards_metadata) prepared.unenforced.add({Feature::file_metadata});
    if (jail == Jail::none) {
      prepared.unenforced.add(
          {Feature::filesystem, Feature::signals, Feature::no_capabilities, Feature::seccomp});
      if (!spec_.host_network) prepared.unenforced.add({Feature::network});
      return prepared;
    }
    RF_CHECK(prepare_rules(view, supplies));
    prepared.ruleset = rules_->ruleset().fd();
    describe_landlock(prepared);
    return prepared;
  }

  void leave_view() override {
    if (rules_are_for_one_job_) rules_.reset();
  }

  bool reset() override {
    const bool released = strays_.release_if_any();
    return scratch_is_as_new() && released;
  }

 private:
  // Each `_is_as_new` function checks one thing that outlives a job, and renews it if it can.

  bool scratch_is_as_new() {
    if (snapshots_.empty() || scratch_is_untouched()) return true;
    remove_tree(host_.scratch->fd(), name_);
    snapshots_.clear();
    rules_.reset();
    return access(directories_[0].c_str(), F_OK) != 0;
  }

  bool init_is_as_new() const { return own_state() == at_birth_; }

  ProcessState own_state() const {
    // The settings in /proc matter only in the `none` jail, since Landlock forbids writing there.
    return ProcessState::now(host_.config.jail == Jail::none ? host_.tree.root.get() : -1);
  }

  Fallible<> make_scratch(const View& view) {
    snapshots_.clear();
    rules_.reset();
    remove_tree(host_.scratch->fd(), name_);
    for (const std::string& directory : directories_) {
      RF_CHECK(checked(mkdir(directory.c_str(), S_IRWXU), Stage::scratch, "make", directory));
    }
    home_links_ = view.home_links;
    RF_CHECK(make_home_links(home_links_, directories_[1]));
    for (const std::string& directory : directories_)
      snapshots_.push_back(MetadataSnapshot::of(directory));
    return Ok{};
  }

  bool scratch_is_untouched() const {
    for (std::size_t index = 0; index < directories_.size(); ++index) {
      if (!MetadataSnapshot::of(directories_[index]).matches(snapshots_[index])) return false;
      // On a disk, only ctime reveals a new entry, and it misses one made in the snapshot's tick.
      const Links& links = index == 1 ? home_links_ : Links();
      if (index > 0 && (snapshots_may_miss_ || !links.empty()) &&
          !holds_only_home_links(links, directories_[index]))
        return false;
    }
    return true;
  }

  Fallible<> prepare_rules(const View& view, const JobSupplies& supplies) {
    rules_are_for_one_job_ = !supplies.streams.empty() || !supplies.cgroups.empty();
    if (rules_ && !rules_are_for_one_job_ && rules_->fits(view)) return Ok{};
    rules_.reset();
    PathRules rules = RF_TRY(PathRules::build(host_, view));
    for (const std::string& directory : std::span(directories_).subspan(1)) {
      const Fd place = RF_TRY(open_at(AT_FDCWD, directory, O_PATH));
      RF_CHECK(rules.ruleset().allow(place.get(), Rights::write, true));
    }
    RF_CHECK(rules.ruleset().allow_streams(supplies.streams));
    // Runtimes read their limits from cgroups. The job's are new, so they reveal no other job.
    for (const std::string& directory : supplies.cgroups)
      RF_CHECK(rules.ruleset().allow(RF_TRY(open_at(AT_FDCWD, directory, O_PATH)).get(),
                                     Rights::read, true));
    for (const std::string& path : host_.cgroups->inherited().files) {
      if (const auto file = open_at(AT_FDCWD, path, O_PATH))
        RF_CHECK(rules.ruleset().allow(file->get(), Rights::read, false));
    }
    rules_ = std::move(rules);
    return Ok{};
  }

  void describe_landlock(PreparedJail& prepared) const {
    prepared.enforced.add(
        {Feature::landlock, Feature::seccomp, Feature::no_capabilities, Feature::no_new_privs});
    Features& lacking = prepared.unenforced;
    if (!spec_.host_network) lacking.add({Feature::loopback});
    if (host_.landlock < kLandlockRenames) lacking.add({Feature::cross_folder_rename});
    if (host_.landlock < kLandlockTruncation) lacking.add({Feature::truncation});
    if (host_.landlock < kLandlockScopes) lacking.add({Feature::signals});
    if (rules_->exposes_protected_file()) lacking.add({Feature::results_file});
  }

  const Host& host_;
  SandboxSpec spec_;
  std::string name_;
  std::vector<std::string> directories_;     // The sandbox's directory, then home and TMPDIR in it.
  std::vector<MetadataSnapshot> snapshots_;  // Empty while the directories do not exist.
  Links home_links_;
  std::optional<PathRules> rules_;
  bool snapshots_may_miss_ = true;
  bool rules_are_for_one_job_ = false;
  StrayDescriptors strays_;
  ProcessState at_birth_;
};

}  // namespace

Fallible<std::unique_ptr<Confinement>> enter_host_jail(Host& host, std::uint64_t sandbox,
                                                       const SandboxSpec& spec) {
  RF_CHECK(
      checked(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), Stage::launcher, "become a subreaper"));
  if (host.config.jail == Jail::landlock) RF_CHECK(host.filter_system_calls(spec));
  StrayDescriptors strays = RF_TRY(StrayDescriptors::watch(host.tree.root.get()));
  return std::unique_ptr<Confinement>(
      std::make_unique<HostJail>(host, sandbox, spec, std::move(strays)));
}

}  // namespace ringfence
