#include "tools/serve/client_cgroups.hpp"

#include <algorithm>

#include "core/os/os.hpp"
#include "core/os/own_cgroups.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

bool may_move_through(std::string_view cgroup) {
  return access(join_path(cgroup, "cgroup.procs").c_str(), W_OK) == 0;
}

}  // namespace

Status join_cgroups_of(pid_t client, Job& job) {
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  const std::string process = std::to_string(client);
  const std::string memberships = RF_TRY(read_file(root.get(), "proc/" + process + "/cgroup"));
  if (memberships == RF_TRY(read_file(root.get(), "proc/self/cgroup"))) return Ok{};
  const std::vector<OwnCgroup> ours = own_cgroups(root.get());
  std::vector<std::string> directories;
  for (const OwnCgroup& theirs : own_cgroups(root.get(), process)) {
    const auto own = std::ranges::find(ours, theirs.point, &OwnCgroup::point);
    if (own == ours.end() || own->directory == theirs.directory) continue;
    std::string_view common = theirs.directory;
    while (!is_within(own->directory, common)) common = parent_path(common);
    const bool is_limited = is_limited_below(root.get(), theirs.directory, common);
    const bool may_join = may_move_through(theirs.directory) &&
                          (!theirs.is_v2 || may_move_through(common)) &&
                          !is_limited_below(root.get(), own->directory, common);
    if (is_limited && !may_join) {
      return bad_input("the job would escape the limits of its client's cgroup " +
                       quote(theirs.directory) +
                       ", which the server may not join, or not without escaping its own; unset "
                       "RINGFENCE_SERVER, or start the server in a cgroup above the client's");
    }
    if (may_join && (is_limited || !(job.memory || job.pids || job.cpu_time)))
      directories.push_back(theirs.directory);
  }
  // The job's own come last, and so win within a hierarchy.
  job.join_cgroup.insert(job.join_cgroup.begin(), directories.begin(), directories.end());
  return Ok{};
}

}  // namespace ringfence
