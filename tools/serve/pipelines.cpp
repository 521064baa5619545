#include "tools/serve/pipelines.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

void add_pipes_of(int descriptors, PipeUser& user) {
  constexpr std::string_view kPipe = "pipe:[";
  const auto entries = list_open_directory(descriptors);
  for (const DirectoryEntry& each : entries ? *entries : std::vector<DirectoryEntry>()) {
    const auto target = read_link(descriptors, each.name);
    struct stat link {};
    if (!target || !target->starts_with(kPipe) ||
        fstatat(descriptors, each.name.c_str(), &link, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    const std::string_view number =
        std::string_view(*target).substr(kPipe.size(), target->size() - kPipe.size() - 1);
    ((link.st_mode & S_IWUSR) != 0 ? user.writes : user.reads)
        .insert(to_number<std::uint64_t>(number).value_or(0));
  }
}

std::vector<PipeUser> list_pipe_users() {
  constexpr std::size_t kParentField = 4;
  std::vector<PipeUser> users;
  const auto entries = list_directory(AT_FDCWD, "/proc");
  for (const DirectoryEntry& each : entries ? *entries : std::vector<DirectoryEntry>()) {
    const auto pid = to_number<pid_t>(each.name);
    const auto stat = pid ? read_file(AT_FDCWD, "/proc/" + each.name + "/stat") : std::string();
    if (!stat || stat->empty()) continue;
    PipeUser& user = users.emplace_back(
        PipeUser{*pid, static_cast<pid_t>(StatFields(*stat).number(kParentField))});
    // A server holds the pipes of all its clients, and joins none of them.
    if (stat->find(" (ringfence) ") != std::string::npos) continue;
    if (const auto descriptors =
            open_at(AT_FDCWD, "/proc/" + each.name + "/fd", O_RDONLY | O_DIRECTORY))
      add_pipes_of(descriptors->get(), user);
  }
  return users;
}

std::set<pid_t> ancestors_of(const std::vector<PipelineStage>& stages,
                             const std::vector<PipeUser>& processes) {
  std::map<pid_t, pid_t> parents;
  for (const PipeUser& process : processes) parents[process.pid] = process.parent;
  std::set<pid_t> ancestors;
  for (const PipelineStage& stage : stages) {
    for (pid_t pid = parents[stage.client]; pid != 0 && ancestors.insert(pid).second;)
      pid = parents[pid];
  }
  return ancestors;
}

}  // namespace

std::set<pid_t> find_starved_clients(const std::vector<PipelineStage>& stages,
                                     const std::vector<PipeUser>& processes) {
  const std::set<pid_t> ancestors = ancestors_of(stages, processes);
  std::multimap<std::uint64_t, const PipeUser*> readers;
  for (const PipeUser& process : processes) {
    if (ancestors.contains(process.pid)) continue;
    for (const std::uint64_t pipe : process.reads) readers.emplace(pipe, &process);
  }
  std::vector<std::uint64_t> to_follow;
  for (const PipelineStage& stage : stages) {
    if (!stage.is_running)
      to_follow.insert(to_follow.end(), stage.writes.begin(), stage.writes.end());
  }
  std::set<std::uint64_t> downstream;
  while (!to_follow.empty()) {
    const std::uint64_t pipe = to_follow.back();
    to_follow.pop_back();
    if (!downstream.insert(pipe).second) continue;
    for (auto [reader, end] = readers.equal_range(pipe); reader != end; ++reader)
      to_follow.insert(to_follow.end(), reader->second->writes.begin(),
                       reader->second->writes.end());
  }
  std::set<pid_t> starved;
  for (const PipelineStage& stage : stages) {
    if (stage.is_running &&
        std::ranges::any_of(stage.reads, [&](auto pipe) { return downstream.contains(pipe); }))
      starved.insert(stage.client);
  }
  return starved;
}

void PipelineScanner::update(std::vector<PipelineStage> stages) {
  if (auto found = scan_ ? scan_->take() : std::nullopt) {
    if (*found) starved_ = std::move(**found);
    scan_.reset();
  }
  const auto running = std::ranges::count_if(stages, &PipelineStage::is_running);
  const auto now = clock_now();
  if (running == 0 || running == std::ssize(stages)) {
    starved_.clear();
  } else if (!scan_ && now >= next_scan_) {
    // The longer a scan takes, the later the next one comes.
    scan_ = pool_.start<std::set<pid_t>>(
        [stages = std::move(stages)] { return find_starved_clients(stages, list_pipe_users()); },
        [this, now] {
          next_scan_ = now + std::min<std::chrono::nanoseconds>(50 * (clock_now() - now),
                                                                std::chrono::seconds(5));
        });
  }
}

}  // namespace ringfence
