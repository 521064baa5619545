// tools/io holds the commands' helpers for their own process, one topic to a file: signals,
// inherited descriptors (own_streams.hpp), safe replacement of files, checks on a socket's peer,
// and helper programs. This file formats and prints messages for people. These helpers may block;
// output while jobs are running goes through tools/pipeline.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ringfence/record.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Returns "ringfence: MESSAGE\n", with control characters escaped so that a terminal ignores them.
std::string own_line(std::string_view message);
/// Writes `own_line(message)` to stderr. It may block, so never call it while jobs are running.
void say(std::string_view message);
Status print(std::string_view text);

/// Whether `fd` is a terminal that can redraw a line, which TERM=dumb cannot.
bool is_terminal(int fd);
std::size_t terminal_width();

class Colours {
 public:
  /// Colours are on only if `fd` is a terminal and NO_COLOR is unset.
  explicit Colours(int fd);
  Colours(int fd, std::optional<bool> forced) : enabled_(forced.value_or(Colours(fd).enabled_)) {}
  std::string good(std::string_view text) const { return paint("32", text); }
  std::string bad(std::string_view text) const { return paint("31", text); }
  std::string warning(std::string_view text) const { return paint("33", text); }
  std::string strong(std::string_view text) const { return paint("1", text); }

 private:
  std::string paint(std::string_view code, std::string_view text) const;
  bool enabled_;
};

/// Returns a bar such as "[####......] ", or an empty string if `width` is too small.
std::string progress_bar(double fraction, std::size_t width);

double in_seconds(Duration duration);
std::string human_time(double seconds);
std::string human_size(double bytes);
/// Makes `text` printable, and cuts it to at most `width` characters.
std::string shortened(std::string_view text, std::size_t width);
/// Returns, for example, "1 job" or "2 jobs".
std::string counted(std::uint64_t count, std::string_view noun);

/// Names the files that were dropped because they were not declared outputs. Empty unless the job
/// exited with a code of success, which is when the loss would go unnoticed.
std::string describe_discarded(const Record& record);
/// One entry of a record's `refusals`, in plain words.
std::string describe_refusal(std::string_view refusal);
/// Says how many processes the job left running, which were killed. Empty if there were none.
std::string describe_leftovers(const Record& record);
std::string describe_rescued(const Record& record);
/// Whether `success` or `expect` made a failure of the job, which its own status would not explain.
bool failed_a_check(const Record& record);
/// Returns, for example, "exited 2" or "timed out after 1.00 s".
std::string describe_end(const Record& record);
/// Returns the job's command as it would be typed into a shell.
std::string command_line(const std::vector<std::string>& argv,
                         const std::optional<std::string>& shell);
/// The last lines of a job's output, printable, each after `indent`.
std::string last_lines(std::string_view output, std::size_t count, std::string_view indent);

}  // namespace ringfence
