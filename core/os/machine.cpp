#include "core/os/machine.hpp"

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/own_cgroups.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::uint64_t leading_number(std::string_view text) {
  return to_number<std::uint64_t>(trim(text.substr(0, text.find(' ')))).value_or(0);
}

std::string cpu_directory(unsigned cpu) {
  return "sys/devices/system/cpu/cpu" + std::to_string(cpu);
}

}  // namespace

/// Only the start of the file is read, since /proc/cpuinfo is slow to make for many CPUs.
std::string MachineWatch::text_of(const std::string& path) const {
  const auto file = open_at(root_.get(), path, O_RDONLY);
  return file ? current_text(file->get()) : std::string();
}

MachineWatch::MachineWatch(const std::string& root) {
  if (auto opened = open_at(AT_FDCWD, root, O_PATH)) root_ = std::move(*opened);
  const std::vector<unsigned> cpus = usable_cpus();
  const std::string first_cpu = cpu_directory(cpus.empty() ? 0 : cpus[0]);
  machine_.cpu = value_named(text_of("proc/cpuinfo"), "model name", ':');
  machine_.cpus = cpus.size();
  machine_.memory_bytes = leading_number(value_named(text_of("proc/meminfo"), "MemTotal", ':'))
                          << 10U;
  machine_.os = value_named(text_of("etc/os-release"), "PRETTY_NAME", '=');
  std::erase(machine_.os, '"');
  machine_.kernel = trim(text_of("proc/sys/kernel/osrelease"));
  machine_.governor = trim(text_of(first_cpu + "/cpufreq/scaling_governor"));

  if (auto path = first_cpu + "/thermal_throttle/package_throttle_count"; !text_of(path).empty()) {
    heat_files_.push_back(std::move(path));
    for (const unsigned cpu : cpus)
      heat_files_.push_back(cpu_directory(cpu) + "/thermal_throttle/core_throttle_count");
  }
  for (const OwnCgroup& own : own_cgroups(root_.get())) {
    if (!own.is_v2 && !own.has_v1("cpu")) continue;
    for (std::string_view directory = own.directory;
         directory != "/" && is_within(directory, own.point); directory = parent_path(directory))
      quota_files_.push_back(from_root(join_path(directory, "cpu.stat")));
  }
  counters_ = read_counters();
}

MachineWatch::Counters MachineWatch::read_counters() const {
  Counters counters;
  if (const auto events = read_file(root_.get(), "proc/vmstat")) {
    for (const char* name : {"pswpin", "pswpout"})
      counters.swapped += leading_number(value_named(*events, name, ' '));
  }
  for (const std::string& path : heat_files_) counters.throttled += leading_number(text_of(path));
  for (const std::string& path : quota_files_)
    counters.throttled += leading_number(value_named(text_of(path), "nr_throttled", ' '));
  return counters;
}

void MachineWatch::look(Instant now) {
  if (now < look_at_) return;
  look_at_ = now + std::chrono::milliseconds(100);
  const Counters read = read_counters();
  if (read.swapped > counters_.swapped) swapped_at_ = now;
  if (read.throttled > counters_.throttled) throttled_at_ = now;
  // A file that could not be read this time must not make the next reading look like a rise.
  counters_ = {std::max(read.swapped, counters_.swapped),
               std::max(read.throttled, counters_.throttled)};
}

Machine MachineWatch::describe(Instant since) const {
  Machine machine = machine_;
  machine.swapped = swapped_at_ > since;
  machine.throttled = throttled_at_ > since;
  return machine;
}

}  // namespace ringfence
