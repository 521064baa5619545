#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

namespace ringfence {

/// An entry of a record's `enforced` (a mechanism applied) or `unenforced` (a protection missing).
enum class Feature : std::uint8_t {
  user_namespace,
  mount_namespace,
  pid_namespace,
  ipc_namespace,
  uts_namespace,
  network_namespace,
  landlock,
  seccomp,
  no_capabilities,
  no_new_privs,
  cgroup_memory,
  cgroup_pids,
  cgroup_cpu_time,
  rlimits,
  filesystem,
  network,
  loopback,
  private_tmp,
  tmp_size,
  file_metadata,
  truncation,
  cross_folder_rename,
  signals,
  process_visibility,
  abstract_sockets,
  results_file,
  named_sockets,
  named_pipes,
  exact_limits,
};

struct Features {
  std::uint64_t bits = 0;

  void add(std::initializer_list<Feature> features) {
    for (const Feature feature : features) bits |= 1ULL << static_cast<unsigned>(feature);
  }
  std::vector<std::string> names() const;
};

}  // namespace ringfence
