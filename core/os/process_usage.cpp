#include "core/os/process_usage.hpp"

#include <unistd.h>

#include <csignal>
#include <string>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// The figure in a line such as "RssAnon:  12 kB", or 0.
std::uint64_t bytes_labelled(std::string_view text, const std::string& label) {
  const std::size_t line = text.find('\n' + label + ':');
  if (line == std::string_view::npos) return 0;
  const std::string_view rest = trim(text.substr(line + label.size() + 2));
  return to_number<std::uint64_t>(rest.substr(0, rest.find(' '))).value_or(0) << 10U;
}

/// Reads a file that describes the memory of a process. Once the main thread has exited, only the
/// other threads' files do.
std::optional<std::string> read_memory_file(int proc, pid_t pid, const std::string& name,
                                            bool may_have_threads) {
  const auto read = [&](const std::string& directory) -> std::optional<std::string> {
    auto text = read_file(proc, directory + '/' + name);
    if (!text || text->find("\nRss") == std::string::npos) return std::nullopt;
    return std::move(*text);
  };
  const std::string process = std::to_string(pid);
  if (auto text = read(process); text || !may_have_threads) return text;
  const auto threads = list_directory(proc, process + "/task");
  if (!threads || threads->empty()) return std::nullopt;
  return read(process + "/task/" + threads->back().name);
}

/// A process's share of what it maps with MAP_SHARED | MAP_ANONYMOUS, memfd_create and shmat.
std::uint64_t share_of_unnamed(std::string_view smaps) {
  std::uint64_t bytes = 0;
  for (const std::string_view name :
       {" /dev/zero (deleted)", " /memfd:", " /SYSV", " [anon_shmem:"}) {
    for (auto at = smaps.find(name); at != std::string_view::npos; at = smaps.find(name, at + 1))
      bytes += bytes_labelled(smaps.substr(at), "Pss");
  }
  return bytes;
}

}  // namespace

std::optional<ProcessUsage> usage_of(int proc, pid_t pid, bool with_memory) {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  static const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  const auto stat = read_file(proc, std::to_string(pid) + "/stat");
  if (!stat) return std::nullopt;
  const StatFields fields(*stat);
  ProcessUsage usage{pid, static_cast<pid_t>(fields.number(4)), fields.number(20)};
  usage.is_fork = (fields.number(9) & kForkedWithoutExec) != 0;
  usage.is_runnable = fields.text(3) == "R";
  usage.ignores_children = (fields.number(33) >> (SIGCHLD - 1U) & 1U) != 0;
  for (const std::size_t field : {14U, 15U, 16U, 17U})
    usage.cpu += tick * static_cast<Duration::rep>(fields.number(field));
  usage.faults = fields.number(10) + fields.number(12);
  usage.faults_of_waited = fields.number(11) + fields.number(13);
  if (!with_memory) return usage;
  if (const auto text = read_memory_file(proc, pid, "status", usage.threads > 1)) {
    usage.memory = {bytes_labelled(*text, "RssAnon") + bytes_labelled(*text, "VmSwap"),
                    bytes_labelled(*text, "RssShmem"), bytes_labelled(*text, "RssFile"),
                    bytes_labelled(*text, "VmHWM")};
  }
  return usage;
}

std::optional<std::uint64_t> proportional_memory_of(int proc, pid_t pid) {
  const auto sums = read_memory_file(proc, pid, "smaps_rollup", true);
  if (!sums) return std::nullopt;
  const auto mappings = bytes_labelled(*sums, "Pss_Shmem") > 0
                            ? read_memory_file(proc, pid, "smaps", true)
                            : std::nullopt;
  return bytes_labelled(*sums, "Pss_Anon") + bytes_labelled(*sums, "SwapPss") +
         (mappings ? share_of_unnamed(*mappings) : 0);
}

std::uint64_t huge_pages_given(int proc) {
  // A huge page takes the place of one page of page table entries, of 8 bytes each.
  const auto page = static_cast<std::uint64_t>(getpagesize());
  const auto text = read_file(proc, "vmstat");
  constexpr std::string_view kLabel = "\nthp_fault_alloc ";
  const std::size_t line = text ? text->find(kLabel) : std::string::npos;
  if (line == std::string::npos) return 0;
  const std::string_view rest = std::string_view(*text).substr(line + kLabel.size());
  return to_number<std::uint64_t>(rest.substr(0, rest.find('\n'))).value_or(0) * (page / 8 * page);
}

pid_t last_process_id(int proc) {
  const auto text = read_file(proc, "sys/kernel/ns_last_pid");
  return text ? to_number<pid_t>(trim(*text)).value_or(0) : 0;
}

}  // namespace ringfence
