// How fast jobs go through, beside the ways that people run them today.
#include <fmt/core.h>
#include <sys/wait.h>

#include <fstream>
#include <thread>

#include "bench/rig.hpp"
#include "core/support/text.hpp"
#include "ringfence/supervisor.hpp"
#include "shim/posix/spawn_settings.hpp"

namespace ringfence::rig {
namespace {

constexpr std::size_t kJobs = 3000;
constexpr std::size_t kAtOnce = 4;

/// The environment that a sandboxed job gets, so that both sides run the very same program.
std::vector<std::string> job_environment() {
  std::vector<std::string> entries{"HOME=/", "TMPDIR=/tmp"};
  for (const char* name : {"PATH", "LANG", "TERM"}) {
    if (const auto value = environment_variable(name)) entries.push_back(name + ('=' + *value));
  }
  return entries;
}

[[gnu::noinline]] pid_t vfork_true(int out, int err, char* const* argv, char* const* env) {
  const pid_t pid = vfork();  // NOLINT(*vfork): it is what is measured
  if (pid == 0) {
    dup2(out, STDOUT_FILENO);  // NOLINT(*Vfork)
    dup2(err, STDERR_FILENO);
    execve(argv[0], argv, env);
    _exit(127);
  }
  return pid;
}

/// The floor: vfork and exec, with two pipes, and nothing else.
void bare_loop() {
  const std::vector<std::string> words{"/bin/true"};
  const auto variables = job_environment();
  const auto argv = c_strings(words);
  const auto env = c_strings(variables);
  std::map<pid_t, std::array<Fd, 2>> running;
  for (std::size_t started = 0; started < kJobs || !running.empty();) {
    if (started < kJobs && running.size() < kAtOnce) {
      Pipe out = must(make_pipe());
      Pipe err = must(make_pipe());
      const pid_t pid = vfork_true(out.write.get(), err.write.get(), argv.data(), env.data());
      running[pid] = {std::move(out.read), std::move(err.read)};
      ++started;
      continue;
    }
    int status = 0;
    const auto ended = running.extract(wait(&status));
    if (!ended || status != 0) throw std::runtime_error("the bare loop failed");
    for (const Fd& pipe : ended.mapped()) must(read_all(pipe.get()));
  }
}

void through_library() {
  Options options;
  options.concurrency = kAtOnce;
  options.shim = RINGFENCE_BIN "/ringfence-shim";
  Supervisor supervisor = must(Supervisor::create(options));
  Job job = must(parse_job(kTrueJob));
  job.read_cwd = true;
  for (std::size_t submitted = 0; submitted < kJobs || supervisor.live() > 0;) {
    for (; submitted < kJobs && supervisor.live() < 2 * kAtOnce; ++submitted)
      must(supervisor.submit(job));
    const auto event = supervisor.wait();
    const auto* record = std::get_if<Record>(&*event);
    if (record != nullptr && !record->succeeded()) throw std::runtime_error(to_json(*record));
  }
}

std::function<double()> rate_of(std::string line, std::size_t jobs = kJobs) {
  return [line = std::move(line), jobs] {
    const double rate = static_cast<double>(jobs) / time_line(line);
    // The kernel frees namespaces and cgroups later, and the next entry must not pay for that.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return rate;
  };
}

std::string batch(std::string_view arguments) {
  return fmt::format("{} batch -j{} {}", kRingfence, kAtOnce, arguments);
}

void throughput(benchmark::State& state) {
  const Workspace workspace;
  write_true_jobs("jobs", kJobs);
  write_lines("own-grants", kJobs, [](std::size_t job) {
    std::filesystem::create_directories(fmt::format("out/{}", job));
    return fmt::format(R"({{"argv":["/bin/true"],"write":["out/{}"]}})", job);
  });
  Contest contest;
  contest.add("bare", [] { return kJobs / seconds_for(bare_loop); });
  contest.add("xargs", rate_of(fmt::format("seq {} | xargs -P{} -I@ /bin/true", kJobs, kAtOnce)));
  contest.add(
      "bwrap",
      rate_of(fmt::format("seq 400 | xargs -P{} -I@ {} /bin/true", kAtOnce, kBubblewrap), 400));
  contest.add("default", rate_of(batch("jobs")));
  contest.add("own_grant", rate_of(batch("own-grants")));
  contest.add("journal", rate_of(batch("--results results --overwrite jobs")));
  contest.add("landlock", rate_of(batch("--jail landlock jobs")));
  contest.add("none", rate_of(batch("--jail none jobs")));
  std::vector<std::string> to_bare{"xargs", "bwrap", "default", "landlock", "none"};
  const std::string has_limits = kRingfence + " run --memory 1G -- true";
  if (std::system(has_limits.c_str()) == 0) {  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
    contest.add("memory", rate_of(batch("--memory 256M jobs")));
    to_bare.emplace_back("memory");
  }
  contest.run(state);
  state.counters["bare_per_s"] = contest.median_of("bare");
  state.counters["default_per_s"] = contest.median_of("default");
  state.counters["default/bwrap"] = contest.ratio("default", "bwrap");
  for (const std::string& name : to_bare)
    state.counters[name + "/bare"] = contest.ratio(name, "bare");
  for (const std::string name : {"own_grant", "journal"}) {
    state.counters[name + "/default"] = contest.ratio(name, "default");
  }
}
BENCHMARK(throughput)->Iterations(11)->Unit(benchmark::kSecond);

void library(benchmark::State& state) {
  const Workspace workspace;
  write_true_jobs("jobs", kJobs);
  Contest contest;
  contest.add("cli", rate_of(batch("jobs")));
  contest.add("library", [] { return kJobs / seconds_for(through_library); });
  contest.add("library_2GB", [] {
    std::vector<char> ballast(std::size_t{2} << 30U, 1);
    benchmark::DoNotOptimize(ballast.data());
    return kJobs / seconds_for(through_library);
  });
  contest.run(state);
  state.counters["library/cli"] = contest.ratio("library", "cli");
  state.counters["library_2GB/cli"] = contest.ratio("library_2GB", "cli");
}
BENCHMARK(library)->Iterations(11)->Unit(benchmark::kSecond);

void one_run(benchmark::State& state) {
  const Workspace workspace;
  const auto latency_of = [](const std::string& line) {
    std::vector<std::string> argv;
    for (const std::string_view word : split(line, ' ')) argv.emplace_back(word);
    return [argv] {
      // Time for whatever the last one left to the kernel to free.
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      return 1e3 * seconds_for([&] {
               int status = 0;
               waitpid(must(SpawnSettings().spawn(argv[0], argv)), &status, 0);
               if (status != 0) throw std::runtime_error(argv[0] + " failed");
             });
    };
  };
  Contest contest;
  contest.add("ringfence", latency_of(kRingfence + " run -- true"));
  contest.add("bwrap", latency_of(kBubblewrap + " true"));
  contest.run(state);
  state.counters["ringfence_ms"] = contest.median_of("ringfence");
  state.counters["time/bwrap"] = contest.ratio("ringfence", "bwrap");
}
BENCHMARK(one_run)->Iterations(100)->Unit(benchmark::kMillisecond);

void capture(benchmark::State& state) {
  const Workspace workspace;
  std::string source = "dd if=/dev/zero bs=128K count=32768 status=none";
  write_lines("job", 1, [&](std::size_t) { return source; });
  Contest contest;
  contest.add("cat", rate_of(source + " | cat > /dev/null", 4));
  contest.add("record", rate_of(batch("--output-max 5G --json job > /dev/null"), 4));
  contest.add("spill", rate_of(batch("--output-max 5G job > /dev/null"), 4));
  contest.run(state);
  state.counters["cat_GiB_per_s"] = contest.median_of("cat");
  state.counters["record/cat"] = contest.ratio("record", "cat");
  state.counters["spill/cat"] = contest.ratio("spill", "cat");
}
BENCHMARK(capture)->Iterations(3)->Unit(benchmark::kSecond);

double system_calls_per_job(const std::string& backend) {
  // Without -f, strace follows the loop's thread alone.
  time_line("strace -o calls " + batch("--backend " + backend + " jobs"));
  std::ifstream calls("calls");
  return static_cast<double>(std::count(std::istreambuf_iterator<char>(calls), {}, '\n')) / kJobs;
}

void backends(benchmark::State& state) {
  const Workspace workspace;
  write_true_jobs("jobs", kJobs);
  const std::string jobs = must(read_file(AT_FDCWD, "jobs")) + R"({"argv":["/bin/echo"]})" + '\n';
  Contest contest;
  for (const std::string backend : {"io_uring", "epoll"}) {
    state.counters[backend + "_calls"] = system_calls_per_job(backend);
    contest.add(backend, [&jobs, backend] {
      const Background running(batch("--backend " + backend));
      running.send(jobs);
      running.await_lines(1);
      return running.cpu_seconds() * 1e6 / kJobs;
    });
  }
  contest.run(state);
  state.counters["io_uring_cpu_us"] = contest.median_of("io_uring");
  state.counters["epoll_cpu_us"] = contest.median_of("epoll");
  state.counters["cpu_io_uring/epoll"] = contest.ratio("io_uring", "epoll");
}
BENCHMARK(backends)->Iterations(9)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
