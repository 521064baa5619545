// Words for people.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ringfence/record.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// A line of Ringfence's own, with its name before it and nothing in it that a terminal obeys.
std::string own_line(std::string_view message);
/// Writes such a line to stderr. It may block, so never call it while jobs are running.
void say(std::string_view message);
Status print(std::string_view text);

/// Whether a person watches this descriptor, on a terminal that can redraw a line.
bool is_terminal(int fd);
std::size_t terminal_width();

class Colours {
 public:
  /// Plain, unless `fd` is a terminal and NO_COLOR is unset.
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

/// Such as "[####......]", or nothing if `width` leaves no room.
std::string progress_bar(double fraction, std::size_t width);

double in_seconds(Duration duration);
std::string human_time(double seconds);
std::string human_size(double bytes);
/// Printable, and cut to at most `width` characters.
std::string shortened(std::string_view text, std::size_t width);
/// "1 job", "2 jobs".
std::string counted(std::uint64_t count, std::string_view noun);

/// Such as "exited 2" or "timed out after 1.00 s".
/// For a job that exited 0 and so will not be looked into. Empty if it lost nothing.
std::string describe_discarded(const Record& record);
/// Empty if it had none.
std::string describe_leftovers(const Record& record);
std::string describe_rescued(const Record& record);
std::string describe_end(const Record& record);
/// As a shell would take it.
std::string command_line(const std::vector<std::string>& argv,
                         const std::optional<std::string>& shell);
/// The last lines of a job's output, printable, each after `indent`.
std::string last_lines(std::string_view output, std::size_t count, std::string_view indent);

}  // namespace ringfence
