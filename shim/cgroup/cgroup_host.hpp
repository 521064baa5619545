// shim/cgroup enforces the `memory`, `pids` and `cpu_time` limits, with cgroup v1 or v2.
//
//   cgroup_host   this file: the launcher finds where it may make cgroups, and makes a parent there
//   cgroup_job    init makes a job's cgroups in that parent, sets the limits and reads the counters
//   limits_view   generates files in /sys/fs/cgroup that tell the job its limits
#pragma once

#include <array>
#include <list>
#include <optional>
#include <string>

#include "core/os/own_cgroups.hpp"
#include "core/os/owned_directory.hpp"
#include "core/view/view.hpp"
#include "core/wire/requests.hpp"

namespace ringfence {

struct Hierarchy {
  std::string base;  ///< Our own cgroup, or the one that the user named.
  bool is_v2 = false;
  std::optional<OwnedDirectory> directory;
};

class CgroupHost {
 public:
  /// Changes nothing on the host. Call it while the host's mounts are visible.
  CgroupHost(int root, const std::string& chosen);
  CgroupHost(const CgroupHost&) = delete;
  CgroupHost& operator=(const CgroupHost&) = delete;
  ~CgroupHost();

  /// Sets up the controllers that `spec` needs. A failure is kept for `hierarchy` to report.
  void prepare(const SandboxSpec& spec);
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
  Fallible<> prepare(Controller controller);
  Fallible<> enable(Hierarchy& hierarchy, const std::string& name);

  int root_;
  pid_t supervisor_;
  std::vector<OwnCgroup> own_;
  CgroupLimits inherited_;
  std::list<Hierarchy> hierarchies_;
  std::array<Hierarchy*, 3> chosen_{};
  std::array<std::optional<Fallible<>>, 3> prepared_;
  bool is_misnamed_ = false;
};

/// Opens the cgroup that a job names. A process joins it by writing "0" to the result.
Fallible<Fd> open_for_joining(int root, const std::string& directory);
std::string job_cgroup_name(std::uint64_t sandbox);
/// Removes an empty cgroup. It retries briefly, since a process just reaped can keep it busy.
bool remove_cgroup(int parent, const std::string& name);

}  // namespace ringfence
