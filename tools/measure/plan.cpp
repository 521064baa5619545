#include "tools/measure/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/support/shell_words.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMostCandidates = 100'000;
using Assignment = std::map<std::string, std::string>;

/// Splits at commas; \, is a comma and \\ a backslash.
Words split_values(std::string_view text) {
  Words values(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("\\,") || rest.starts_with("\\\\")) {
      values.back() += text[++at];
    } else if (text[at] == ',') {
      values.emplace_back();
    } else {
      values.back() += text[at];
    }
  }
  return values;
}

/// Splits into words with a shell's quoting rules, but expands nothing.
Result<Words> words_of_command(std::string_view line) {
  auto words = split_words(line, ShellDialect::words);
  return words && words->empty() ? bad_input("a command is empty") : words;
}

std::size_t decimals_of(std::string_view number) {
  return number.size() - std::min(number.find('.'), number.size() - 1) - 1;
}

Result<Parameter> scan_values(const Words& scan, const std::string& given_step) {
  const std::string step_text = given_step.empty() ? "1" : given_step;
  const auto first = to_number<double>(scan[1]);
  const auto last = to_number<double>(scan[2]);
  const auto step = to_number<double>(step_text);
  if (!first || !last || !step || !(*step > 0) || !(*first <= *last)) {
    return bad_input("-P needs numbers with MIN at most MAX, and a step above 0");
  }
  if (given_step.empty() && decimals_of(scan[1]) + decimals_of(scan[2]) > 0) {
    return bad_input("-P with fractions needs a step; add -D");
  }
  const double steps = std::floor((*last - *first) / *step + 1e-9);
  if (!(steps < kMostCandidates)) return bad_input("-P would make over 100,000 commands");
  Parameter parameter{scan[0], {}};
  for (int index = 0; index <= steps; ++index) {
    const std::size_t decimals =
        std::max(decimals_of(scan[1]), index > 0 ? decimals_of(step_text) : 0);
    parameter.values.push_back(fmt::format("{:.{}f}", *first + index * *step, decimals));
  }
  return parameter;
}

/// The first parameter varies fastest, as in hyperfine.
Result<std::vector<Assignment>> assignments_of(const BenchSettings& settings) {
  std::vector<Parameter> parameters = settings.lists;
  if (!settings.scan.empty())
    parameters.push_back(RF_TRY(scan_values(settings.scan, settings.step)));
  if (settings.scan.empty() && !settings.step.empty()) return bad_input("-D needs -P");
  std::vector<Assignment> all(1);
  for (const auto& [name, values] : parameters) {
    if (all[0].contains(name)) return bad_input("the parameter " + quote(name) + " is given twice");
    if (all.size() * values.size() > kMostCandidates)
      return bad_input("that makes over 100,000 commands");
    const std::vector<Assignment> before = std::exchange(all, {});
    for (const std::string& value : values) {
      for (const Assignment& partial : before) all.emplace_back(partial)[name] = value;
    }
  }
  return all;
}

/// Returns an option's value for candidate `index`. It may be given once, or once for each command.
Result<std::string> pick(const Words& given, std::string_view option, std::size_t index,
                         std::size_t commands, std::size_t candidates) {
  if (given.empty()) return std::string();
  if (given.size() == 1 || given.size() == commands || given.size() == candidates) {
    return given[index % given.size()];
  }
  return bad_input(
      fmt::format("give {} once, or once for each of the {} commands", option, candidates));
}

std::string default_name(const std::string& command, const Assignment& parameters) {
  Words unused;
  for (const auto& [name, value] : parameters) {
    if (command.find('{' + name + '}') == std::string::npos)
      unused.push_back((name + " = ").append(value));
  }
  return fill_in(command, parameters) + (unused.empty() ? "" : " (" + join(unused, ", ") + ')');
}

}  // namespace

std::vector<FlagGroup> BenchSettings::flags() {
  const auto add_list = [this](const Words& values) -> Status {
    lists.push_back({values[0], split_values(values[1])});
    return Ok{};
  };
  const auto set_scan = [this](const Words& values) -> Status {
    if (std::exchange(scan, values).empty()) return Ok{};
    return bad_input("it can be given only once; add further parameters with -L");
  };
  const auto ignore_failures = [this](const Words& values) -> Status {
    ignored_failures.emplace();
    if (values.empty() || values[0] == "all-non-zero") return Ok{};
    for (const std::string_view code : split_all(values[0], ',')) {
      const auto status = to_number<std::uint8_t>(trim(code));
      if (!status)
        return bad_input(quote(code) +
                         " is not an exit status; write them as in --ignore-failure=1,2");
      ignored_failures->insert(*status);
    }
    return Ok{};
  };
  const auto show_output = [this](const Words& /*values*/) -> Status {
    outputs.emplace_back("inherit");
    return Ok{};
  };
  const auto add_output = [this](const Words& values) -> Status {
    outputs.push_back(values[0]);
    if (is_among(values[0], "null pipe inherit") || values[0].find('/') != std::string::npos)
      return Ok{};
    return bad_input(quote(values[0]) +
                     " is not null, pipe or inherit; for a file, write ./ before it");
  };
  return {
      {"Runs",
       {parsed_flag("runs", 'r', "N", "run each command exactly N times", runs, parse_positive),
        parsed_flag("min-runs", 'm', "N",
                    "run each at least N times (default: 10 times, and for 3 seconds)", min_runs,
                    parse_positive),
        parsed_flag("max-runs", 'M', "N", "run each at most N times", max_runs, parse_positive),
        parsed_flag("warmup", 'w', "N", "first run each N times without measuring", warmup,
                    parse_whole),
        {"ignore-failure", 'i', "CODES",
         "go on when a command fails; with =1,2 only for those exit codes", ignore_failures, true},
        parsed_flag("order", 0, "KIND",
                    "whether the commands take turns: auto (default), interleaved or blocks", order,
                    one_of<Order>({"auto", "interleaved", "blocks"})),
        parsed_flag("seed", 0, "N", "the seed for the random order of the runs", seed, parse_whole),
        switch_flag("pin", 0, "give each concurrent run a CPU of its own", pin)}},
      {"Commands",
       {switch_flag("no-shell", 'N', "run the commands without a shell", no_shell),
        text_flag("shell", 'S', "SHELL", "the shell to use, or none (default: /bin/sh)", shell),
        list_flag("command-name", 'n', "NAME", "a name for the next command", names),
        {"parameter-list", 'L', "VAR VALUES",
         "replace {VAR} in the commands with each of these comma-separated values", add_list},
        {"parameter-scan", 'P', "VAR MIN MAX",
         "replace {VAR} in the commands with each number from MIN to MAX", set_scan},
        text_flag("parameter-step-size", 'D', "N", "the step for -P", step),
        text_flag("input", 0, "FILE", "each run's stdin (default: null)", input),
        {"output", 0, "WHERE", "each run's stdout: null (default), pipe, inherit or ./FILE",
         add_output},
        {"show-output", 0, "", "the same as --output inherit, which also shows stderr",
         show_output}}},
      {"Hooks, which run untimed and outside the sandbox",
       {list_flag("setup", 's', "CMD", "once before each command's runs", setup),
        list_flag("prepare", 'p', "CMD", "before each run", prepare),
        list_flag("conclude", 'C', "CMD", "after each run", conclude),
        list_flag("cleanup", 'c', "CMD", "once after each command's runs", cleanup)}}};
}

Result<Words> argv_for(const BenchSettings& settings, const std::string& line) {
  if (settings.no_shell) return words_of_command(line);
  Words shell = RF_TRY(words_of_command(settings.shell));
  shell.emplace_back("-c");
  return shell_command(std::move(shell), line);
}

std::string fill_in(std::string_view text, const Assignment& parameters) {
  std::string filled;
  while (!text.empty()) {
    const std::size_t close = text[0] == '{' ? text.find('}') : std::string_view::npos;
    const auto found = close == std::string_view::npos
                           ? parameters.end()
                           : parameters.find(std::string(text.substr(1, close - 1)));
    filled += found == parameters.end() ? text.substr(0, 1) : found->second;
    text.remove_prefix(found == parameters.end() ? 1 : close + 1);
  }
  return filled;
}

Result<std::vector<Candidate>> plan_candidates(const BenchSettings& settings, const Words& given) {
  const auto assignments = RF_TRY(assignments_of(settings));
  if (settings.names.size() > assignments.size() * given.size())
    return bad_input("there are more names (-n) than commands");
  const bool names_repeat = assignments.size() > 1 && settings.names.size() == given.size();
  Words commands = given;
  if (!settings.reference.empty()) commands.insert(commands.begin(), settings.reference);
  const std::size_t total = assignments.size() * commands.size();
  std::vector<Candidate> candidates;
  for (std::size_t index = 0, named = 0; index < total; ++index) {
    const std::size_t place = index % commands.size();
    const std::string& command = commands[place];
    Candidate& candidate = candidates.emplace_back();
    const Assignment& parameters = candidate.parameters = assignments[index / commands.size()];
    candidate.argv = RF_TRY(argv_for(settings, fill_in(command, parameters)));
    std::optional<std::string> name;
    candidate.is_reference = !settings.reference.empty() && place == 0;
    if (candidate.is_reference) {
      if (!settings.reference_name.empty()) name = settings.reference_name;
    } else {
      if (!settings.reference.empty()) candidate.reference = index - place;
      const std::size_t number = names_repeat ? named++ % given.size() : named++;
      if (number < settings.names.size()) name = settings.names[number];
    }
    candidate.name = name ? fill_in(*name, parameters) : default_name(command, parameters);
    candidate.pattern = names_repeat || candidate.is_reference ? name.value_or(command) : command;
    const auto setting = [&](const Words& all, std::string_view option) -> Result<std::string> {
      return fill_in(RF_TRY(pick(all, option, index, commands.size(), total)), parameters);
    };
    candidate.setup = RF_TRY(setting(settings.setup, "--setup"));
    candidate.prepare = RF_TRY(setting(settings.prepare, "--prepare"));
    candidate.conclude = RF_TRY(setting(settings.conclude, "--conclude"));
    candidate.cleanup = RF_TRY(setting(settings.cleanup, "--cleanup"));
    candidate.output = RF_TRY(setting(settings.outputs, "--output"));
  }
  return candidates;
}

std::vector<std::size_t> interleave(const std::vector<std::size_t>& counts,
                                    std::mt19937_64& random) {
  std::vector<std::pair<double, std::size_t>> moments;
  for (std::size_t candidate = 0; candidate < counts.size(); ++candidate) {
    for (std::size_t run = 0; run < counts[candidate]; ++run) {
      // Avoid std distributions: unlike the engine, they differ between standard libraries.
      const double jitter = std::ldexp(static_cast<double>(random() >> 11U), -53);
      moments.emplace_back(
          (static_cast<double>(run) + jitter) / static_cast<double>(counts[candidate]), candidate);
    }
  }
  std::ranges::sort(moments);
  std::vector<std::size_t> order;
  order.reserve(moments.size());
  for (const auto& [moment, candidate] : moments) order.push_back(candidate);
  return order;
}

}  // namespace ringfence
