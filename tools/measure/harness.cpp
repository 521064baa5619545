#include "tools/measure/harness.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"
#include "tools/io/own_streams.hpp"
#include "tools/io/subprocess.hpp"
#include "tools/measure/gate.hpp"
#include "tools/report/summary.hpp"
#include "tools/results/rerun.hpp"

namespace ringfence {
namespace {

constexpr const char* kIterationVariable = "HYPERFINE_ITERATION";
constexpr std::size_t kCalibrationRuns = 50;
constexpr std::size_t kDefaultMinRuns = 10;
constexpr Duration kTimePerCommand = std::chrono::seconds(3);

/// An undecided gate may raise the number of runs up to this multiple of the original number.
constexpr std::size_t kMostGateGrowth = 8;

void route_output(const std::string& where, Job& job) {
  if (where.empty() && !job.stdout_file.empty()) return;
  job.stdout_file = where.empty() || where == "null" ? "/dev/null" : where;
  if (where == "pipe" || where == "inherit") job.stdout_file.clear();
  if (where == "pipe" && !job.output_max) job.output_max = INT64_MAX;
  if (where != "inherit") return;
  job.descriptor_map[STDOUT_FILENO] = STDOUT_FILENO;
  if (job.stderr_file.empty()) job.descriptor_map[STDERR_FILENO] = STDERR_FILENO;
}

}  // namespace

Harness::Harness(const BenchSettings& settings, const SandboxSettings& sandbox,
                 Supervisor& supervisor, Signals& signals, Benchmark& benchmark)
    : settings_(settings),
      defaults_(sandbox.defaults),
      supervisor_(supervisor),
      signals_(signals),
      benchmark_(benchmark),
      advisor_(sandbox.options.hints),
      random_(benchmark.seed),
      cpus_(usable_cpus()),
      cost_of_a_run_(benchmark.measurements.size()) {
  using enum Look::Style;
  const Look::Style style = benchmark.look.style;
  shows_progress_ = (style == automatic || style == full || style == nocolor) &&
                    is_terminal(STDERR_FILENO) &&
                    std::ranges::count(settings.outputs, "inherit") == 0;
}

Job Harness::job_for(const Candidate& candidate) const {
  Job job = defaults_;
  // If a parameter would leave the user or the host name empty, no option is filled in.
  Job filled = job;
  if (rewrite_job_texts(filled,
                        [&](std::string_view text) { return fill_in(text, candidate.parameters); }))
    job = std::move(filled);
  job.id.clear();
  job.argv = candidate.argv;
  if (!settings_.input.empty() && settings_.input != "null")
    job.stdin_file = fill_in(settings_.input, candidate.parameters);
  route_output(candidate.output, job);
  job.output_keep = 8192;
  pass_named_descriptors(job);
  return job;
}

/// Concurrent runs go in waves, so that no sandbox is built or cleared in the middle of a run.
Result<std::vector<Record>> Harness::run_together(std::vector<Job> jobs) {
  for (std::size_t slot = 0; slot < jobs.size(); ++slot) {
    jobs[slot].seq = slot + 1;
    // Pin from the last CPU down, since the first CPU handles most interrupts.
    if (settings_.pin) jobs[slot].cpu = cpus_[cpus_.size() - 1 - slot];
    RF_CHECK(supervisor_.submit(std::move(jobs[slot])));
  }
  std::vector<Record> records(jobs.size());
  while (supervisor_.live() > 0) {
    if (!supervisor_.has_event()) supervisor_.poll(std::nullopt);
    signals_.deliver();
    auto event = supervisor_.next();
    if (auto* record = event ? std::get_if<Record>(&*event) : nullptr) {
      records[record->seq - 1] = std::move(*record);
    } else if (event) {
      say(advisor_.pass_on(std::get<Notice>(*event)));
    }
  }
  return records;
}

Status Harness::calibrate() {
  std::vector<double> wall;
  std::vector<double> user;
  std::vector<double> system;
  Job job = job_for(benchmark_.measurements.front().candidate);
  job.argv = RF_TRY(argv_for(settings_, ""));
  job.produce = job.produce_optional = job.produce_always = {};
  job.timeout.reset();
  job.success.clear();
  job.expect.reset();
  job.expect_file.clear();
  while (wall.size() < kCalibrationRuns) {
    show_progress("Timing the shell", wall.size(), kCalibrationRuns);
    const Record record = RF_TRY(run_together({job}))[0];
    if (is_stopped()) return Ok{};
    if (!record.succeeded())
      return Fault{Stage::bench, 0, "cannot run an empty shell: " + describe_end(record)};
    wall.push_back(in_seconds(*record.wall));
    user.push_back(in_seconds(*record.user));
    system.push_back(in_seconds(*record.sys));
  }
  benchmark_.shell_start = median(wall);
  shell_user_ = mean(user);
  shell_system_ = mean(system);
  return Ok{};
}

Status Harness::run() {
  Status status = settings_.no_shell ? Ok{} : calibrate();
  Indices all(benchmark_.measurements.size());
  std::iota(all.begin(), all.end(), 0);
  const std::size_t group_size = benchmark_.interleaved ? all.size() : 1;
  for (auto first = all.begin(); status && first != all.end() && !is_stopped();) {
    const auto last = first + static_cast<std::ptrdiff_t>(group_size);
    status = run_group({first, last});
    first = last;
  }
  if (shows_progress_) (void)write_all(STDERR_FILENO, "\r\033[K");
  if (const std::string summary = advisor_.sum_up(); !summary.empty()) say(summary);
  return status;
}

Status Harness::run_group(const Indices& group) {
  Indices set_up;
  for (const std::size_t candidate : group) {
    if (!is_stopped() && run_hook(candidate, &Candidate::setup, "--setup"))
      set_up.push_back(candidate);
  }
  const auto run_rounds = [&](auto count_for, bool measured) {
    std::vector<std::size_t> counts(benchmark_.measurements.size());
    for (const std::size_t candidate : group) counts[candidate] = count_for(candidate);
    return is_stopped() ? Ok{} : run_sequence(interleave(counts, random_), measured);
  };
  Status status = run_rounds([&](std::size_t) { return settings_.warmup; }, false);
  // The first run of each command shows how many more fit in `kTimePerCommand`.
  const std::size_t first = settings_.runs.value_or(1);
  if (status) status = run_rounds([&](std::size_t) { return first; }, true);
  if (status && !is_stopped()) {
    status =
        run_rounds([&](std::size_t candidate) { return runs_wanted(candidate) - first; }, true);
  }
  if (status) status = run_until_decided(group);
  for (const std::size_t candidate : set_up) run_hook(candidate, &Candidate::cleanup, "--cleanup");
  return status;
}

/// Doubles the runs of a reference and its commands while their verdict is undecided.
Status Harness::run_until_decided(const Indices& group) {
  if (!settings_.fail_above || settings_.runs || !benchmark_.interleaved) return Ok{};
  const auto& all = benchmark_.measurements;
  for (std::size_t growth = 1; growth < kMostGateGrowth && !is_stopped(); growth *= 2) {
    std::set<std::size_t> open;
    for (const Measurement& each : all) {
      if (each.candidate.reference && judge_by_reference(each, benchmark_).is_undecided)
        open.insert(*each.candidate.reference);
    }
    std::vector<std::size_t> counts(all.size());
    for (const std::size_t index : group) {
      const std::size_t done = all[index].times.size();
      if (open.contains(all[index].candidate.reference.value_or(index)))
        counts[index] = std::min(done, settings_.max_runs.value_or(SIZE_MAX) - done);
    }
    RF_CHECK(run_sequence(interleave(counts, random_), true));
  }
  return Ok{};
}

std::size_t Harness::runs_wanted(std::size_t candidate) const {
  if (settings_.runs) return *settings_.runs;
  // A reference and its commands get equal numbers of runs, so that the runs can be paired.
  const auto leader_of = [&](std::size_t index) {
    return benchmark_.measurements[index].candidate.reference.value_or(index);
  };
  const bool pairs_up = benchmark_.interleaved && !settings_.reference.empty();
  Duration cost = std::max(cost_of_a_run_[candidate], Duration(1000));
  for (std::size_t peer = leader_of(candidate);
       pairs_up && peer < cost_of_a_run_.size() && leader_of(peer) == leader_of(candidate); ++peer)
    cost = std::max(cost, cost_of_a_run_[peer]);
  const auto fitting = static_cast<std::size_t>(kTimePerCommand / cost);
  return std::min(std::max(fitting, settings_.min_runs.value_or(kDefaultMinRuns)),
                  settings_.max_runs.value_or(SIZE_MAX));
}

Status Harness::run_sequence(const Indices& sequence, bool measured) {
  for (std::size_t done = 0; done < sequence.size() && !is_stopped();) {
    show_progress(measured ? "Measuring" : "Warming up", done, sequence.size());
    const auto wave = std::span(sequence).subspan(
        done, std::min(supervisor_.concurrency(), sequence.size() - done));
    const Duration began = clock_now();
    std::vector<Job> jobs;
    Words iterations;
    for (const std::size_t candidate : wave) {
      const std::string& iteration = iterations.emplace_back(
          (measured ? "" : "warmup-") + std::to_string(runs_begun_[{candidate, measured}]++));
      if (!run_hook(candidate, &Candidate::prepare, "--prepare", iteration)) return Ok{};
      jobs.push_back(job_for(benchmark_.measurements[candidate].candidate));
      jobs.back().env[kIterationVariable] = iteration;
    }
    const std::vector<Record> records = RF_TRY(run_together(std::move(jobs)));
    for (std::size_t slot = 0; slot < wave.size(); ++slot) {
      take(wave[slot], records[slot], measured);
      if (!is_stopped()) run_hook(wave[slot], &Candidate::conclude, "--conclude", iterations[slot]);
      cost_of_a_run_[wave[slot]] = clock_now() - began;
    }
    done += wave.size();
  }
  return Ok{};
}

void Harness::take(std::size_t candidate, const Record& record, bool measured) {
  Measurement& measurement = benchmark_.measurements[candidate];
  if (record.outcome == Outcome::cancelled) return;
  for (const std::string& line : advisor_.list_denials(record)) say(line);
  if (!measured || measurement.times.empty()) {
    for (const std::string& refusal : record.refusals) say(describe_refusal(refusal));
  }
  // A run that was stopped has no meaningful time, so not even --ignore-failure counts it.
  const bool ran_to_its_end =
      record.outcome == Outcome::exited || record.outcome == Outcome::signaled;
  const auto& ignored = settings_.ignored_failures;
  const int status = record.exit_code.value_or(exit_status(record));
  // Nor does it count a wrong answer, which no exit code would show to the gate.
  const bool is_ignored = ran_to_its_end && ignored && !record.mismatch &&
                          (ignored->empty() || ignored->contains(status));
  if (!record.succeeded() && !is_ignored) {
    std::string what =
        (measured ? fmt::format("run {}: ", measurement.times.size() + 1) : "a warm-up run: ") +
        describe_end(record);
    const std::string advice = sounds_denied(record.err.kept.value_or(""))
                                   ? advisor_.advise(job_for(measurement.candidate), record)
                                   : "";
    if (!advice.empty()) {
      what += "; " + advice;
    } else if (record.outcome == Outcome::exited && status != 0 && record.success.empty()) {
      what += fmt::format("; if that status is normal for this command, add --success {}", status);
    }
    return fail(candidate, std::move(what), record.err.kept.value_or(""));
  }
  if (!measured) return;
  const auto less = [](Duration time, double overhead) {
    return std::max(in_seconds(time) - overhead, 0.0);
  };
  measurement.times.push_back(less(*record.wall, benchmark_.shell_start.value_or(0)));
  measurement.user.push_back(less(*record.user, shell_user_));
  measurement.system.push_back(less(*record.sys, shell_system_));
  measurement.memory.push_back(
      *(defaults_.measure ? peak_memory_of(record) : most_memory_needed(record)));
  measurement.exit_codes.push_back(status);
  if (!record.succeeded()) ++measurement.failed_runs;
  benchmark_.conditions.add(record);
}

bool Harness::run_hook(std::size_t candidate, std::string Candidate::*hook, std::string_view name,
                       const std::string& iteration) {
  const std::string& line = benchmark_.measurements[candidate].candidate.*hook;
  if (line.empty()) return true;
  // Hooks keep their shell under -N: they are not timed, and often need one.
  BenchSettings with_shell;
  if (!settings_.no_shell) with_shell.shell = settings_.shell;
  const auto argv = argv_for(with_shell, line);
  const std::string variable = std::string(kIterationVariable) + '=';
  const auto finished = argv ? run_helper(*argv, {variable},
                                          iteration.empty() ? Words() : Words{variable + iteration})
                             : argv.error();
  signals_.deliver();
  if (finished && finished->status == 0) return signals_.interrupt() == 0;
  if (signals_.interrupt() != 0) return false;
  const std::string how =
      finished ? fmt::format("exited {}", finished->status) : finished.error().message;
  fail(candidate, fmt::format("{} {} {}", name, quote(line), how), finished ? finished->err : "");
  return false;
}

void Harness::fail(std::size_t candidate, std::string what, std::string_view stderr_text) {
  Measurement& measurement = benchmark_.measurements[candidate];
  failed_ = true;
  if (measurement.failure) return;
  measurement.failure = std::move(what);
  measurement.failure_stderr = stderr_text;
}

/// The progress bar is drawn between runs, never during one.
void Harness::show_progress(std::string_view phase, std::size_t done, std::size_t total) {
  const Duration now = clock_now();
  if (now < draw_at_) return;
  draw_at_ = now + std::chrono::milliseconds(200);
  if (!shows_progress_) return;
  const std::string text = fmt::format("{}: run {} of {}", phase, done + 1, total);
  const std::size_t room = terminal_width() - std::min(terminal_width(), text.size() + 1);
  (void)write_all(STDERR_FILENO,
                  "\r\033[K" +
                      progress_bar(static_cast<double>(done) / static_cast<double>(total), room) +
                      text);
}

}  // namespace ringfence
