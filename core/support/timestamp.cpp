#include "core/support/timestamp.hpp"

#include <fmt/format.h>

#include <cstring>
#include <ctime>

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
  const std::string whole(text);
  std::tm parts{};
  const char* rest = strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  std::string digits;
  if (*rest == '.') {
    digits.assign(rest + 1, std::strspn(rest + 1, "0123456789"));
    rest += 1 + digits.size();
  }
  digits.resize(6, '0');
  rest = strptime(rest, "%z", &parts);
  const auto date = chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  if (rest == nullptr || *rest != '\0' || !date.ok()) return std::nullopt;
  return chrono::sys_days(date) + chrono::hours(parts.tm_hour) + chrono::minutes(parts.tm_min) +
         chrono::seconds(parts.tm_sec - parts.tm_gmtoff) +
         chrono::microseconds(to_number<unsigned>(digits).value_or(0));
}

}  // namespace ringfence
