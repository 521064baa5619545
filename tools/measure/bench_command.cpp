#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/machine.hpp"
#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/file_endings.hpp"
#include "tools/cli/sandbox_flags.hpp"
#include "tools/input/job_template.hpp"
#include "tools/io/console.hpp"
#include "tools/io/replace_file.hpp"
#include "tools/measure/baseline.hpp"
#include "tools/measure/gate.hpp"
#include "tools/measure/harness.hpp"
#include "tools/measure/presentation.hpp"

namespace ringfence {
namespace {

constexpr int kRegression = 3;
constexpr int kProbablyWorse = 4;

class BenchCommand final : public Command {
 public:
  Usage usage() override {
    std::vector<FlagGroup> groups = settings_.flags();
    groups[0].flags.push_back(sandbox_.jobs_flag("do N runs at once (default: 1)"));
    groups.push_back(
        {"Failing on a regression",
         {text_flag("reference", 0, "CMD",
                    "also measure CMD, and compare the other commands with it",
                    settings_.reference),
          text_flag("reference-name", 0, "NAME", "the name to show for the reference",
                    settings_.reference_name),
          text_flag("baseline", 0, "FILE",
                    "compare with a file from an earlier --export-json instead", baseline_path_),
          parsed_flag(
              "fail-above", 0, "PERCENT",
              "exit 3 if a command is worse than the reference by more than this share, as in 5%",
              settings_.fail_above, parse_percentage),
          parsed_flag("metric", 0, "KIND", "what is compared: wall (default), cpu or memory",
                      settings_.metric,
                      one_of<Metric>({kMetricNames.begin(), kMetricNames.end()}))}});
    groups.push_back(
        {"Results",
         {export_flag("export-json", "save all runs as JSON, with hyperfine's keys",
                      benchmark_json),
          export_flag("export-csv", "save the statistics as CSV", benchmark_csv),
          export_flag("export-markdown", "save a table in Markdown", benchmark_markdown),
          export_flag("html", "save a page of plots", benchmark_html),
          parsed_flag("time-unit", 'u', "UNIT",
                      "the unit to show: microsecond, millisecond or second", look_.unit,
                      one_of<Look::TimeUnit>({"microsecond", "millisecond", "second"})),
          parsed_flag("sort", 0, "ORDER",
                      "the order of the results: auto (default), command or mean-time",
                      look_.sorting, one_of<Look::Sorting>({"auto", "command", "mean-time"})),
          parsed_flag(
              "style", 0, "KIND",
              "the look of the output: auto (default), basic, full, nocolor, color or none",
              look_.style,
              one_of<Look::Style>({"auto", "basic", "full", "nocolor", "color", "none"}))}});
    groups.back().flags.push_back(sandbox_.hints_flag());
    groups = sandbox_.flags_after(std::move(groups));
    return {
        {"ringfence bench [options] 'CMD'..."},
        "Times each command in fresh sandboxes, taking turns, and compares them with confidence\n"
        "intervals. Exits 1 if a run failed, and 125 for bad usage. With --fail-above, it\n"
        "exits 3 if a command is worse, and 4 if it looks worse but the result is uncertain.",
        std::move(groups),
        "ringfence bench -N --warmup 3 'gzip -1 -c data' 'gzip -9 -c data'\n"
        "ringfence bench --write out --prepare 'rm -f out/*' -P n 1 4 'make -j{n}'\n"
        "ringfence bench --reference old/solver --fail-above 5% new/solver",
        false,
        false,
        "warmup runs no-shell parameter-list reference fail-above export-json html"};
  }

  Result<Ending> run(const Arguments& arguments) override {
    RF_CHECK(check_options(arguments));
    const auto candidates = RF_TRY(plan_candidates(settings_, arguments.operands));
    for (const Candidate& candidate : candidates) RF_CHECK(check_paths_for(candidate));
    std::optional<Baseline> baseline;
    if (!baseline_path_.empty())
      baseline = RF_TRY(Baseline::load(baseline_path_, candidates, settings_.metric));

    Benchmark benchmark{.metric = settings_.metric,
                        .fail_above = settings_.fail_above,
                        .has_baseline = baseline.has_value(),
                        .look = look_};
    for (const Candidate& candidate : candidates) benchmark.measurements.push_back({candidate});
    benchmark.seed = settings_.seed.value_or(std::random_device()() % 1'000'000);
    benchmark.interleaved = RF_TRY(should_interleave(candidates));

    Supervisor supervisor = RF_TRY(sandbox_.start());
    Signals signals(&supervisor);
    Harness harness(settings_, sandbox_, supervisor, signals, benchmark);
    if (!sandbox_.defaults.success.empty()) benchmark.success = sandbox_.defaults.success;
    MachineWatch machine;
    const Status ran = harness.run();
    machine.look(clock_now());
    benchmark.conditions.add(machine.describe(Instant()));
    benchmark.is_cut_short = !ran || harness.has_failed() || signals.interrupt() != 0;
    if (!benchmark.is_cut_short && benchmark.fail_above) check_same_work(benchmark, baseline);
    if (!benchmark.is_cut_short && baseline) baseline->judge_all(benchmark);
    const Status judged = benchmark.is_cut_short ? Ok{} : judge_by_references(benchmark);
    if (benchmark.is_cut_short || verdict_on(benchmark).value_or("pass") != "pass")
      spare_baseline();
    RF_CHECK(present(benchmark));
    RF_CHECK(ran);
    if (benchmark.is_cut_short) return Ending{1, signals.interrupt()};
    if (verdict_on(benchmark) == "regression") return Ending{kRegression};
    RF_CHECK(judged);
    return Ending{
        verdict_on(benchmark) == "undecided" && is_probably_worse(benchmark) ? kProbablyWorse : 0};
  }

 private:
  using Render = std::string (*)(const Benchmark&);

  Flag export_flag(const std::string& name, std::string help, Render render) {
    return {name, 0, "FILE", std::move(help), [this, name, render](const Words& values) {
              note_ignored_ending(values[0], name.substr(name.find('-') + 1), "ringfence bench");
              exports_.emplace_back(values[0], render);
              return values[0] == "-" ? Ok{} : check_can_save(values[0]);
            }};
  }

  Status check_options(const Arguments& arguments) {
    if (arguments.operands.empty()) {
      return bad_input("bench needs a command, as in: ringfence bench 'sleep 0.1' 'sleep 0.2'");
    }
    if (settings_.shell == "none") settings_.no_shell = true;
    if (settings_.shell == "default") settings_.shell = "/bin/sh";
    if (settings_.runs && (settings_.min_runs || settings_.max_runs)) {
      return bad_input("--runs excludes --min-runs and --max-runs");
    }
    if (settings_.max_runs && settings_.min_runs > settings_.max_runs) {
      return bad_input("--min-runs is above --max-runs");
    }
    RF_CHECK(check_gate());
    if (!settings_.input.empty() && !sandbox_.defaults.stdin_file.empty())
      return bad_input("--input and --stdin-file mean the same; keep one");
    if (!settings_.outputs.empty() && !sandbox_.defaults.stdout_file.empty())
      return bad_input("--output and --stdout-file both say where stdout goes; keep one");
    std::size_t& at_once = sandbox_.options.concurrency;
    at_once = std::max<std::size_t>(at_once, 1);
    if (settings_.pin && at_once > usable_cpus().size()) {
      return bad_input("--pin needs a CPU for each run, and there are " +
                       std::to_string(usable_cpus().size()) + "; lower -j");
    }
    if (const auto problem = problem_of_input(sandbox_.defaults)) return *problem;
    return sandbox_.check();
  }

  Status check_paths_for(const Candidate& candidate) const {
    return check_no_name_is_left_empty(sandbox_.defaults,
                                       [&](std::string_view text, const std::string& if_empty) {
                                         auto parameters = candidate.parameters;
                                         for (auto& [name, value] : parameters)
                                           value = value.empty() ? if_empty : value;
                                         return fill_in(text, parameters);
                                       });
  }

  Status check_gate() {
    const bool has_reference = !settings_.reference.empty();
    if (has_reference && !baseline_path_.empty())
      return bad_input("--reference and --baseline exclude each other; keep one");
    if (!has_reference && !settings_.reference_name.empty())
      return bad_input("--reference-name needs --reference CMD");
    if (!settings_.fail_above) return Ok{};
    if (!has_reference && baseline_path_.empty())
      return bad_input("--fail-above needs --baseline FILE, or better --reference CMD");
    if (settings_.runs == 1U || settings_.max_runs == 1U)
      return bad_input("one run cannot show a regression; ask for at least 2");
    if (settings_.min_runs == 1U) settings_.min_runs = 2;
    return Ok{};
  }

  Result<bool> should_interleave(const std::vector<Candidate>& candidates) const {
    if (settings_.order != Order::automatic) return settings_.order == Order::interleaved;
    if (settings_.setup.empty() && settings_.cleanup.empty()) return true;
    if (settings_.reference.empty() || !settings_.fail_above) return false;
    if (std::ranges::all_of(
            candidates, [&](const Candidate& each) { return each.setup == candidates[0].setup; }))
      return true;
    return bad_input(
        "--fail-above lets the commands take turns, so one command's --setup could undo another's; "
        "add --order interleaved if that cannot happen, or else --order blocks");
  }

  /// Compares exit codes, since a command that fails at once would otherwise look faster.
  static void check_same_work(Benchmark& benchmark, const std::optional<Baseline>& baseline) {
    auto& all = benchmark.measurements;
    for (std::size_t index = 0; index < all.size(); ++index) {
      Measurement& each = all[index];
      if (baseline) {
        each.failure =
            unequal_work(each.exit_codes, baseline->exit_codes_of(index), "the baseline");
      } else if (const auto reference = each.candidate.reference) {
        each.failure =
            unequal_work(each.exit_codes, all.at(*reference).exit_codes, "the reference");
      }
      benchmark.is_cut_short = benchmark.is_cut_short || each.failure;
    }
  }

  static Status judge_by_references(Benchmark& benchmark) {
    Status status = Ok{};
    for (Measurement& each : benchmark.measurements) {
      if (!each.candidate.reference) continue;
      each.judgement = judge_by_reference(each, benchmark);
      if (benchmark.fail_above && !each.judgement->ratio)
        status =
            bad_input(quote(each.candidate.name) +
                      " or its reference is too short to judge beside a shell's start-up; add -N");
    }
    return status;
  }

  /// Drops any export to the baseline's file, which a run that did not pass must not overwrite.
  void spare_baseline() {
    const auto is_baseline = [&](const auto& each) {
      return is_same_file(each.first, baseline_path_);
    };
    if (std::erase_if(exports_, is_baseline) > 0)
      say("the baseline " + quote(baseline_path_) + " stays as it was");
  }

  /// Writes the exports and prints the results. If one export fails, the others are still written.
  Status present(const Benchmark& benchmark) const {
    Status status = Ok{};
    bool stdout_is_taken = false;
    for (const auto& [path, render] : exports_) {
      stdout_is_taken = stdout_is_taken || path == "-";
      const Status saved =
          path == "-" ? print(render(benchmark)) : save_file(path, render(benchmark));
      if (status) status = saved;
    }
    if (stdout_is_taken) {
      (void)write_all(STDERR_FILENO, verdict_text(benchmark));
    } else if (look_.style != Look::Style::none) {
      RF_CHECK(print(benchmark_text(benchmark) + verdict_text(benchmark)));
    }
    for (const std::string& warning : benchmark.conditions.warnings()) say("warning: " + warning);
    for (const Measurement& each : benchmark.measurements) {
      if (!each.failure) continue;
      say(quote(each.candidate.name) + ": " + *each.failure);
      (void)write_all(STDERR_FILENO, last_lines(each.failure_stderr, 20, "  | "));
    }
    return status;
  }

  BenchSettings settings_;
  SandboxSettings sandbox_;
  std::vector<std::pair<std::string, Render>> exports_;
  std::string baseline_path_;
  Look look_;
};

}  // namespace

std::unique_ptr<Command> make_bench() { return std::make_unique<BenchCommand>(); }

}  // namespace ringfence
