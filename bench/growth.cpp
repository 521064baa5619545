// Work whose cost must grow no faster than the work itself.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "bench/rates.hpp"
#include "core/support/text.hpp"

namespace ringfence::rig {
namespace {

/// Reports how much longer ten times the size takes. `prepare` returns what measures one size.
void compare_sizes(benchmark::State& state, std::size_t small,
                   const std::function<std::function<double()>(std::size_t)>& prepare) {
  const Workspace workspace("/var/tmp");
  Contest contest;
  contest.add("small", prepare(small));
  contest.add("large", prepare(10 * small));
  contest.run(state);
  state.counters["small_s"] = contest.median_of("small");
  state.counters["tenfold/small"] = contest.ratio("large", "small");
}

/// 100 jobs that each produce a file in a directory that they may write, among that many others.
void outputs_among_files(benchmark::State& state) {
  compare_sizes(state, 200, [](std::size_t files) {
    time_line(fmt::format("mkdir {0}; cd {0}; seq {0} | xargs touch", files));
    const std::string jobs = batch("--write . --produce o{} -- touch o{} ::: $(seq 100)");
    return [=] { return time_line(fmt::format("cd {}; {}; rm o*", files, jobs)); };
  });
}
BENCHMARK(outputs_among_files)->Iterations(5)->Unit(benchmark::kSecond);

/// One job with an output in each of that many directories, which it may read.
void output_directories(benchmark::State& state) {
  compare_sizes(state, 300, [](std::size_t count) {
    Words outputs;
    for (std::size_t index = 0; index < count; ++index)
      outputs.push_back(fmt::format(R"("out/{}/o")", index));
    const std::string name = std::to_string(count);
    std::ofstream(name) << fmt::format(R"({{"argv":["touch",{0}],"produce":[{0}]}})",
                                       fmt::join(outputs, ","));
    return from_clean([=] { return time_line(batch(name)); });
  });
}
BENCHMARK(output_directories)->Iterations(3)->Unit(benchmark::kSecond);

void sheet_columns(benchmark::State& state) {
  compare_sizes(state, 5000, [](std::size_t count) {
    Words names;
    for (std::size_t index = 0; index < count; ++index) names.push_back(fmt::format("c{}", index));
    const std::string name = std::to_string(count);
    std::ofstream(name) << join(names, ",") << '\n' << join(Words(count, "x"), ",") << '\n';
    return [=] { return time_line(batch("--sheet " + name + " -- true {c1}")); };
  });
}
BENCHMARK(sheet_columns)->Iterations(5)->Unit(benchmark::kSecond);

/// 50 jobs that each run one program of 2 MB, which they get through `files` or through `read`.
void given_program(benchmark::State& state) {
  constexpr std::size_t kRuns = 50;
  const Workspace workspace;
  time_line("{ cat /bin/true; cat /dev/urandom; } | head -c 2000000 > program; chmod +x program");
  const std::string given = fmt::format(R"({{"argv":["./program"],"files":{{"program":)"
                                        R"({{"base64":"{}","executable":true}}}}}})",
                                        to_base64(must(read_file(AT_FDCWD, "program"))));
  write_lines("files", kRuns, [&](std::size_t) { return std::string(given); });
  write_lines("read", kRuns, [](std::size_t) { return R"({"argv":["./program"]})"; });
  Contest contest;
  for (const char* name : {"files", "read"})
    contest.add(name, [name] { return time_line(batch(name)); });
  contest.add("piped", [] { return time_line(batch("< files")); });
  contest.run(state);
  state.counters["read_s"] = contest.median_of("read");
  for (const std::string name : {"files", "piped"})
    state.counters[name + "/read"] = contest.ratio(name, "read");
}
BENCHMARK(given_program)->Iterations(9)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
