#include "tools/batch/resumption.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <numeric>

#include "core/os/os.hpp"
#include "tools/io/console.hpp"
#include "tools/io/temporary_file.hpp"

namespace ringfence {

MissingOutput what_stdout_lacks() {
  struct stat out {};
  if (fstat(STDOUT_FILENO, &out) != 0 || S_ISCHR(out.st_mode)) return MissingOutput::none;
  // Without O_APPEND, the file's contents are not earlier output that will stay: they are a
  // heading, or are about to be overwritten.
  const bool appends = (fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) != 0;
  return S_ISREG(out.st_mode) && out.st_size > 0 && appends ? MissingOutput::unprinted
                                                            : MissingOutput::all;
}

Result<Resumption> Resumption::begin(const BatchSettings& settings, const History& history,
                                     MissingOutput missing) {
  Resumption made(history);
  if (history.size() > 0) made.journal_ = RF_TRY(open_at(AT_FDCWD, settings.results, O_RDONLY));
  made.reruns_failures_ = settings.resume_failed;
  made.missing_ = missing;
  return made;
}

Result<ResumedJob> Resumption::look_up(InputJob input) const {
  const History::Entry earlier = history_->of(input.job.key);
  ResumedJob job{std::move(input), earlier};
  if (earlier.length == 0) return job;
  std::string text(earlier.length, '\0');
  RF_CHECK(read_exactly(journal_.get(), earlier.offset, text));
  Record record = RF_TRY(parse_record(text));
  job.rerun = reason_to_rerun(record, job.input.job, reruns_failures_);
  job.mark = unprinted_mark_in(text, earlier.offset);
  if (missing_ == MissingOutput::record) job.stored = std::move(text);
  const bool needs_output =
      missing_ == MissingOutput::all || (missing_ == MissingOutput::unprinted && job.mark);
  if (job.rerun || !needs_output || !record.out.kept) return job;
  if (record.out.truncated) {
    job.rerun = Rerun::output_not_kept;
  } else {
    job.stdout_to_print = std::move(*record.out.kept);
  }
  return job;
}

void ResumeCounts::add(const ResumedJob& job) {
  if (job.rerun) ++reruns_.at(static_cast<std::size_t>(*job.rerun));
  if (job.is_skipped()) ++skipped_;
}

std::string ResumeCounts::notice() const {
  constexpr std::array kReasons{
      "that had not finished",
      "that had failed",
      "whose items, directory, variables, mounts, grants or expected results changed",
      "whose limits changed",
      "whose files are gone or changed",
      "whose stdout was not kept whole"};
  const std::uint64_t again = std::accumulate(reruns_.begin(), reruns_.end(), std::uint64_t{0});
  if (skipped_ + again == 0) return {};
  Words reasons;
  for (std::size_t reason = 0; reason < reruns_.size(); ++reason) {
    if (reruns_.at(reason) > 0)
      reasons.push_back(fmt::format("{} {}", reruns_.at(reason), kReasons.at(reason)));
  }
  return fmt::format("resumed: skipped {}, and ran {} again{}{}", counted(skipped_, "finished job"),
                     again, again > 0 ? ": " : "", join(reasons, "; "));
}

}  // namespace ringfence
