// What `allow` costs, in a network namespace that has only a loopback.
#include <fmt/format.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include <array>
#include <future>
#include <thread>

#include "bench/rates.hpp"

namespace ringfence::rig {
namespace {

constexpr std::size_t kDownloadBytes = 2ULL << 30U;
constexpr std::size_t kQuietJobs = 3000;

/// Runs `work` on a thread in new network and mount namespaces, which its children inherit.
void in_own_network(benchmark::State& state, const std::function<void()>& work) {
  std::async(std::launch::async, [&] {
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) != 0) return state.SkipWithError("it takes root");
    write_lines("hosts", 1, [](std::size_t) { return "127.0.0.1 localhost mirror.test"; });
    time_line("ip link set lo up && mount --make-rprivate / && mount --bind hosts /etc/hosts");
    work();
  }).get();
}

/// Answers each request on port 80 with zeros, from memory.
class ZeroServer {
 public:
  ZeroServer() : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}};
    must(checked(bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                 Stage::bench, "bind"));
    listen(listener_.get(), 1);
    thread_ = std::jthread([this] { serve(); });
  }
  ZeroServer(const ZeroServer&) = delete;
  ZeroServer& operator=(const ZeroServer&) = delete;
  ~ZeroServer() { shutdown(listener_.get(), SHUT_RDWR); }

 private:
  void serve() const {
    const std::string block(1U << 20U, '\0');
    while (const Fd link{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      std::array<char, 4096> request{};
      if (read(link.get(), request.data(), request.size()) <= 0) continue;
      must(write_all(link.get(),
                     fmt::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", kDownloadBytes)));
      for (std::size_t sent = 0; sent < kDownloadBytes; sent += block.size())
        must(write_all(link.get(), block));
    }
  }

  Fd listener_;
  std::jthread thread_;
};

void download(benchmark::State& state) {
  const Workspace workspace;
  in_own_network(state, [&] {
    const ZeroServer server;
    const std::string fetch = "curl -fsS --noproxy '*' -o /dev/null http://mirror.test/";
    const auto through = [&](const char* rule) {
      return rate_of(
          fmt::format("env -u SSL_CERT_FILE {} run --allow-private 127.0.0.1 --allow {} -- {}",
                      kRingfence, rule, fetch),
          1);
    };
    Contest contest;
    contest.add("direct", rate_of(fetch, 1));
    contest.add("domain", through("mirror.test"));
    contest.add("path", through("'domain=mirror.test path=/*'"));
    contest.run(state);
    state.counters["direct_GB/s"] = contest.median_of("direct") * kDownloadBytes / 1e9;
    for (const std::string name : {"domain", "path"})
      state.counters[name + "/direct"] = contest.ratio(name, "direct");
  });
}
BENCHMARK(download)->Iterations(7)->Unit(benchmark::kSecond);

void rules_unused(benchmark::State& state) {
  const Workspace workspace;
  in_own_network(state, [&] {
    write_true_jobs("jobs", kQuietJobs);
    Contest contest;
    contest.add("default", rate_of(batch("jobs"), kQuietJobs));
    contest.add("domain", rate_of(batch("--allow mirror.test jobs"), kQuietJobs));
    contest.add("path", rate_of(batch("--allow 'domain=mirror.test path=/*' jobs"), kQuietJobs));
    contest.run(state);
    for (const std::string name : {"domain", "path"})
      state.counters[name + "/default"] = contest.ratio(name, "default");
  });
}
BENCHMARK(rules_unused)->Iterations(7)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
