#include "tools/batch/halt.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/text.hpp"

namespace ringfence {

Result<std::optional<Halt>> Halt::parse(std::string_view text) {
  constexpr std::array<std::string_view, 3> kWords{",fail=", ",success=", ",done="};
  if (text == "never") return std::optional<Halt>();
  const std::string_view when = text.substr(0, text.find(','));
  const std::string_view rest = text.substr(when.size());
  Halt halt{.now = when == "now", .count = rest.empty() ? 1U : 0U};
  for (std::size_t index = 0; index < kWords.size(); ++index) {
    if (!rest.starts_with(kWords.at(index))) continue;
    halt.counting = static_cast<Counting>(index);
    const std::string_view amount = rest.substr(kWords.at(index).size());
    halt.count = to_number<std::uint64_t>(amount).value_or(0);
    if (!amount.ends_with('%')) continue;
    const double percent = to_number<double>(amount.substr(0, amount.size() - 1)).value_or(0);
    if (percent > 0 && percent <= 100) halt.share = percent / 100;
  }
  if ((when == "soon" || halt.now) && (halt.count > 0 || halt.share)) return std::optional(halt);
  return bad_input(quote(text) +
                   " is not soon or now, with ,fail=N or ,success=N or ,done=N after it if you "
                   "wish; N may be a share, as in 10%");
}

Status Halt::settle(std::optional<std::uint64_t> total) {
  if (!share) return Ok{};
  if (!total) {
    return bad_input(
        "--halt with a share must know how many jobs there are; give them in a file, or halt on a "
        "count");
  }
  // 7% of 100 is 7, whatever the rounding.
  const double exact = static_cast<double>(*total) * *share * (1 - 1e-12);
  count = std::max<std::uint64_t>(static_cast<std::uint64_t>(std::ceil(exact)), 1);
  return Ok{};
}

bool Halt::is_met(std::uint64_t succeeded, std::uint64_t failed) const {
  return (counting != Counting::failures ? succeeded : 0) +
             (counting != Counting::successes ? failed : 0) >=
         count;
}

std::string Halt::message() const {
  constexpr std::array kOne{" failure", " success", " job"};
  constexpr std::array kMany{" failures", " successes", " jobs"};
  return "halting after " + std::to_string(count) +
         (count == 1 ? kOne : kMany).at(static_cast<std::size_t>(counting)) +
         (now ? "; stopping the running jobs" : "; starting no more jobs");
}

}  // namespace ringfence
