#include "uring/api/stock.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

Stock stock_for(const Options& options) {
  Stock stock{options.resources, {}, options.memory_budget};
  for (const unsigned number : usable_cpus()) stock.cpus.push_back({number, number});
  return stock;
}

std::vector<Cpu> with_topology(std::vector<Cpu> cpus) {
  for (Cpu& cpu : cpus) {
    const std::string folder = "/sys/devices/system/cpu/cpu" + std::to_string(cpu.number);
    // The first of its threads stands for a core.
    if (const auto threads = read_file(AT_FDCWD, folder + "/topology/thread_siblings_list"))
      std::from_chars(threads->data(), threads->data() + threads->size(), cpu.core);
    const auto entries = list_folder(AT_FDCWD, folder);
    for (const FolderEntry& entry : entries ? *entries : std::vector<FolderEntry>()) {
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
      // One in /dev may appear later, and a job must fail if it has not.
      if (item.starts_with("/dev/") || (item.starts_with('/') && stat(item.c_str(), &status) == 0 &&
                                        (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))))
        devices.insert(item);
    }
  }
  return devices;
}

}  // namespace ringfence
