#include "tools/batch/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostInMemory = 4U << 20U;
/// With more unprinted output than this (mostly on disk), no new job starts.
constexpr std::size_t kMostUnprinted = 16U << 20U;
constexpr Duration kRedrawInterval = std::chrono::milliseconds(200);

bool may_draw_on_stderr() {
  const pid_t group = tcgetpgrp(STDERR_FILENO);
  return group <= 0 || group == getpgrp();
}

}  // namespace

constexpr std::uint64_t kFailuresListed = 10;

Tally::Tally(std::optional<std::uint64_t> total)
    : total_(total), began_(clock_now()), colours_(STDERR_FILENO) {}

void Tally::add(const Record& record) {
  if (!record.final) return;
  if (record.succeeded()) {
    ++succeeded_;
  } else if (record.outcome == Outcome::cancelled) {
    ++cancelled_;
  } else if (++failed_; failed_now() <= kFailuresListed) {
    first_failed_ids_.push_back(shortened(record.id, 30));
    first_failures_ += fmt::format("  {}  {}  {}\n", shortened(record.id, 30),
                                   colours_.bad(shortened(describe_end(record), 100)),
                                   shortened(command_line(record.argv, record.shell), 60));
  }
}

void Tally::add_earlier(bool succeeded) {
  ++earlier_;
  ++(succeeded ? succeeded_ : failed_);
  if (!succeeded) ++failed_earlier_;
}

std::string Tally::progress(std::size_t running) const {
  const double rate = static_cast<double>(done() - earlier_) / in_seconds(clock_now() - began_);
  std::string text = fmt::format("{}{} done, {} running, {} failed, {:.{}f}/s", done(),
                                 total_ ? fmt::format("/{}", *total_) : "", running, failed_, rate,
                                 rate < 10 ? 1 : 0);
  if (total_ && rate > 0 && *total_ >= done()) {
    const double left = std::ceil(static_cast<double>(*total_ - done()) / rate);
    text += left < 60 ? fmt::format(", {:.0f}s left", left) : ", " + human_time(left) + " left";
  }
  const std::size_t width = terminal_width() - 1;
  text.resize(std::min(text.size(), width));
  if (!total_) return text;
  const std::string bar = progress_bar(
      static_cast<double>(done()) / static_cast<double>(std::max<std::uint64_t>(*total_, 1)),
      width - text.size());
  return (failed_ > 0 ? colours_.bad(bar) : colours_.good(bar)) + text;
}

std::string Tally::failures_in_one_line() const {
  return fmt::format("{} of {} failed: {}{}", failed_now(), counted(done(), "job"),
                     join(first_failed_ids_, ", "), failed_now() > kFailuresListed ? ", ..." : "");
}

std::string Tally::summary(const std::string& results_path) const {
  std::string text = fmt::format("ringfence: {} in {}: {}", counted(done(), "job"),
                                 human_time(in_seconds(clock_now() - began_)),
                                 colours_.good(fmt::format("{} succeeded", succeeded_)));
  if (failed_ > 0) text += ", " + colours_.bad(fmt::format("{} failed", failed_));
  if (cancelled_ > 0) text += ", " + colours_.warning(fmt::format("{} cancelled", cancelled_));
  if (earlier_ > 0) text += fmt::format(" ({} from an earlier run)", earlier_);
  text += '\n' + first_failures_;
  if (const auto unlisted = failed_ - std::min(failed_now(), kFailuresListed); unlisted > 0) {
    text += fmt::format("  {} not listed here\n", counted(unlisted, "failure"));
  }
  if (results_path.empty()) return text;
  if (failed_ > 0)
    text += "For details: ringfence report " + printable(shell_quote(results_path)) + '\n';
  if (cancelled_ > 0) text += "To go on, run the same command with --resume\n";
  return text;
}

BatchOutputs::BatchOutputs(const BatchSettings& settings, std::unique_ptr<Journal> journal,
                           std::optional<std::uint64_t> total)
    : settings_(settings),
      journal_(std::move(journal)),
      tally(total),
      collator(settings.style, spill_, printer),
      is_interactive_(!settings.quiet && is_terminal(STDERR_FILENO)),
      draw_at_(clock_now()) {}

Status BatchOutputs::start(const std::function<void()>& wake) {
  RF_CHECK(printer.start(wake));
  RF_CHECK(collator.start(wake));
  return journal_ ? journal_->start(settings_.hold_results, wake) : Ok{};
}

void BatchOutputs::add_record(std::uint64_t ordinal, Record&& record, bool had_output,
                              bool is_journalled) {
  has_records_ = true;
  tally.add(record);
  if (!record.rescued.empty() && !std::exchange(told_of_rescue_, true)) {
    printer.say("job " + record.id + ": " + describe_rescued(record) +
                ". Other jobs' files are saved beside it");
  }
  if (!record.files.empty() && !journal_ && !settings_.style.json &&
      !std::exchange(told_of_collected_, true))
    printer.say(
        "collected files are kept only in the records; add --json or --results to keep them");
  const bool prints_stdout =
      !settings_.style.json && record.final && record.out.kept && record.out.bytes > 0U;
  const auto mark = journal_ && prints_stdout ? std::make_shared<PrintMark>() : nullptr;
  auto shared = std::make_shared<const Record>(std::move(record));
  if (journal_ && is_journalled) journal_->append(shared, mark);
  collator.add_record(ordinal, std::move(shared), had_output, noting_printed(mark));
}

void BatchOutputs::print_earlier_stdout(std::uint64_t ordinal, std::string tag, std::string bytes,
                                        SharedPrintMark mark) {
  collator.add_earlier_stdout(ordinal, std::move(tag), std::move(bytes),
                              noting_printed(std::move(mark)));
}

std::function<void()> BatchOutputs::noting_printed(SharedPrintMark mark) {
  if (!mark) return {};
  return [&journal = *journal_, mark = std::move(mark)] { journal.note_printed(mark); };
}

bool BatchOutputs::takes_events() {
  return !collator.backlog_exceeds(kMostInMemory) &&
         !(journal_ && journal_->backlog_exceeds(kMostInMemory));
}

bool BatchOutputs::takes_jobs() {
  // Wait for the first record to be written, so that no more jobs start if none can be saved.
  if (has_records_ && !first_write_is_done_) {
    if (journal_ && journal_->backlog_exceeds(0)) return false;
    if (!journal_ && settings_.style.json && stdout_cannot_block_ &&
        (collator.backlog_exceeds(0) || printer.backlog_exceeds(0))) {
      return false;
    }
    if (error()) return false;
    first_write_is_done_ = true;
  }
  return takes_events() && !printer.backlog_exceeds(kMostUnprinted);
}

std::optional<Error> BatchOutputs::error() {
  if (auto failure = journal_ ? journal_->error() : std::nullopt) return failure;
  if (auto failure = collator.error()) return failure;
  return printer.error();
}

std::optional<Duration> BatchOutputs::show_progress(std::size_t running) {
  if (!is_interactive_) return std::nullopt;
  const Duration now = clock_now();
  if (now >= draw_at_) {
    // Do not queue up stale progress bars for a terminal that is stopped or slow.
    if (may_draw_on_stderr() && !printer.backlog_exceeds(kMostInMemory))
      printer.show_status(tally.progress(running));
    draw_at_ = now + kRedrawInterval;
  }
  return draw_at_ - now;
}

void BatchOutputs::note_interrupt() {
  if (std::exchange(interrupted_, true)) return;
  if (journal_) journal_->note_interrupt();
  if (is_interactive_) printer.say("stopping the jobs; interrupt again to kill them at once");
}

bool BatchOutputs::finish_saving() {
  if (journal_ && !std::exchange(saving_ends_, true)) journal_->finish();
  return !(journal_ && journal_->backlog_exceeds(0)) && !collator.backlog_exceeds(0);
}

bool BatchOutputs::finish_printing() {
  const bool first_call = !std::exchange(printing_ends_, true);
  if (first_call && is_interactive_) {
    printer.show_status({});
    printer.write(Stream::err, HeldText(tally.summary(settings_.results)));
  } else if (first_call) {
    if (tally.failed_earlier() > 0)
      printer.say(counted(tally.failed_earlier(), "job") +
                  " had failed in an earlier run; --resume-failed runs failures again");
    if (tally.failed_now() > 0 && !settings_.quiet) printer.say(tally.failures_in_one_line());
  }
  return !printer.backlog_exceeds(0) && !(journal_ && journal_->backlog_exceeds(0));
}

}  // namespace ringfence
