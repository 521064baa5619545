// Jobs per second, compared with a bare spawn, xargs, GNU parallel and bubblewrap.
#include <fmt/format.h>

#include <fstream>

#include "bench/rates.hpp"
#include "ringfence/supervisor.hpp"

namespace ringfence::rig {
namespace {

constexpr std::size_t kJobs = 3000;

void through_library() {
  Options options;
  options.concurrency = kAtOnce;
  options.shim = kPrograms + "/ringfence-shim";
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

void throughput(benchmark::State& state) {
  const Workspace workspace;
  write_true_jobs("jobs", kJobs);
  write_lines("own-grants", kJobs, [](std::size_t job) {
    std::filesystem::create_directories(fmt::format("out/{}", job));
    return fmt::format(R"({{"argv":["/bin/true"],"write":["out/{}"]}})", job);
  });
  Contest contest;
  contest.add("bare", bare_rate(Commands(kJobs, {"/bin/true"})));
  contest.add("xargs",
              rate_of(fmt::format("seq {} | xargs -P{} -I@ /bin/true", kJobs, kAtOnce), kJobs));
  contest.add(
      "bwrap",
      rate_of(fmt::format("seq 400 | xargs -P{} -I@ {} /bin/true", kAtOnce, kBubblewrap), 400));
  contest.add("parallel",
              rate_of(fmt::format("seq 400 | parallel -j{} -N0 /bin/true", kAtOnce), 400));
  contest.add("default", rate_of(batch("jobs"), kJobs));
  contest.add("own_grant", rate_of(batch("own-grants"), kJobs));
  contest.add("journal", rate_of(batch("--results results --overwrite jobs"), kJobs));
  contest.add("landlock", rate_of(batch("--jail landlock jobs"), kJobs));
  contest.add("none", rate_of(batch("--jail none jobs"), kJobs));
  std::vector<std::string> to_bare{"xargs", "bwrap", "parallel", "default", "landlock", "none"};
  if (const auto user = OrdinaryUser::if_root()) {
    contest.add("as_user",
                rate_of(fmt::format("{} batch -j{} jobs", user->ringfence, kAtOnce), kJobs));
    to_bare.emplace_back("as_user");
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
BENCHMARK(throughput)->Iterations(7)->Unit(benchmark::kSecond);

void graded_and_measured(benchmark::State& state) {
  const Workspace workspace;
  write_lines("jobs", kJobs, [](std::size_t) { return R"({"argv":["/bin/echo","1"]})"; });
  write_lines("answer", 1, [](std::size_t) { return "1"; });
  const std::map<std::string, std::string> ways{{"expect", "--expect 1"},
                                                {"expect_file", "--expect-file answer"},
                                                {"measure", "--measure"},
                                                {"label", "--label tool=a"}};
  const auto rate_with = [](const std::string& options) {
    return rate_of(batch(options + " --json jobs > /dev/null"), kJobs);
  };
  Contest contest;
  contest.add("plain", rate_with(""));
  for (const auto& [name, options] : ways) contest.add(name, rate_with(options));
  contest.run(state);
  for (const auto& [name, options] : ways)
    state.counters[name + "/plain"] = contest.ratio(name, "plain");
}
BENCHMARK(graded_and_measured)->Iterations(5)->Unit(benchmark::kSecond);

void library(benchmark::State& state) {
  const Workspace workspace;
  write_true_jobs("jobs", kJobs);
  Contest contest;
  contest.add("cli", rate_of(batch("jobs"), kJobs));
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
BENCHMARK(library)->Iterations(7)->Unit(benchmark::kSecond);

void capture(benchmark::State& state) {
  const Workspace workspace;
  std::string source = "dd if=/dev/zero bs=128K count=32768 status=none";
  write_lines("job", 1, [&](std::size_t) { return source; });
  Contest contest;
  contest.add("cat", rate_of(source + " | cat > /dev/null", 4));
  contest.add("record", rate_of(batch("--output-max 5G --json job > /dev/null"), 4));
  contest.add("printed", rate_of(batch("--output-max 5G job > /dev/null"), 4));
  // The output of a job that may be retried cannot be printed until it ends, so it spills to disk.
  contest.add("spill", rate_of(batch("--output-max 5G --retries 1 job > /dev/null"), 4));
  contest.run(state);
  state.counters["cat_GiB_per_s"] = contest.median_of("cat");
  state.counters["record/cat"] = contest.ratio("record", "cat");
  state.counters["printed/cat"] = contest.ratio("printed", "cat");
  state.counters["spill/cat"] = contest.ratio("spill", "cat");
}
BENCHMARK(capture)->Iterations(3)->Unit(benchmark::kSecond);

double system_calls_per_job(const std::string& backend) {
  // Without -f, strace follows only the event loop's thread.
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
