#include "shim/spawn/limits.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <deque>

#include "core/job/keys.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostFilesSearched = 20'000;
static_assert(kUnlimited == RLIM_INFINITY);

/// A job key that maps to an rlimit.
struct ProcessLimit {
  std::optional<std::uint64_t> Job::*member;
  int resource;
  std::string_view ulimit_flag;
};
constexpr std::array kProcessLimits{
    ProcessLimit{&Job::file_size, RLIMIT_FSIZE, "-f"},
    ProcessLimit{&Job::address_space, RLIMIT_AS, "-v"},
    ProcessLimit{&Job::open_files, RLIMIT_NOFILE, "-n"},
    ProcessLimit{&Job::stack, RLIMIT_STACK, "-s"},
};

rlimit current_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit;
}

}  // namespace

void raise_own_descriptor_limit() {
  rlimit limit = current_limit(RLIMIT_NOFILE);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool has_process_limits(const Job& job) {
  return std::ranges::any_of(
      kProcessLimits, [&](const ProcessLimit& limit) { return (job.*limit.member).has_value(); });
}

Fallible<std::vector<ResourceLimit>> plan_limits(const Job& job,
                                                 std::optional<std::uint64_t> callers_open_files) {
  std::vector<ResourceLimit> limits;
  for (const auto& [member, resource, ulimit_flag] : kProcessLimits) {
    std::optional<std::uint64_t> wanted = job.*member;
    if (!wanted) continue;
    const rlim_t most = current_limit(resource).rlim_max;
    // Linux always limits descriptors.
    if (wanted == kUnlimited && resource == RLIMIT_NOFILE) wanted = most;
    if (*wanted > most) {
      return Fault{Stage::limits, EPERM,
                   std::string(key_name(member)) + " is above your own hard limit of " +
                       std::to_string(most) + (resource == RLIMIT_NOFILE ? "" : " bytes") +
                       "; lower it, or raise that with ulimit -H " + std::string(ulimit_flag)};
    }
    limits.push_back({resource, {*wanted, *wanted}});
  }
  if (!job.open_files && callers_open_files) {
    const rlim_t most = current_limit(RLIMIT_NOFILE).rlim_max;
    limits.push_back({RLIMIT_NOFILE, {std::min<rlim_t>(*callers_open_files, most), most}});
  }
  return limits;
}

bool limit_processes(pid_t process, std::uint64_t most) {
  most = std::min<rlim_t>(most, current_limit(RLIMIT_NPROC).rlim_max);
  const rlimit limit{most, most};
  return prlimit(process, RLIMIT_NPROC, &limit, nullptr) == 0;
}

bool has_file_of_size(std::span<const std::string> places, std::uint64_t size, Duration since) {
  // File times lag the clock by up to a tick.
  const Duration earliest = since - std::chrono::milliseconds(10);
  std::deque<std::string> pending(places.begin(), places.end());
  for (std::size_t seen = 0; !pending.empty() && seen < kMostFilesSearched; ++seen) {
    const std::string path = std::move(pending.front());
    pending.pop_front();
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) continue;
    const Duration changed = to_duration(status.st_ctim);
    if (S_ISREG(status.st_mode) && std::cmp_equal(status.st_size, size) && changed >= earliest) {
      return true;
    }
    if (!S_ISDIR(status.st_mode) || pending.size() > kMostFilesSearched) continue;
    if (const auto entries = list_directory(AT_FDCWD, path)) {
      for (const DirectoryEntry& entry : *entries) pending.push_back(join_path(path, entry.name));
    }
  }
  return false;
}

}  // namespace ringfence
