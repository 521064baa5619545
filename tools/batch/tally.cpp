#include "tools/batch/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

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

}  // namespace ringfence
