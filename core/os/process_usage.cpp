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

}  // namespace

std::optional<ProcessUsage> usage_of(int proc, pid_t pid, bool with_memory) {
  constexpr std::uint64_t kForkedWithoutExec = 0x40;
  static const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  const auto stat = read_file(proc, std::to_string(pid) + "/stat");
  if (!stat) return std::nullopt;
  const StatFields fields(*stat);
  ProcessUsage usage{pid, static_cast<pid_t>(fields.number(4)), fields.number(20)};
  usage.is_fork = (fields.number(9) & kForkedWithoutExec) != 0;
  usage.ignores_children = (fields.number(33) >> (SIGCHLD - 1U) & 1U) != 0;
  for (const std::size_t field : {14U, 15U, 16U, 17U})
    usage.cpu += tick * static_cast<Duration::rep>(fields.number(field));
  usage.faults_of_waited = fields.number(11);
  if (!with_memory) return usage;
  if (const auto text = read_memory_file(proc, pid, "status", usage.threads > 1)) {
    usage.memory = {bytes_labelled(*text, "RssAnon") + bytes_labelled(*text, "VmSwap"),
                    bytes_labelled(*text, "RssShmem"), bytes_labelled(*text, "RssFile"),
                    bytes_labelled(*text, "VmHWM")};
  }
  return usage;
}

std::optional<MemoryUsage> proportional_memory_of(int proc, pid_t pid) {
  const auto text = read_memory_file(proc, pid, "smaps_rollup", true);
  if (!text) return std::nullopt;
  return MemoryUsage{bytes_labelled(*text, "Pss_Anon") + bytes_labelled(*text, "SwapPss"),
                     bytes_labelled(*text, "Pss_Shmem")};
}

pid_t last_process_id(int proc) {
  const auto text = read_file(proc, "sys/kernel/ns_last_pid");
  return text ? to_number<pid_t>(trim(*text)).value_or(0) : 0;
}

}  // namespace ringfence
