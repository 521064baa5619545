#include "core/record/features.hpp"

#include <array>
#include <string_view>

namespace ringfence {
namespace {

// In the order of `Feature`.
constexpr std::array<std::string_view, 29> kFeatureNames{"user_namespace",   "mount_namespace",
                                                         "pid_namespace",    "ipc_namespace",
                                                         "uts_namespace",    "network_namespace",
                                                         "landlock",         "seccomp",
                                                         "no_capabilities",  "no_new_privs",
                                                         "cgroup_memory",    "cgroup_pids",
                                                         "cgroup_cpu_time",  "rlimits",
                                                         "filesystem",       "network",
                                                         "loopback",         "private_tmp",
                                                         "tmp_size",         "file_metadata",
                                                         "truncation",       "cross_folder_rename",
                                                         "signals",          "process_visibility",
                                                         "abstract_sockets", "results_file",
                                                         "named_sockets",    "named_pipes",
                                                         "exact_limits"};
static_assert(kFeatureNames.size() == static_cast<std::size_t>(Feature::exact_limits) + 1);

}  // namespace

std::vector<std::string> Features::names() const {
  std::vector<std::string> found;
  for (std::size_t index = 0; index < kFeatureNames.size(); ++index) {
    if ((bits >> index & 1U) != 0) found.emplace_back(kFeatureNames.at(index));
  }
  return found;
}

}  // namespace ringfence
