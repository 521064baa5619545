#include "tools/measure/baseline.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/support/json_reader.hpp"
#include "core/support/try.hpp"
#include "tools/input/line_reader.hpp"
#include "tools/measure/gate.hpp"

namespace ringfence {
namespace {

bool describes(JsonValue result, const Candidate& candidate) {
  return result["command"].string() == candidate.name &&
         std::ranges::all_of(candidate.parameters, [&](const auto& parameter) {
           const JsonValue value = result["parameters"][parameter.first];
           return value.is_null() || value.string() == parameter.second;
         });
}

Result<std::vector<double>> numbers_in(JsonValue list, const std::string& name) {
  std::vector<double> numbers;
  for (const JsonValue item : list.items()) {
    const auto number = item.string() ? to_number<double>(*item.string()) : item.number();
    if (!number || !std::isfinite(*number) || *number < 0)
      return bad_input("a time of " + quote(name) + " is not a number of seconds");
    numbers.push_back(*number);
  }
  return numbers;
}

Result<std::vector<double>> values_of(JsonValue result, const std::string& name, Metric metric) {
  constexpr std::array kKeys{"times", "user_times", "memory_usage_byte"};
  const JsonValue list = result[kKeys.at(static_cast<std::size_t>(metric))];
  if (list.is_null() && metric != Metric::wall)
    return bad_input(quote(name) +
                     " has no figures for that --metric; export it with ringfence bench");
  std::vector<double> values = RF_TRY(numbers_in(list, name));
  if (metric == Metric::cpu) {
    const std::vector<double> system = RF_TRY(numbers_in(result["system_times"], name));
    if (system.size() != values.size()) values.clear();
    for (std::size_t run = 0; run < values.size(); ++run) values[run] += system[run];
  }
  if (values.size() < 2 || mean(values) <= 0 || !result["failure"].is_null()) {
    return bad_input(quote(name) +
                     " has no two good runs above 0 s to compare with; measure it again");
  }
  return values;
}

}  // namespace

Result<Baseline> Baseline::load(const std::string& path, const std::vector<Candidate>& candidates,
                                Metric metric) {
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
    auto values = values_of(*found, candidate.name, metric);
    if (!values) return within(path, values.error());
    baseline.values_.push_back(std::move(*values));
    std::vector<int>& codes = baseline.exit_codes_.emplace_back();
    for (const JsonValue code : (*found)["exit_codes"].items())
      codes.push_back(static_cast<int>(code.integer().value_or(0)));
    if (codes.empty()) codes = {0};
    unused.erase(found);
  }
  return baseline;
}

void Baseline::judge_all(Benchmark& benchmark) const {
  for (std::size_t index = 0; index < values_.size(); ++index) {
    Measurement& now = benchmark.measurements[index];
    now.judgement =
        judge("the baseline", ratio_of_means(now.values(benchmark.metric), values_[index]),
              benchmark.fail_above);
  }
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
