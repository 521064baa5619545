// What one client of `ringfence serve` can do to the others, and what a long journal costs.
#include <algorithm>
#include <array>
#include <atomic>
#include <future>

#include "bench/running_server.hpp"
#include "tools/io/console.hpp"
#include "tools/results/quantile.hpp"

namespace ringfence::rig {
namespace {

std::string submit_line(std::string_view job, bool streams = false) {
  return fmt::format(R"({{"op":"submit","started":false,"stream":{},"job":{}}})", streams, job) +
         '\n';
}

/// Reads this many lines, and keeps none of them.
void skip_lines(const Fd& socket, std::size_t count) {
  std::vector<char> buffer(1U << 18U);
  while (count > 0) {
    const ssize_t size = read(socket.get(), buffer.data(), buffer.size());
    if (size <= 0) throw std::runtime_error("the server has gone away");
    count -= static_cast<std::size_t>(std::count(buffer.begin(), buffer.begin() + size, '\n'));
  }
}

std::vector<Fd> start_deaf_clients(std::size_t count) {
  std::vector<Fd> sockets;
  while (sockets.size() < count)
    must(write_all(sockets.emplace_back(RunningServer::connect()).get(),
                   submit_line(R"({"argv":["yes"]})", true)));
  return sockets;
}

/// Sends the request `times` at once and reads the results, again and again.
void repeat_request(const std::string& request, std::size_t times,
                    const std::atomic<bool>& is_over) {
  const Fd socket = RunningServer::connect();
  while (!is_over) {
    for (std::size_t sent = 0; sent < times; ++sent) must(write_all(socket.get(), request));
    skip_lines(socket, times);
  }
}

/// With `deaf`, 200 clients stream and never read. With `churn`, 200 new ones come every 3 seconds.
enum class Neighbour : std::uint8_t { none, files, record, deaf, churn };

void be_neighbour(Neighbour neighbour, const std::atomic<bool>& is_over) {
  if (neighbour == Neighbour::files) {
    // A request holds at most 64 MiB.
    const std::string content((256U << 20U) / 5, 'a');
    repeat_request(
        submit_line(fmt::format(R"({{"shell":"test -s a","files":{{"a":"{}"}}}})", content)), 5,
        is_over);
  } else if (neighbour == Neighbour::record) {
    repeat_request(
        submit_line(R"({"shell":"yes | tr -d '\\n' | head -c 256M","output_keep":"256M"})"), 1,
        is_over);
  }
  while (neighbour == Neighbour::churn && !is_over) {
    const std::vector<Fd> sockets = start_deaf_clients(200);
    std::this_thread::sleep_for(std::chrono::seconds(3));
  }
}

/// Measures from each deadline until the program is reaped, as deadlines.cpp does.
void served_lateness(benchmark::State& state, Neighbour neighbour) {
  constexpr std::size_t kSleepers = 500;
  const auto timeout_of = [](std::size_t job) { return 4.0 + 0.01 * static_cast<double>(job); };
  const Workspace workspace;
  std::vector<double> late_ms;
  while (state.KeepRunning()) {
    const RunningServer server(2 * kSleepers, "--results records --overwrite");
    const Fd socket = RunningServer::connect();
    for (std::size_t job = 0; job < kSleepers; ++job)
      must(write_all(socket.get(),
                     submit_line(fmt::format(R"({{"argv":["sleep","1000"],"timeout":{}}})",
                                             timeout_of(job)))));
    std::vector<Fd> deaf = start_deaf_clients(neighbour == Neighbour::deaf ? 200 : 0);
    skip_lines(socket, 1);
    std::atomic<bool> is_over = false;
    auto other = std::async(std::launch::async, be_neighbour, neighbour, std::cref(is_over));
    skip_lines(socket, kSleepers - 1);
    is_over = true;
    other.get();
    deaf.clear();
    time_line(kRingfence + " ctl drain --socket socket");
    for (const Record& record : read_records("records")) {
      if (record.outcome == Outcome::timed_out) {
        late_ms.push_back((in_seconds(*record.wall) - timeout_of(record.seq - 1)) * 1e3);
      } else if (!record.succeeded() && neighbour < Neighbour::deaf) {
        throw std::runtime_error(describe_end(record));
      }
    }
  }
  std::ranges::sort(late_ms);
  state.counters["median_ms"] = quantile(late_ms, 0.5);
  state.counters["p99_ms"] = quantile(late_ms, 0.99);
  state.counters["worst_ms"] = late_ms.back();
}
BENCHMARK_CAPTURE(served_lateness, alone, Neighbour::none)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(served_lateness, files, Neighbour::files)
    ->Iterations(1)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(served_lateness, record, Neighbour::record)
    ->Iterations(1)
    ->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(served_lateness, deaf, Neighbour::deaf)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK_CAPTURE(served_lateness, churn, Neighbour::churn)
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

/// The new client comes right after 80 that stream and never read, and there are two slots.
void stalled_readers(benchmark::State& state) {
  const Workspace workspace;
  while (state.KeepRunning()) {
    const RunningServer server(2);
    std::vector<Fd> sockets = start_deaf_clients(80);
    state.counters["new_client_s"] =
        time_line(fmt::format("RINGFENCE_SERVER=socket {}/ringfence-client true", kPrograms));
    std::this_thread::sleep_for(std::chrono::seconds(1));
    state.counters["stalled_mib"] = server.memory_mib();
    sockets.clear();
    std::this_thread::sleep_for(std::chrono::seconds(3));
    state.counters["after_mib"] = server.memory_mib();
  }
}
BENCHMARK(stalled_readers)->Iterations(1)->Unit(benchmark::kSecond);

void long_journal(benchmark::State& state) {
  constexpr std::size_t kStored = 1'000'000;
  constexpr std::size_t kAtATime = 500;
  constexpr std::size_t kRounds = 400;
  const Workspace workspace("/var/tmp");
  time_line(kRingfence + " run --result record true");
  time_line(fmt::format(R"line(yes "$(cat record)" | head -{} > records)line", kStored));
  std::string requests;
  for (std::size_t job = 0; job < kAtATime; ++job) requests += submit_line(kTrueJob);
  while (state.KeepRunning()) {
    const Duration start = clock_now();
    const RunningServer server(4, "--results records --resume");
    const Fd socket = RunningServer::connect();
    must(write_all(socket.get(), submit_line(kTrueJob)));
    skip_lines(socket, 1);
    state.counters["first_result_ms"] = in_seconds(clock_now() - start) * 1e3;
    for (std::size_t round = 0; round <= kRounds; ++round) {
      must(write_all(socket.get(), requests));
      skip_lines(socket, kAtATime);
      if (round == kRounds / 10) state.counters["early_mib"] = server.memory_mib();
    }
    state.counters["late_mib"] = server.memory_mib();
  }
}
BENCHMARK(long_journal)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
