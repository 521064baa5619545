#include "bench/rates.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <future>
#include <thread>

#include "core/os/os.hpp"

namespace ringfence::rig {
namespace {

/// The environment that a sandboxed job gets, so that the unsandboxed program does the same work.
Words job_environment() {
  Words entries{"HOME=/", "TMPDIR=/tmp"};
  for (const char* name : {"PATH", "LANG", "TERM"}) {
    if (const auto value = environment_variable(name)) entries.push_back(name + ('=' + *value));
  }
  return entries;
}

[[gnu::noinline]] pid_t vfork_program(int out, int err, char* const* argv, char* const* env) {
  const pid_t pid = vfork();  // NOLINT(*vfork): vfork is what is measured
  if (pid == 0) {
    dup2(out, STDOUT_FILENO);  // NOLINT(*Vfork)
    dup2(err, STDERR_FILENO);
    execve(argv[0], argv, env);
    _exit(127);
  }
  return pid;
}

void bare_loop(const Commands& commands) {
  const Words variables = job_environment();
  const auto env = c_strings(variables);
  std::map<pid_t, std::array<Fd, 2>> running;
  for (auto next = commands.begin(); next != commands.end() || !running.empty();) {
    if (next != commands.end() && running.size() < kAtOnce) {
      Pipe out = must(make_pipe());
      Pipe err = must(make_pipe());
      const pid_t pid =
          vfork_program(out.write.get(), err.write.get(), c_strings(*next++).data(), env.data());
      running[pid] = {std::move(out.read), std::move(err.read)};
      continue;
    }
    int status = 0;
    const auto ended = running.extract(waitpid(-1, &status, __WNOTHREAD));
    if (!ended || status != 0) throw std::runtime_error("the bare loop failed");
    for (const Fd& pipe : ended.mapped()) must(read_all(pipe.get()));
  }
}

}  // namespace

std::function<double()> bare_rate(const Commands& commands, std::size_t loops) {
  std::vector<Commands> shares(loops);
  for (std::size_t index = 0; index < commands.size(); ++index)
    shares[index % loops].push_back(commands[index]);
  return [shares = std::move(shares), count = static_cast<double>(commands.size())] {
    return count / seconds_for([&] {
             std::vector<std::future<void>> others;
             for (const Commands& share : std::span(shares).subspan(1))
               others.push_back(std::async(std::launch::async, bare_loop, std::cref(share)));
             bare_loop(shares[0]);
             for (auto& other : others) other.get();
           });
  };
}

std::function<double()> rate_of(std::string line, std::size_t jobs) {
  return [line = std::move(line), jobs] {
    const double rate = static_cast<double>(jobs) / time_line(line);
    // The kernel frees namespaces and cgroups later; the next measurement must not pay for that.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return rate;
  };
}

bool skipped_for_limits(benchmark::State& state) {
  const std::string line =
      fmt::format("{} run --strict --no-read-cwd {} -- true", kRingfence, kLimits);
  if (std::system(line.c_str()) == 0) return false;  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
  state.SkipWithError("this host has no cgroups for the limits");
  return true;
}

std::function<double()> from_clean(std::function<double()> rate) {
  return [rate = std::move(rate)] {
    std::filesystem::remove_all("out");
    std::filesystem::create_directory("out");
    sync();
    return rate();
  };
}

std::string batch(std::string_view arguments) {
  return fmt::format("{} batch -j{} {}", kRingfence, kAtOnce, arguments);
}

}  // namespace ringfence::rig
