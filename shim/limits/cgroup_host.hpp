// Where a launcher may make cgroups, with v1 or v2. It makes one parent there for all its jobs.
#pragma once

#include <array>
#include <list>
#include <optional>
#include <string>

#include "core/os/own_cgroups.hpp"
#include "core/os/owned_directory.hpp"
#include "core/view/view.hpp"
#include "core/wire/requests.hpp"
#include "shim/host/host_tree.hpp"

namespace ringfence {

struct Hierarchy {
  std::string base;  ///< Our own cgroup, or the one that the user named.
  bool is_v2 = false;
  std::optional<OwnedDirectory> directory;
};

class CgroupHost {
 public:
  /// Changes nothing on the host. Call it while the host's mounts are visible.
  CgroupHost(const HostTree& host, const Configure& config);
  CgroupHost(const CgroupHost&) = delete;
  CgroupHost& operator=(const CgroupHost&) = delete;
  ~CgroupHost();

  /// Sets up the controllers that `spec` needs. The next two functions tell of a failure.
  void prepare(const SandboxSpec& spec);
  /// The cause and the cure, if this limit of such a sandbox's jobs has no cgroup and is sampled.
  std::optional<std::string> why_sampled(const SandboxSpec& spec, Controller controller) const;
  Fallible<const Hierarchy*> hierarchy(Controller controller) const;

  /// Whether the view shows anything above or within the `base` of a hierarchy where we made a
  /// cgroup.
  bool is_shown_in(const View& view) const;
  bool has_its_directories() const;
  const std::vector<OwnCgroup>& own() const { return own_; }
  const CgroupLimits& inherited() const { return inherited_; }
  void sweep() const;
  /// Removes the cgroups of a sandbox that has died.
  void remove_job(std::uint64_t sandbox) const;

 private:
  void adopt(const std::string& base, bool is_v2, std::string_view controllers);
  bool touches(std::string_view path) const;
  void find_own();
  void find_chosen(const std::string& chosen);
  bool would_be_stopped(const std::string& base);
  void leave_for_scope();
  std::string cure(const Hierarchy* hierarchy, int code) const;
  Fallible<> prepare(Controller controller);
  Fallible<> enable(Hierarchy& hierarchy, const std::string& name);

  const HostTree& host_;
  int root_;
  bool is_named_;
  bool may_ask_systemd_;
  pid_t supervisor_;
  std::vector<OwnCgroup> own_;
  CgroupLimits inherited_;
  std::list<Hierarchy> hierarchies_;
  std::array<Hierarchy*, 3> chosen_{};
  std::array<std::optional<Fallible<>>, 3> prepared_;
  bool is_misnamed_ = false;
  bool has_considered_scope_ = false;
  std::optional<bool> is_stopped_on_oom_;
  std::optional<Fault> no_scope_;  // The cause and the cure, if a scope would have helped.
};

/// Opens the cgroup that a job names. A process joins it by writing "0" to the result.
Fallible<Fd> open_for_joining(int root, const std::string& directory);
std::string_view key_of(Controller controller);
std::string job_cgroup_name(std::uint64_t sandbox);
/// Removes an empty cgroup. It retries briefly, since a process just reaped can keep it busy.
bool remove_cgroup(int parent, const std::string& name);

}  // namespace ringfence
