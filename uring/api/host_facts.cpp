#include "uring/api/host_facts.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

Account own_account() {
  Account account;
  std::vector<char> buffer(32U << 10U);
  passwd user{};
  if (passwd* found = nullptr;
      getpwuid_r(geteuid(), &user, buffer.data(), buffer.size(), &found) == 0 && found != nullptr) {
    const std::vector<std::string> fields{
        user.pw_name, "x",          std::to_string(user.pw_uid), std::to_string(user.pw_gid), "",
        user.pw_dir,  user.pw_shell};
    account.passwd_line = join(fields, ":");
    account.home = user.pw_dir;
  }
  group team{};
  if (group* found = nullptr;
      getgrgid_r(getegid(), &team, buffer.data(), buffer.size(), &found) == 0 && found != nullptr)
    account.group_line = std::string(team.gr_name) + ":x:" + std::to_string(team.gr_gid) + ':';
  return account;
}

HostResources host_resources_for(const Options& options) {
  HostResources host_resources{options.resources, {}, options.memory_budget};
  for (const unsigned number : usable_cpus()) host_resources.cpus.push_back({number, number});
  return host_resources;
}

std::vector<Cpu> with_topology(std::vector<Cpu> cpus) {
  for (Cpu& cpu : cpus) {
    const std::string directory = "/sys/devices/system/cpu/cpu" + std::to_string(cpu.number);
    // A core is identified by the number of its first hardware thread.
    if (const auto threads = read_file(AT_FDCWD, directory + "/topology/thread_siblings_list"))
      std::from_chars(threads->data(), threads->data() + threads->size(), cpu.core);
    const auto entries = list_directory(AT_FDCWD, directory);
    for (const DirectoryEntry& entry : entries ? *entries : std::vector<DirectoryEntry>()) {
      if (entry.name.starts_with("node"))
        cpu.node = to_number<unsigned>(entry.name.substr(4)).value_or(cpu.node);
    }
  }
  return cpus;
}

PathSet devices_among(const ResourceItems& resources) {
  PathSet devices;
  for (const auto& [name, items] : resources) {
    for (const std::string& item : items) {
      struct stat status {};
      // A missing path in /dev counts too: it may appear later, and a job must fail until then.
      if (item.starts_with("/dev/") || (item.starts_with('/') && stat(item.c_str(), &status) == 0 &&
                                        (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))))
        devices.insert(item);
    }
  }
  return devices;
}

}  // namespace ringfence
