#include "tools/results/rerun.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>
#include <utility>

#include "core/os/files_stamp.hpp"
#include "core/os/os.hpp"

namespace ringfence {
namespace {

/// In bytes, microseconds or a count.
using Amount = std::optional<double>;

constexpr double kNoLimit = std::numeric_limits<double>::infinity();
/// The default of `tmp_size`, and of `output_max` for a captured stream.
constexpr double kDefaultSize = 1U << 30U;

double amount(std::uint64_t count) { return static_cast<double>(count); }
double amount(Duration time) { return amount(static_cast<std::uint64_t>(time.count() / 1000)); }
template <class T>
Amount amount(const std::optional<T>& maybe) {
  return maybe ? Amount(amount(*maybe)) : std::nullopt;
}

struct LimitInUse {
  std::string_view key;
  Amount now;
  Amount used;             ///< What the job used, or empty if the record does not say.
  bool is_silent = false;  ///< Hitting this limit looks like any other failure of the job.
  double otherwise = kNoLimit;
};

/// Whether a truncated `collect` file would have a different result with the job's `output_keep`.
/// Without `output_keep`, a file that is not collected whole makes the job fail.
bool would_collect_otherwise(const Record& record, const Job& job) {
  const bool failed_for_size = record.error && record.error->code == EFBIG;
  return std::ranges::any_of(record.files, [&](const auto& each) {
    const auto& file = each.second;
    if (!file || !file->truncated) return false;
    return job.output_keep ? failed_for_size || file->kept.size() < *job.output_keep
                           : record.succeeded();
  });
}

/// The check for an older record, which has the files' sizes but no `files_stamp`.
bool has_size(const std::string& path, std::optional<std::uint64_t> bytes) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 &&
         (!bytes || !S_ISREG(status.st_mode) || std::cmp_equal(status.st_size, *bytes));
}

bool files_are_as_left(const Record& record, const Job& job) {
  if (!record.started_at) return true;
  std::vector<std::pair<std::string, std::optional<std::uint64_t>>> files;
  if (!job.stdout_file.empty()) files.emplace_back(job.stdout_file, record.out.bytes);
  if (!job.stderr_file.empty()) files.emplace_back(job.stderr_file, record.err.bytes);
  const std::size_t streams = files.size();
  for (std::size_t index = 0; record.succeeded() && index < job.produce.size(); ++index) {
    files.emplace_back(job.produce[index], std::nullopt);
    if (index < record.produced.size()) files.back().second = record.produced[index].bytes;
  }
  // The record says which of the other outputs were published.
  for (std::size_t index = record.succeeded() ? job.produce.size() : 0;
       index < record.produced.size(); ++index)
    files.emplace_back(record.produced[index].path, record.produced[index].bytes);
  if (!record.files_stamp)
    return std::ranges::all_of(files,
                               [](const auto& each) { return has_size(each.first, each.second); });
  FilesSnapshot stamp;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const int flags =
        index < streams ? O_PATH : O_PATH | O_NOFOLLOW;  // An output may be a symlink.
    if (const auto file = open_at(AT_FDCWD, files[index].first, flags)) stamp.add(file->get());
  }
  return stamp.text() == record.files_stamp;
}

}  // namespace

bool was_stopped_by(const Record& record, std::string_view key) {
  if (key == "grace") return record.leftovers > 0U;
  return record.outcome == Outcome::timed_out ? key == "timeout"
                                              : record.limit && to_string(*record.limit) == key;
}

bool limits_differ_in_effect(const Record& record, const Job& job) {
  // The record of a job that never started has no limits to compare.
  if (!record.started_at)
    return record.outcome == Outcome::timed_out ||
           (record.error && failed_at(*record.error, Stage::limits));
  if (would_collect_otherwise(record, job) || (job.measure && !record.memory_peak_bytes))
    return true;
  const Amount cpu =
      record.user && record.sys ? Amount(amount(*record.user + *record.sys)) : std::nullopt;
  const std::array<LimitInUse, 11> limits{{
      {"timeout", amount(job.timeout), amount(record.wall)},
      {"cpu_time", amount(job.cpu_time), cpu},
      {"memory", amount(job.memory), amount(most_memory_needed(record))},
      {"output_max", amount(job.output_max), amount(std::max(record.out.bytes, record.err.bytes))},
      {"grace", amount(job.grace), 0},
      {"pids", amount(job.pids)},
      {"file_size", amount(job.file_size)},
      {"open_files", amount(job.open_files), {}, true},
      {"address_space", amount(job.address_space), {}, true},
      {"stack", amount(job.stack), {}, true},
      {"tmp_size", amount(job.tmp_size), {}, true, kDefaultSize},
  }};
  return std::ranges::any_of(limits, [&](const LimitInUse& limit) {
    const auto stored = record.limits.find(std::string(limit.key));
    const double then = stored == record.limits.end()
                            ? limit.otherwise
                            : std::visit([](auto value) { return amount(value); }, stored->second);
    const bool has_default = limit.key == "output_max" && record.out.kept && then == kDefaultSize;
    const double now = limit.now.value_or(has_default ? kDefaultSize : limit.otherwise);
    if (was_stopped_by(record, limit.key)) return now > then;
    // Without a stored limit the job had the caller's, which `unlimited` lifts.
    const bool is_lifted = then == kNoLimit && now == amount(kUnlimited);
    if (now > then || is_lifted) return limit.is_silent && !record.succeeded();
    return now < then && (limit.used ? *limit.used > now : record.succeeded());
  });
}

std::optional<Rerun> reason_to_rerun(const Record& record, const Job& job, bool reruns_failures) {
  if (!is_finished(record)) return Rerun::unfinished;
  if (record.identity && record.identity != job.identity) return Rerun::other_work;
  if (limits_differ_in_effect(record, job)) return Rerun::limits;
  if (reruns_failures && !record.succeeded()) return Rerun::failed;
  return files_are_as_left(record, job) ? std::nullopt : std::optional(Rerun::files);
}

}  // namespace ringfence
