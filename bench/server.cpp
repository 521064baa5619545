// What jobs cost through `ringfence serve`, compared with `batch` and bubblewrap.
#include <fmt/format.h>
#include <sys/socket.h>

#include <array>

#include "bench/rates.hpp"
#include "bench/running_server.hpp"
#include "tools/io/peer.hpp"

namespace ringfence::rig {
namespace {

constexpr std::size_t kServedJobs = 3200;
constexpr std::size_t kClients = 64;

void one_client(benchmark::State& state) {
  const Workspace workspace;
  const RunningServer server(kAtOnce);
  const std::string client = kPrograms + "/ringfence-client -- true";
  setenv(kServerVariable, "socket", 1);  // NOLINT(concurrency-mt-unsafe): one thread
  Contest contest;
  contest.add("client", [&] { return milliseconds_for(client); });
  contest.add("bwrap", [] { return milliseconds_for(kBubblewrap + " true"); });
  contest.run(state);
  unsetenv(kServerVariable);  // NOLINT(concurrency-mt-unsafe)
  state.counters["client_ms"] = contest.median_of("client");
  state.counters["time/bwrap"] = contest.ratio("client", "bwrap");
}
BENCHMARK(one_client)->Iterations(100)->Unit(benchmark::kMillisecond);

/// Runs actions with the options that Bazel passes. The argument is the number of mounts.
void bazel_action(benchmark::State& state) {
  const std::string original = kLinuxSandbox;
  if (access(original.c_str(), X_OK) != 0)
    return state.SkipWithError("it takes Debian's bazel-bootstrap");
  // Like Bazel's own directories, the workspace is outside /tmp, which actions may write.
  const Workspace workspace("/var/tmp");
  const RunningServer server(kAtOnce);
  const std::string here = must(real_path("."));
  time_line("mkdir from to");
  std::string mounts;
  for (long input = 0; input < state.range(0); ++input) {
    time_line(fmt::format("touch from/{0} to/{0}", input));
    mounts += fmt::format(" -M {0}/from/{1} -m {0}/to/{1}", here, input);
  }
  std::size_t actions = 0;
  const auto time_action = [&](const std::string& wrapper) {
    const std::string work = fmt::format("{}/{}", here, ++actions);
    std::filesystem::create_directory(work);
    return milliseconds_for(fmt::format(
        "{0} -t 15 -W {1} -w {1} -w /tmp -w /dev/shm{2} -- /bin/true", wrapper, work, mounts));
  };
  const std::string ours = kPrograms + "/ringfence-linux-sandbox";
  Contest contest;
  contest.add("original", [&] { return time_action(original); });
  // With no command, the original only prints its usage, so this times its start-up.
  contest.add("its_start", [&] { return milliseconds_for(original, 1); });
  contest.add("alone", [&] { return time_action(ours); });
  contest.add("served", [&] {
    setenv(kServerVariable, "socket", 1);  // NOLINT(concurrency-mt-unsafe): one thread
    const double time = time_action(ours);
    unsetenv(kServerVariable);  // NOLINT(concurrency-mt-unsafe)
    return time;
  });
  contest.run(state);
  state.counters["original_ms"] = contest.median_of("original");
  for (const std::string name : {"its_start", "alone", "served"})
    state.counters[name + "/original"] = contest.ratio(name, "original");
}
BENCHMARK(bazel_action)
    ->ArgName("mounts")
    ->Arg(0)
    ->Arg(30)
    ->Iterations(100)
    ->Unit(benchmark::kMillisecond);

/// Builds all of GoogleTest and its samples, with each step through the client, and without.
void ninja_build(benchmark::State& state) {
  constexpr std::string_view kSource = "/usr/src/googletest";
  if (!real_path(std::string(kSource)))
    return state.SkipWithError("needs Debian's package googletest");
  const Workspace workspace("/var/tmp");
  const RunningServer server(kAtOnce);
  const std::string here = must(real_path("."));
  const auto seconds_to_build = [&](const std::string& directory) {
    time_line(fmt::format("ninja -C {} -t clean", directory));
    return time_line(fmt::format("{}={}/socket ninja -C {}", kServerVariable, here, directory));
  };
  // CMake has no launcher for the step that makes a static library.
  const std::string configure = fmt::format(
      "cmake -S {} -G Ninja -DBUILD_SHARED_LIBS=ON -Dgtest_build_samples=ON -B ", kSource);
  const std::string launcher =
      fmt::format("{}/ringfence-client;--read;{};--write;.;--", kPrograms, kSource);
  time_line(configure + "plain");
  time_line(configure + fmt::format("client '-DCMAKE_CXX_COMPILER_LAUNCHER={0}' "
                                    "'-DCMAKE_CXX_LINKER_LAUNCHER={0}'",
                                    launcher));
  Contest contest;
  for (const char* name : {"plain", "client"})
    contest.add(name, [&, name] { return seconds_to_build(name); });
  contest.run(state);
  state.counters["plain_s"] = contest.median_of("plain");
  state.counters["time/plain"] = contest.ratio("client", "plain");
}
BENCHMARK(ninja_build)->Iterations(5)->Unit(benchmark::kSecond);

/// Each client submits a job, waits for its result, and submits the next.
void through_many_clients() {
  const std::string request = fmt::format(R"({{"op":"submit","job":{}}})", kTrueJob) + '\n';
  std::vector<Fd> sockets;
  std::vector<pollfd> waits;
  for (std::size_t client = 0; client < kClients; ++client) {
    const int socket = sockets.emplace_back(RunningServer::connect()).get();
    must(write_all(socket, request));
    waits.push_back({socket, POLLIN, 0});
  }
  std::array<char, 4096> buffer{};
  for (std::size_t done = 0; done < kServedJobs;) {
    wait_for(waits, std::nullopt);
    for (const pollfd& wait : waits) {
      if (wait.revents == 0) continue;
      const ssize_t size = read(wait.fd, buffer.data(), buffer.size());
      if (size <= 0) throw std::runtime_error("the server has gone away");
      const std::string_view events(buffer.data(), static_cast<std::size_t>(size));
      if (events.find(R"("result")") == std::string_view::npos) continue;
      if (events.find(R"("exit_code":0)") == std::string_view::npos)
        throw std::runtime_error(std::string(events));
      if (++done + kClients <= kServedJobs) must(write_all(wait.fd, request));
    }
  }
}

void many_clients(benchmark::State& state) {
  const Workspace workspace;
  const RunningServer server(kAtOnce);
  write_true_jobs("jobs", kServedJobs);
  write_lines("map.py", 1, [](std::size_t) {
    return fmt::format(
        "import ringfence\n"
        "with ringfence.Supervisor(program='{}', jobs={}, read_cwd=True) as supervisor:\n"
        "    assert all(each.succeeded for each in supervisor.map([['/bin/true']] * {}))",
        kRingfence, kAtOnce, kServedJobs);
  });
  Contest contest;
  contest.add("batch", rate_of(batch("jobs"), kServedJobs));
  contest.add("clients", [] { return kServedJobs / seconds_for(through_many_clients); });
  contest.add("python",
              rate_of("PYTHONPATH=" RINGFENCE_PYTHON " /usr/bin/python3 map.py", kServedJobs));
  contest.add("processes",
              rate_of(fmt::format("seq {} | {}=socket xargs -P{} -I@ {}/ringfence-client /bin/true",
                                  kServedJobs, kServerVariable, kClients, kPrograms),
                      kServedJobs));
  contest.run(state);
  for (const std::string name : {"clients", "python", "processes"})
    state.counters[name + "/batch"] = contest.ratio(name, "batch");
}
BENCHMARK(many_clients)->Iterations(7)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
