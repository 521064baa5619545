// A build action with many inputs: in layers, and as other sandboxes would give them.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <numeric>
#include <random>

#include "bench/rates.hpp"
#include "core/support/path.hpp"
#include "tools/io/subprocess.hpp"

namespace ringfence::rig {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLayers = 32;
constexpr std::size_t kChosen = 8;
constexpr std::size_t kOwnFiles = 5;
constexpr std::size_t kLayeredActions = 800;
constexpr std::size_t kFilesInDirectory = 50;

/// The path of a file within its layer, and within /src.
std::string input_name(std::size_t layer, std::size_t file) {
  return fmt::format("lib{}/d{}/{}.h", layer, file / kFilesInDirectory, file);
}

/// Each directory's files are links to one, since 800,000 inodes would take minutes to make.
void make_layers(std::size_t files) {
  for (std::size_t layer = 0; layer < kLayers; ++layer) {
    fs::path first;
    for (std::size_t file = 0; file < files; ++file) {
      const fs::path path = fmt::format("layers/{}/{}", layer, input_name(layer, file));
      if (file % kFilesInDirectory != 0) {
        fs::create_hard_link(first, path);
        continue;
      }
      fs::create_directories(path.parent_path());
      std::ofstream(first = path) << "int a;\n";
    }
  }
}

struct LayeredAction {
  LayeredAction(std::size_t number, std::mt19937& random) : job(number) {
    std::vector<std::size_t> all(kLayers);
    std::iota(all.begin(), all.end(), 0);
    std::ranges::shuffle(all, random);
    layers.assign(all.begin(), all.begin() + kChosen);
    fs::create_directories(fmt::format("own/{}", job));
    for (std::size_t file = 0; file < kOwnFiles; ++file)
      std::ofstream(own_file(file)) << "int b;\n";
  }

  std::string own_file(std::size_t file) const { return fmt::format("own/{}/{}.c", job, file); }
  std::string input() const { return input_name(layers[0], 1); }
  std::string own_output() const { return fmt::format("out/{}/{}.o", job, job); }

  /// Its own files are mounted, or else given as `files`.
  std::string json(const std::string& output, bool mounts_own_files) const {
    Words stack;
    for (const std::size_t layer : layers)
      stack.push_back(fmt::format(R"("layers/{}:/src")", layer));
    Words mounts{fmt::format(R"("{}:/src/out")", parent_path(output))};
    Words files;
    for (std::size_t file = 0; file < kOwnFiles; ++file) {
      if (mounts_own_files) {
        mounts.push_back(fmt::format(R"("{}:/src/own/{}.c")", own_file(file), file));
      } else {
        files.push_back(fmt::format(R"("/src/own/{}.c":"int b;\n")", file));
      }
    }
    return fmt::format(R"({{"argv":["/bin/cp","/src/{}","/src/out/{}.o"],"layer":[{}],)"
                       R"("mount":[{}],"files":{{{}}},"produce":"{}","read_cwd":false}})",
                       input(), job, fmt::join(stack, ","), fmt::join(mounts, ","),
                       fmt::join(files, ","), output);
  }

  /// bubblewrap 0.11 and later can merge directories with an overlay too.
  std::string bubblewrap_arguments() const {
    std::string line;
    for (const std::size_t layer : layers) line += fmt::format("--overlay-src layers/{} ", layer);
    line += "--tmp-overlay /tmp/src ";
    for (std::size_t file = 0; file < kOwnFiles; ++file)
      line += fmt::format("--ro-bind {} /tmp/src/own/{}.c ", own_file(file), file);
    return line + fmt::format("--bind out/{0} /tmp/src/out /bin/cp /tmp/src/{1} /tmp/src/out/{0}.o",
                              job, input());
  }

  /// As Bazel does: makes a tree with a symlink for each input, runs, and deletes the tree.
  void run_among_symlinks(const std::string& sandbox, std::size_t files) const {
    const fs::path tree = fs::absolute(fmt::format("tree/{}", job));
    const auto link = [&](const std::string& source, const std::string& name, bool is_first) {
      if (is_first) fs::create_directories((tree / name).parent_path());
      fs::create_symlink(tree.parent_path().parent_path() / source, tree / name);
    };
    for (const std::size_t layer : layers) {
      for (std::size_t file = 0; file < files; ++file) {
        const std::string name = input_name(layer, file);
        link(fmt::format("layers/{}/{}", layer, name), name, file % kFilesInDirectory == 0);
      }
    }
    for (std::size_t file = 0; file < kOwnFiles; ++file)
      link(own_file(file), fmt::format("own/{}.c", file), file == 0);
    time_line(fmt::format("{0} -W {1} -w {1} -- /bin/cp {2} a.o", sandbox, tree.string(), input()));
    fs::rename(tree / "a.o", own_output());
    fs::remove_all(tree);
  }

  std::size_t job;
  std::vector<std::size_t> layers;
};

/// Each round starts with an empty directory for each action's output.
std::function<double()> from_empty_directories(std::function<double()> rate) {
  return from_clean([rate = std::move(rate)] {
    for (std::size_t job = 0; job < kLayeredActions; ++job)
      fs::create_directory(fmt::format("out/{}", job));
    sync();
    return rate();
  });
}

double rate_among_symlinks(const std::string& sandbox, std::span<const LayeredAction> actions,
                           std::size_t files) {
  return static_cast<double>(actions.size()) / seconds_for([&] {
           std::vector<std::future<void>> running;
           for (const LayeredAction& action : actions) {
             running.push_back(std::async(std::launch::async,
                                          [&] { action.run_among_symlinks(sandbox, files); }));
           }
           for (auto& each : running) each.get();
         });
}

/// The argument is the number of inputs that each action has in its layers.
void layered_action(benchmark::State& state) {
  constexpr std::size_t kWithBubblewrap = 100;
  if (skipped_for_limits(state)) return;
  const Workspace workspace("/var/tmp");
  const std::size_t files = static_cast<std::size_t>(state.range(0)) / kChosen;
  make_layers(files);
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same layers each time
  std::vector<LayeredAction> actions;
  Commands commands;
  for (std::size_t job = 0; job < kLayeredActions; ++job) {
    const LayeredAction& action = actions.emplace_back(job, random);
    commands.push_back({"/bin/cp", fmt::format("layers/{}/{}", action.layers[0], action.input()),
                        action.own_output()});
  }
  const std::map<std::string, std::function<std::string(const LayeredAction&)>> ways{
      {"mounts", [](const auto& each) { return each.json(each.own_output(), true); }},
      {"files", [](const auto& each) { return each.json(each.own_output(), false); }},
      {"shared_directory",
       [](const auto& each) { return each.json(fmt::format("out/{}.o", each.job), true); }}};

  Contest contest;
  Words names;
  const auto add = [&](const std::string& name, std::function<double()> rate) {
    contest.add(name, from_empty_directories(std::move(rate)));
    names.push_back(name);
  };
  contest.add("bare", from_empty_directories(bare_rate(commands)));
  for (const auto& way : ways) {
    write_lines(way.first, kLayeredActions,
                [&](std::size_t job) { return way.second(actions[job]); });
    add(way.first, rate_of(batch(fmt::format("{} {}", kLimits, way.first)), kLayeredActions));
  }
  if (must(run_helper({"bwrap", "--help"})).out.find("--tmp-overlay") != std::string::npos) {
    write_lines("wrapped", kWithBubblewrap,
                [&](std::size_t job) { return actions[job].bubblewrap_arguments(); });
    add("overlay_in_bwrap",
        rate_of(fmt::format("xargs -P{} -L1 {} < wrapped", kAtOnce, kBubblewrap), kWithBubblewrap));
  }
  // A tree of 200,000 symlinks would take a minute for each round.
  if (access(kLinuxSandbox, X_OK) == 0 && state.range(0) <= 20'000) {
    add("symlinks", [&] {
      return rate_among_symlinks(kLinuxSandbox, std::span(actions).first(kAtOnce), files);
    });
  }
  contest.run(state);
  state.counters["bare_per_s"] = contest.median_of("bare");
  for (const std::string& name : names)
    state.counters[name + "/bare"] = contest.ratio(name, "bare");
}
BENCHMARK(layered_action)->Arg(20'000)->Arg(200'000)->Iterations(5)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace ringfence::rig
