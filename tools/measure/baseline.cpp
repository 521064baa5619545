#include "tools/measure/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/support/json_reader.hpp"
#include "core/support/try.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/measure/statistics.hpp"

namespace ringfence {
namespace {

bool describes(JsonValue result, const Candidate& candidate) {
  return result["command"].string() == candidate.name &&
         std::ranges::all_of(candidate.parameters, [&](const auto& parameter) {
           const JsonValue value = result["parameters"][parameter.first];
           return value.is_null() || value.string() == parameter.second;
         });
}

Result<std::vector<double>> times_of(JsonValue result, const std::string& name) {
  std::vector<double> times;
  for (const JsonValue time : result["times"].items()) {
    const auto seconds = time.string() ? to_number<double>(*time.string()) : time.number();
    if (!seconds || !std::isfinite(*seconds) || *seconds < 0) {
      return bad_input("a time of " + quote(name) + " is not a number of seconds");
    }
    times.push_back(*seconds);
  }
  if (times.size() < 2 || mean(times) <= 0 || !result["failure"].is_null()) {
    return bad_input(quote(name) +
                     " has no two good runs above 0 s to compare with; measure it again");
  }
  return times;
}

}  // namespace

Result<Baseline> Baseline::load(const std::string& path, const std::vector<Candidate>& candidates) {
  std::string text;
  LineReader lines = RF_TRY(LineReader::open(path, {}));
  while (const auto line = RF_TRY(lines.next())) {
    text.append(line->text) += '\n';
    if (line->too_long || text.size() > kMaxLineSize) return bad_input(path + " is over 64 MiB");
  }
  JsonReader reader;
  const auto root = reader.parse_object(text);
  if (!root) return within(path, root.error());
  std::vector<JsonValue> unused = (*root)["results"].items();
  Baseline baseline;
  for (const Candidate& candidate : candidates) {
    const auto found =
        std::ranges::find_if(unused, [&](JsonValue each) { return describes(each, candidate); });
    if (found == unused.end()) {
      return bad_input(
          "the baseline " + quote(path) + " has no result for " + quote(candidate.name) +
          "; make it with --export-json from the same commands, or match them up with -n");
    }
    auto times = times_of(*found, candidate.name);
    if (!times) return within(path, times.error());
    baseline.times_.push_back(std::move(*times));
    unused.erase(found);
  }
  return baseline;
}

Baseline::Comparison Baseline::compare(const Benchmark& benchmark,
                                       std::optional<double> allowed) const {
  Comparison verdict{"Against the baseline\n"};
  for (std::size_t index = 0; index < times_.size(); ++index) {
    const Measurement& now = benchmark.measurements[index];
    const auto ratio = ratio_of_means(now.times, times_[index]);
    verdict.text += "  " + quote(now.candidate.name) + ": ";
    if (!ratio) {
      verdict.text += "too short to measure\n";
      continue;
    }
    const char* judgement = ratio->low > 1 ? "slower" : "faster";
    if (!ratio->shows_difference()) judgement = "no measurable difference";
    if (allowed && ratio->low > 1 + *allowed) {
      judgement = "REGRESSION";
      verdict.regressed = true;
    }
    verdict.text +=
        fmt::format("{} ({:+.1f}%, 95% interval {:+.1f}% to {:+.1f}%)\n", judgement,
                    (ratio->value - 1) * 100, (ratio->low - 1) * 100, (ratio->high - 1) * 100);
  }
  return verdict;
}

Result<double> parse_percentage(std::string_view text) {
  const auto number =
      to_number<double>(trim(text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0))));
  // A bare 0.05 could mean 5% as well as 0.05%.
  if (!number || !std::isfinite(*number) || *number < 0 ||
      (!text.ends_with('%') && *number > 0 && *number < 1)) {
    return bad_input(quote(text) + " is not a percentage; write it as in 5%");
  }
  return *number / 100;
}

}  // namespace ringfence
