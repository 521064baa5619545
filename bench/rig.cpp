#include "bench/rig.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>

#include "core/os/spawn_settings.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/io/subprocess.hpp"
#include "tools/measure/statistics.hpp"
#include "tools/results/record_file.hpp"

namespace ringfence::rig {

namespace fs = std::filesystem;

Workspace::Workspace(const fs::path& in)
    : path_(in / ("ringfence-bench-" + std::to_string(getpid()))) {
  fs::create_directory(path_);
  fs::current_path(path_);
}

Workspace::~Workspace() {
  std::error_code ignored;
  fs::current_path("/", ignored);
  fs::remove_all(path_, ignored);
}

std::optional<OrdinaryUser> OrdinaryUser::if_root() {
  if (geteuid() != 0) return std::nullopt;
  for (const char* name : {"ringfence", "ringfence-shim"})
    fs::copy(fs::path(kPrograms) / name, name);
  const std::string id = std::to_string(kId);
  const std::string prefix = "setpriv --reuid " + id + " --regid " + id + " --clear-groups ";
  return OrdinaryUser{prefix + fs::absolute("ringfence").string()};
}

void write_lines(const std::string& path, std::size_t count,
                 const std::function<std::string(std::size_t)>& line) {
  std::ofstream file(path);
  for (std::size_t index = 0; index < count; ++index) file << line(index) << '\n';
}

void write_true_jobs(const std::string& path, std::size_t count) {
  write_lines(path, count, [](std::size_t) { return std::string(kTrueJob); });
}

std::vector<Record> read_records(const std::string& path) {
  std::vector<Record> records;
  RecordFile file = must(RecordFile::open(path));
  while (auto stored = must(file.next())) records.push_back(std::move(stored->record));
  return records;
}

double seconds_for(const std::function<void()>& work) {
  const Duration began = clock_now();
  work();
  return in_seconds(clock_now() - began);
}

double time_line(const std::string& line, int worst_status) {
  return seconds_for([&] {
    const Finished finished = must(run_helper({"/bin/sh", "-c", line}));
    if (finished.status > worst_status)
      throw std::runtime_error(line + ": " + finished.err.substr(0, 500));
  });
}

double milliseconds_for(const std::string& line, int exit_code) {
  std::vector<std::string> argv;
  for (const std::string_view word : split(line, ' ')) argv.emplace_back(word);
  const Fd nowhere = must(open_at(AT_FDCWD, "/dev/null", O_WRONLY));
  SpawnSettings settings;
  if (exit_code != 0) settings.place(nowhere.get(), STDERR_FILENO);
  // Let the kernel finish freeing what the previous command left behind.
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  return 1e3 * seconds_for([&] {
           int status = 0;
           waitpid(must(settings.spawn(argv[0], argv)), &status, 0);
           if (status != W_EXITCODE(exit_code, 0)) throw std::runtime_error(line + " failed");
         });
}

Background::Background(const std::string& line) {
  Pipe in = must(make_pipe());
  Pipe out = must(make_pipe());
  SpawnSettings settings;
  settings.place(in.read.get(), STDIN_FILENO);
  settings.place(out.write.get(), STDOUT_FILENO);
  pid_ = must(settings.spawn("/bin/sh", {"sh", "-c", "exec " + line}));
  in_ = std::move(in.write);
  out_ = std::move(out.read);
}

Background::~Background() {
  kill(pid_, SIGTERM);
  (void)read_all(out_.get());
  waitpid(pid_, nullptr, 0);
}

void Background::kill_now() const { kill(pid_, SIGKILL); }

void Background::send(std::string_view bytes) const { must(write_all(in_.get(), bytes)); }

void Background::await_lines(std::size_t count) const {
  std::string block(1U << 16U, '\0');
  while (count > 0) {
    const ssize_t size = read(out_.get(), block.data(), block.size());
    if (size <= 0) throw std::runtime_error("its output ended early");
    count -= std::min(
        count, static_cast<std::size_t>(std::count(block.begin(), block.begin() + size, '\n')));
  }
}

double Background::status(std::string_view name) const {
  const std::string text = must(read_file(AT_FDCWD, "/proc/" + std::to_string(pid_) + "/status"));
  return std::stod(text.substr(text.find(std::string(name) + ':') + name.size() + 1));
}

double Background::cpu_seconds() const {
  clockid_t clock{};
  clock_getcpuclockid(pid_, &clock);
  return in_seconds(clock_now(clock));
}

double Background::descriptors() const {
  return static_cast<double>(
      must(list_directory(AT_FDCWD, "/proc/" + std::to_string(pid_) + "/fd")).size());
}

void Contest::add(std::string name, std::function<double()> measure) {
  entries_.emplace_back(std::move(name), std::move(measure));
}

void Contest::run(benchmark::State& state) {
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same orders each time
  while (state.KeepRunning()) {
    std::ranges::shuffle(entries_, random);
    for (const auto& [name, measure] : entries_) figures_[name].push_back(measure());
  }
}

double Contest::median_of(const std::string& name) const { return median(figures_.at(name)); }

double Contest::ratio(const std::string& above, const std::string& below) const {
  std::vector<double> ratios = figures_.at(above);
  for (std::size_t round = 0; round < ratios.size(); ++round)
    ratios[round] /= figures_.at(below)[round];
  return median(ratios);
}

}  // namespace ringfence::rig
