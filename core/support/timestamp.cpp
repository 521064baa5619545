#include "core/support/timestamp.hpp"

#include <fmt/core.h>

#include "core/support/text.hpp"

namespace ringfence {

namespace chrono = std::chrono;

std::string format_timestamp(Timestamp time) {
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  if (text.size() != std::string_view("2000-01-01T00:00:00.000000Z").size()) return std::nullopt;
  bool valid = text.ends_with('Z');
  const auto part = [&](std::size_t at, std::size_t length) {
    const auto number = to_number<unsigned>(text.substr(at, length));
    valid = valid && number;
    return number.value_or(0);
  };
  const auto date = chrono::year(static_cast<int>(part(0, 4))) / chrono::month(part(5, 2)) /
                    chrono::day(part(8, 2));
  const auto time = chrono::hours(part(11, 2)) + chrono::minutes(part(14, 2)) +
                    chrono::seconds(part(17, 2)) + chrono::microseconds(part(20, 6));
  if (!valid || !date.ok()) return std::nullopt;
  return chrono::sys_days(date) + time;
}

}  // namespace ringfence
