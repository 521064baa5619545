// Tests the C++ API on the real kernel, as different kinds of application would embed it.
#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "core/os/os.hpp"
#include "ringfence/supervisor.hpp"
#include "tests/helpers/host_probes.hpp"

namespace ringfence {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Job shell(std::string line, std::string id = {}) {
  Job job;
  job.id = std::move(id);
  job.shell = std::move(line);
  return job;
}

std::vector<Record> drain(Supervisor& supervisor) {
  std::vector<Record> records;
  while (auto event = supervisor.wait()) {
    if (auto* record = std::get_if<Record>(&*event)) records.push_back(std::move(*record));
  }
  return records;
}

std::ptrdiff_t count_of(const char* directory) {
  return std::distance(fs::directory_iterator(directory), {});
}

class Library : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override {
    options_.backend = GetParam();
    options_.concurrency = 4;
    options_.shim = RINGFENCE_TEST_SHIM;
    if (GetParam() == Backend::io_uring && !host_has_io_uring())
      GTEST_SKIP() << "this host has no io_uring";
    if (!host_has_landlock() && !host_has_namespaces())
      GTEST_SKIP() << "this host has neither Landlock nor user namespaces";
    const auto trial = Supervisor::create(options_);
    ASSERT_TRUE(trial) << trial.error().message;
  }
  Supervisor start() const { return std::move(*Supervisor::create(options_)); }

  Options options_;
};

TEST_P(Library, JobsAreListedCancelledByNumberAndDrained) {
  options_.concurrency = 1;
  Supervisor supervisor = start();
  Client client = supervisor.add_client({.pid = 77});
  Job first = shell("sleep 1000", "same");
  first.label["team"] = "a";
  ASSERT_TRUE(client.submit(first) && supervisor.submit(shell("echo ran", "same")));
  while (supervisor.stats().running == 0) supervisor.poll(1ms);
  const std::vector<JobStatus> jobs = supervisor.jobs();
  ASSERT_EQ(jobs.size(), 2U);
  EXPECT_EQ(std::tie(jobs[0].state, jobs[0].client_pid, jobs[0].labels),
            std::tuple(JobStatus::State::running, std::optional(77), first.label));
  EXPECT_EQ(supervisor.jobs(jobs[0].number, 1).at(0).state, JobStatus::State::queued);
  supervisor.drain();
  EXPECT_EQ(client.submit(shell("true")).error().code, ESHUTDOWN);
  EXPECT_TRUE(supervisor.cancel_number(jobs[0].number));
  EXPECT_EQ(supervisor.jobs().at(0).state, JobStatus::State::stopping);
  EXPECT_EQ(drain(supervisor).at(0).out.kept, "ran\n");
  EXPECT_FALSE(supervisor.cancel_number(jobs[0].number));
  EXPECT_EQ(supervisor.stats().queued_times.count, 2U);
}

TEST_P(Library, LargeInputsAndRecordsAreCopiedInManyIterations) {
  constexpr std::size_t kMebibytes = 24;
  Job job = shell("cat in; cat > out");
  job.files["in"] = {std::string(kMebibytes << 20U, 'f')};
  job.stdin_text = std::string(kMebibytes << 20U, 's');
  job.collect = {"out"};
  job.output_keep = 1U << 30U;
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(job));
  std::array<std::size_t, 2> polls{};  // Before the job ran, and after.
  for (bool has_run = false; !supervisor.has_event(); supervisor.poll(std::nullopt)) {
    const bool runs = supervisor.stats().running > 0;
    has_run |= runs;
    if (!runs) ++polls.at(has_run ? 1 : 0);
  }
  EXPECT_GT(std::min(polls[0], polls[1]), kMebibytes);
  const Record record = drain(supervisor).at(0);
  EXPECT_TRUE(record.out.kept == job.files["in"].content);
  EXPECT_TRUE(record.files.at("out")->kept == job.stdin_text);
}

TEST_P(Library, AWatchReportsWhatIsAskedForAndAHangUp) {
  Supervisor supervisor = start();
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
  Fd peer(ends[1]);
  short seen = 0;
  Watch watch = supervisor.watch(ends[0], [&](short events) { seen = events; });
  const auto next_events = [&](short wanted) {
    watch.wait_for(wanted);
    seen = 0;
    while (seen == 0) supervisor.poll(std::nullopt);
    return seen;
  };
  EXPECT_EQ(next_events(POLLIN | POLLOUT), POLLOUT);
  shutdown(peer.get(), SHUT_WR);
  EXPECT_EQ(next_events(POLLIN), POLLIN);
  EXPECT_EQ(next_events(POLLOUT), POLLOUT);
  peer.reset();
  EXPECT_EQ(next_events(0), POLLHUP);
}

TEST_P(Library, FilesGoInAndComeBackAsBytes) {
  const std::string bytes("\0\xff", 2);
  Job job = shell("cat in in > out");
  job.files["in"] = {bytes};
  job.collect = {"out", "absent"};
  job.timeout = 1min;
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(job));
  const Record record = drain(supervisor).at(0);
  EXPECT_EQ(record.files.at("out"), (Collected{bytes + bytes, 4, false}));
  EXPECT_EQ(record.files.at("absent"), std::nullopt);
  EXPECT_EQ(record.limits.at("timeout"), LimitValue(Duration(1min)));
}

TEST_P(Library, InputIsHeldBackAndNeverRaisesSigpipe) {
  Job job = shell("exec <&-; sleep 1000", "a");
  job.interactive = true;
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(job));
  const std::string block(1U << 20U, 'x');
  int taken = 0;
  for (; taken < 100 && supervisor.write_input("a", block); ++taken) supervisor.poll(1ms);
  EXPECT_LE(taken, 18);
  EXPECT_EQ(supervisor.write_input("a", block).error().code, EAGAIN);
  while (!supervisor.signal("a", SIGUSR1)) supervisor.poll(1ms);
  EXPECT_EQ(drain(supervisor).at(0).signal, SIGUSR1);
  EXPECT_EQ(supervisor.close_input("a").error().code, ESRCH);
}

TEST_P(Library, ThreadsWaitForRoomForTheirInput) {
  Job job = shell("wc -c", "a");
  job.interactive = true;
  auto supervisor = ThreadedSupervisor::create(options_);
  ASSERT_TRUE(supervisor->submit(job));
  const std::string block(5U << 20U, 'x');
  for (int count = 0; count < 10; ++count) ASSERT_TRUE(supervisor->write_input("a", block));
  ASSERT_TRUE(supervisor->close_input("a"));
  supervisor->shut_down();
  std::optional<std::string> counted;
  while (const auto event = supervisor->next()) {
    if (const auto* record = std::get_if<Record>(&*event)) counted = record->out.kept;
  }
  EXPECT_EQ(counted, "52428800\n");
  EXPECT_EQ(supervisor->stats().finished.at(Outcome::exited), 1U);
}

TEST_P(Library, TwoJobsShareAPipeOfTheCallers) {
  Supervisor supervisor = start();
  Job writer = shell("echo through", "writer");
  Job reader = shell("cat", "reader");
  {
    const Pipe pipe = std::move(*make_pipe());
    writer.descriptor_map[1] = pipe.write.get();
    reader.descriptor_map[0] = pipe.read.get();
    ASSERT_TRUE(supervisor.submit(reader) && supervisor.submit(writer));
  }
  writer.id = "late";
  EXPECT_EQ(supervisor.submit(writer).error().code, EBADF);
  const auto records = drain(supervisor);
  EXPECT_EQ(std::ranges::find(records, "reader", &Record::id)->out.kept, "through\n");
}

TEST_P(Library, AClientThatGoesTakesItsJobsAndNoOthers) {
  Supervisor supervisor = start();
  Client staying = supervisor.add_client({.environment = {{"TZ=own"}}});
  ASSERT_TRUE(staying.submit(shell("echo $TZ", "same")));
  ASSERT_TRUE(supervisor.add_client().submit(shell("sleep 1000", "same")));
  while (!staying.has_event()) supervisor.poll(std::nullopt);
  EXPECT_EQ(std::get<Record>(*staying.next()).out.kept, "own\n");
  EXPECT_EQ(supervisor.stats().finished.at(Outcome::cancelled), 1U);
  EXPECT_EQ(supervisor.live() + staying.live(), 0U);
}

TEST_P(Library, LeavesNoThreadHandlerDescriptorOrChild) {
  const auto descriptors = count_of("/proc/self/fd");
  const auto threads = count_of("/proc/self/task");
  {
    Supervisor supervisor = start();
    ASSERT_TRUE(supervisor.submit(shell("echo hi; exit 42")));
    const Record record = drain(supervisor).at(0);
    EXPECT_EQ(record.exit_code, 42);
    EXPECT_EQ(record.out.kept, "hi\n");
    EXPECT_EQ(count_of("/proc/self/task"), threads);
    for (const int signal : {SIGCHLD, SIGPIPE, SIGTERM}) {
      struct sigaction action {};
      sigaction(signal, nullptr, &action);
      EXPECT_EQ(action.sa_handler, SIG_DFL);
    }
    ASSERT_TRUE(supervisor.submit(shell("sleep 1000")));
    supervisor.poll();
  }
  EXPECT_EQ(count_of("/proc/self/fd"), descriptors);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_P(Library, StatusesSurviveAHostThatReapsEveryChild) {
  Supervisor supervisor = start();
  std::jthread reaper([] {
    while (wait(nullptr) > 0 || errno == EINTR) {
    }
  });
  for (int code = 0; code < 100; ++code) {
    ASSERT_TRUE(supervisor.submit(shell("exit " + std::to_string(code), std::to_string(code))));
  }
  const auto records = drain(supervisor);
  { const Supervisor ended = std::move(supervisor); }
  ASSERT_EQ(records.size(), 100U);
  for (const Record& record : records) EXPECT_EQ(record.exit_code, std::stoi(record.id));
}

TEST_P(Library, AJobOutlivesTheThreadThatStartedIt) {
  std::optional<Supervisor> supervisor;
  std::jthread([&] {
    supervisor = start();
    Job job = shell("sleep 0.1; echo done");
    job.report_start = true;
    ASSERT_TRUE(supervisor->submit(job));
    while (!std::holds_alternative<Started>(*supervisor->wait())) {
    }
  }).join();
  EXPECT_EQ(drain(*supervisor).at(0).out.kept, "done\n");
}

TEST_P(Library, ALargeHostLendsNoMemoryFigure) {
  const std::vector<char> ballast(500U << 20U, 1);
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(shell("true")));
  EXPECT_LT(drain(supervisor).at(0).max_rss_bytes, 50U << 20U);
  EXPECT_EQ(ballast.back(), 1);
}

TEST_P(Library, AFullQueueIsBusyAndACancelStillWorks) {
  options_.concurrency = 1;
  options_.queue_limit = 1;
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(shell("sleep 1000", "a")));
  EXPECT_EQ(supervisor.submit(shell("true", "a")).error().code, EEXIST);
  ASSERT_TRUE(supervisor.submit(shell("true", "b")));
  EXPECT_EQ(supervisor.submit(shell("true", "c")).error().code, EAGAIN);
  supervisor.poll();
  EXPECT_FALSE(supervisor.cancel("c"));
  EXPECT_TRUE(supervisor.cancel("b") && supervisor.cancel("a"));
  const auto records = drain(supervisor);
  ASSERT_EQ(records.size(), 2U);
  for (const Record& record : records) EXPECT_EQ(record.outcome, Outcome::cancelled);
  EXPECT_TRUE(supervisor.submit(shell("true", "a")));
}

TEST_P(Library, DeadlinesHoldWhileTheHostHasUsedUpItsDescriptors) {
  Supervisor supervisor = start();
  for (int warm = 0; warm < 4; ++warm) ASSERT_TRUE(supervisor.submit(shell("true")));
  drain(supervisor);
  Job late = shell("sleep 1000");
  late.timeout = 50ms;
  ASSERT_TRUE(supervisor.submit(late));
  supervisor.poll();
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{3, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  EXPECT_TRUE(supervisor.submit(shell("exit 5")));
  std::optional<Event> event = supervisor.wait();
  while (!std::holds_alternative<Record>(*event)) event = supervisor.wait();
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_EQ(std::get<Record>(*event).outcome, Outcome::timed_out);
  EXPECT_EQ(drain(supervisor).at(0).exit_code, 5);
}

TEST_P(Library, TheLongestDurationMeansNoLimit) {
  Job job = shell("sleep 0.05; exit 3");
  job.timeout = job.grace = Duration::max();
  Supervisor supervisor = start();
  ASSERT_TRUE(supervisor.submit(job));
  while (!supervisor.has_event()) supervisor.poll(Duration::max());
  EXPECT_EQ(drain(supervisor).at(0).exit_code, 3);

  auto threaded = ThreadedSupervisor::create(options_);
  ASSERT_TRUE(threaded->submit(job));
  EXPECT_EQ(std::get<Record>(threaded->next(Duration::max()).value()).exit_code, 3);
}

TEST_P(Library, TheLandlockJailShieldsTheThreadThatStartsLaunchers) {
  if (!host_has_landlock(1)) GTEST_SKIP() << "this kernel has no Landlock";
  options_.jail = Jail::landlock;
  std::jthread([&] {
    Supervisor supervisor = start();
    const int before = getpriority(PRIO_PROCESS, 0);
    ASSERT_TRUE(supervisor.submit(shell("renice -n 19 " + std::to_string(gettid()))));
    std::optional<int> status;
    while (const auto event = supervisor.wait()) {
      if (const auto* record = std::get_if<Record>(&*event)) status = record->exit_code;
    }
    EXPECT_EQ(status, 1);
    EXPECT_EQ(getpriority(PRIO_PROCESS, 0), before);
  }).join();
}

TEST_P(Library, ItsDescriptorDrivesAHostsEpollLoop) {
  Supervisor supervisor = start();
  const Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{EPOLLIN, {}};
  ASSERT_EQ(epoll_ctl(epoll.get(), EPOLL_CTL_ADD, supervisor.descriptor(), &event), 0);
  Job flood = shell("head -c 30000000 /dev/zero; sleep 1000");
  flood.stream_output = true;
  flood.timeout = 20s;
  Job late = shell("sleep 1000");
  late.timeout = 20ms;
  ASSERT_TRUE(supervisor.submit(flood) && supervisor.submit(late));
  std::size_t streamed = 0;
  std::set<Outcome> outcomes;
  while (supervisor.live() > 0) {
    ASSERT_NE(epoll_wait(epoll.get(), &event, 1, 60'000), 0) << "the descriptor never woke us";
    supervisor.poll();
    while (const auto next = supervisor.next()) {
      if (const auto* chunk = std::get_if<Chunk>(&*next)) streamed += chunk->bytes.size();
      if (const auto* record = std::get_if<Record>(&*next)) outcomes.insert(record->outcome);
      if (streamed == 30'000'000) supervisor.cancel("1");
    }
  }
  EXPECT_EQ(outcomes, (std::set{Outcome::timed_out, Outcome::cancelled}));
}

TEST_P(Library, ThreadsWriteProgramsAndSubmitThem) {
  constexpr int kThreads = 8;
  constexpr int kEach = 20;
  const fs::path directory =
      fs::temp_directory_path() / ("ringfence-test-" + std::to_string(getpid()));
  fs::create_directory(directory);
  options_.launchers = 4;
  auto supervisor = ThreadedSupervisor::create(options_);
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> pullers(2);
    for (auto& puller : pullers) {
      puller = std::jthread([&] {
        while (const auto event = supervisor->next()) {
          const auto* record = std::get_if<Record>(&*event);
          if (record != nullptr && record->exit_code == std::stoi(record->id)) ++right;
        }
      });
    }
    std::vector<std::jthread> writers(kThreads);
    std::atomic<int> next_code = 0;
    for (auto& writer : writers) {
      writer = std::jthread([&] {
        for (int count = 0; count < kEach; ++count) {
          Job job;
          job.id = std::to_string(next_code++);
          job.argv = {directory / job.id};
          std::ofstream(job.argv[0]) << "#!/bin/sh\nexit " << job.id << '\n';
          fs::permissions(job.argv[0], fs::perms::owner_all);
          EXPECT_TRUE(supervisor->submit(job));
          supervisor->cancel("no such job");
        }
      });
    }
    writers.clear();
    supervisor->shut_down();
  }
  fs::remove_all(directory);
  EXPECT_EQ(right, kThreads * kEach);
  EXPECT_EQ(supervisor->submit(shell("true")).error().code, ESHUTDOWN);
}

INSTANTIATE_TEST_SUITE_P(, Library, testing::Values(Backend::io_uring, Backend::epoll),
                         [](const auto& each) { return std::string(to_string(each.param)); });

}  // namespace
}  // namespace ringfence
