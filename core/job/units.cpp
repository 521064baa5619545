#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <csignal>
#include <cstring>

#include "core/job/bounds.hpp"
#include "core/support/text.hpp"
#include "ringfence/job.hpp"

namespace ringfence {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr std::array<Unit, 9> kNanosecondsIn{{{"ns", 1},
                                              {"us", 1e3},
                                              {"ms", 1e6},
                                              {"s", 1e9},
                                              {"sec", 1e9},
                                              {"m", 60e9},
                                              {"min", 60e9},
                                              {"h", 3600e9},
                                              {"d", 86400e9}}};

constexpr double kLargestBytes = 0x1p62;

/// Takes a non-negative number, and the spaces after it, off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  if (text.empty() || (text[0] != '.' && (text[0] < '0' || text[0] > '9'))) return std::nullopt;
  double value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc()) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(end - text.data())));
  return value;
}

/// Takes a word, in lower case, and the spaces after it off the front of `text`.
std::string take_word(std::string_view& text) {
  std::string word;
  for (; !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
       text.remove_prefix(1)) {
    word += static_cast<char>(std::tolower(text[0]));
  }
  text = trim(text);
  return word;
}

std::optional<double> nanoseconds_in(std::string_view text) {
  double total = 0;
  bool first = true;
  do {
    const auto number = take_number(text);
    if (!number) return std::nullopt;
    if (first && text.empty()) return *number * 1e9;
    const std::string word = take_word(text);
    const auto* unit = std::ranges::find(kNanosecondsIn, word, &Unit::name);
    if (unit == kNanosecondsIn.end()) return std::nullopt;
    total += *number * unit->factor;
    first = false;
  } while (!text.empty());
  return total;
}

std::optional<double> bytes_in(std::string_view text) {
  const auto number = take_number(text);
  const std::string word = take_word(text);
  if (!number || !text.empty()) return std::nullopt;
  if (word.empty() || word == "b") {
    return *number == std::floor(*number) ? number : std::nullopt;
  }
  const std::size_t power = std::string_view("kmgtp").find(word[0]);
  const std::string_view suffix = std::string_view(word).substr(1);
  const bool known = suffix.empty() || suffix == "b" || suffix == "i" || suffix == "ib";
  if (power == std::string_view::npos || !known) return std::nullopt;
  return std::ldexp(*number, 10 * static_cast<int>(power + 1));
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto nanoseconds = nanoseconds_in(trim(text));
  if (!nanoseconds) {
    return bad_input(quote(text) +
                     " is not a duration; write seconds, or a unit as in 250ms, 1.5s or 1h30m");
  }
  if (*nanoseconds > static_cast<double>(kLongestDuration.count())) {
    return bad_input(quote(text) + " is too long; the most is 11574d");
  }
  return Duration(std::llround(*nanoseconds));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  const auto bytes = bytes_in(trim(text));
  if (!bytes) {
    return bad_input(quote(text) +
                     " is not a size; write bytes, or a unit as in 64K, 256M or 2GiB");
  }
  if (*bytes > kLargestBytes) return bad_input(quote(text) + " is too large; the most is 4096P");
  return static_cast<std::uint64_t>(*bytes);
}

Result<int> parse_signal(std::string_view text) {
  std::string name = upper_case(text);
  if (name.starts_with("SIG")) name.erase(0, 3);
  for (int signal = 1; signal < NSIG; ++signal) {
    const char* known = sigabbrev_np(signal);
    if (to_number<int>(text) == signal || (known != nullptr && name == known)) return signal;
  }
  return bad_input(quote(text) + " is not a signal; give a name such as USR1, or its number");
}

}  // namespace ringfence
