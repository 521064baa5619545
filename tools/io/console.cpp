#include "tools/io/console.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {

std::string own_line(std::string_view message) { return "ringfence: " + printable(message) + '\n'; }

void say(std::string_view message) { (void)write_all(STDERR_FILENO, own_line(message)); }

Status print(std::string_view text) {
  const Status written = write_all(STDOUT_FILENO, text);
  return written ? written : os_error(Stage::output, "write to stdout", {}, written.error().code);
}

bool is_terminal(int fd) { return isatty(fd) == 1 && environment_variable("TERM") != "dumb"; }

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

Colours::Colours(int fd) : enabled_(is_terminal(fd) && !environment_variable("NO_COLOR")) {}

std::string Colours::paint(std::string_view code, std::string_view text) const {
  return enabled_ ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string(text);
}

std::string progress_bar(double fraction, std::size_t width) {
  if (width < 10) return {};
  const std::size_t columns = std::min<std::size_t>(width - 3, 30);
  const auto filled =
      static_cast<std::size_t>(std::clamp(fraction, 0.0, 1.0) * static_cast<double>(columns));
  return '[' + std::string(filled, '#') + std::string(columns - filled, '.') + "] ";
}

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::string human_time(double seconds) {
  if (seconds < 0.1) return fmt::format("{:.2f} ms", seconds * 1e3);
  if (seconds < 1) return fmt::format("{:.1f} ms", seconds * 1e3);
  if (seconds < 60) return fmt::format("{:.2f} s", seconds);
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string human_size(double bytes) {
  for (const char* unit : {"KiB", "MiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} GiB", bytes / 1024);
}

std::string shortened(std::string_view text, std::size_t width) {
  std::string shown = printable(text.substr(0, 4 * width + 4));
  std::size_t cut = 0;
  for (std::size_t at = 0, characters = 0; at < shown.size(); ++characters) {
    if (characters + 3 <= width) cut = at;
    if (characters == width) return shown.substr(0, cut) + "...";
    at += utf8_length(std::string_view(shown).substr(at));
  }
  return shown;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_discarded(const Record& record) {
  constexpr std::size_t kMostNamed = 5;
  if (record.discarded.empty() || !record.has_success_code()) return {};
  std::vector<std::string> names;
  for (const std::string& name : record.discarded) {
    if (names.size() <= kMostNamed)
      names.push_back(names.size() < kMostNamed ? quote(name) : "and more");
  }
  return "dropped its changes to files that are not its outputs: " + join(names, ", ") +
         "; to keep a change, name that file with --produce too, or use --write";
}

std::string describe_refusal(std::string_view refusal) {
  // The record has it as ACCESS(PATH): REASON.
  const std::size_t start = refusal.find('(') + 1;
  const std::size_t end = refusal.rfind("): ");
  if (end == std::string_view::npos || end < start) return std::string(refusal);
  return fmt::format("ran without the read grant {}: {}", quote(refusal.substr(start, end - start)),
                     refusal.substr(end + 3));
}

std::string describe_rescued(const Record& record) {
  if (record.rescued.empty()) return {};
  const std::size_t others = record.rescued.size() - 1;
  return fmt::format("saved what would have been deleted as {}{}", shell_quote(record.rescued[0]),
                     others > 0 ? ", along with " + counted(others, "other path") : "");
}

std::string describe_leftovers(const Record& record) {
  const std::uint64_t count = record.leftovers.value_or(0);
  if (count == 0) return {};
  return fmt::format(
      "killed {} {} that it left running; to let that work finish, wait for it in the job, or "
      "raise --grace",
      count, count == 1 ? "process" : "processes");
}

bool failed_a_check(const Record& record) {
  return record.outcome == Outcome::exited && !record.succeeded() &&
         (!record.success.empty() || record.has_success_code());
}

static std::string describe_exit(const Record& record) {
  std::string text = fmt::format("exited {}", record.exit_code.value_or(0));
  if (!record.has_success_code() && !record.success.empty())
    return fmt::format("{}, and success is {}", text, fmt::join(record.success, " or "));
  if (!record.has_success_code() || !record.mismatch) return text;
  const auto& [line, expected, actual] = *record.mismatch;
  const auto shown = [](const std::optional<std::string>& side) {
    return side ? '\'' + printable(*side) + '\'' : "nothing";
  };
  return fmt::format("printed {} in line {}, where {} was expected", shown(actual), line,
                     shown(expected));
}

static std::string remark_on_limit(const Record& record) {
  constexpr std::uint64_t kMebibyte = 1U << 20U;
  if (record.limit == Limit::output_max) return ", so its output is cut short";
  const auto memory = record.limits.find("memory");
  if (record.limit != Limit::memory || memory == record.limits.end()) return {};
  const auto* bytes = std::get_if<std::uint64_t>(&memory->second);
  if (bytes == nullptr || *bytes >= kMebibyte) return {};
  return fmt::format(" of only {}; raise it, as in 512M", counted(*bytes, "byte"));
}

static std::string describe_outcome(const Record& record) {
  switch (record.outcome) {
    case Outcome::exited:
      return describe_exit(record);
    case Outcome::signaled: {
      const char* name = sigabbrev_np(record.signal.value_or(0));
      return fmt::format("killed by signal {}{}", record.signal.value_or(0),
                         name != nullptr ? fmt::format(" (SIG{})", name) : "");
    }
    case Outcome::timed_out:
      return "timed out" + (record.wall ? " after " + human_time(in_seconds(*record.wall)) : "");
    case Outcome::cancelled:
      return "cancelled";
    case Outcome::limit_exceeded:
      return fmt::format("exceeded its {} limit{}", record.limit ? to_string(*record.limit) : "own",
                         remark_on_limit(record));
    case Outcome::start_failed:
    case Outcome::lost:
    case Outcome::output_failed:
      break;
  }
  if (record.outcome == Outcome::lost) return "lost";
  return record.error ? "" : "failed to start";
}

std::string describe_end(const Record& record) {
  std::string outcome = describe_outcome(record);
  if (!record.error) return outcome;
  return (outcome.empty() ? "" : outcome + ": ") + record.error->message;
}

std::string command_line(const std::vector<std::string>& argv,
                         const std::optional<std::string>& shell) {
  return shell ? *shell : shell_join(argv);
}

std::string last_lines(std::string_view output, std::size_t count, std::string_view indent) {
  const auto lines = split(output, '\n');
  std::string shown;
  for (const std::string_view line : std::span(lines).last(std::min(count, lines.size()))) {
    shown += fmt::format("{}{}\n", indent, shortened(line, 200));
  }
  return shown;
}

}  // namespace ringfence
