#include "core/job/launch_plan.hpp"

#include "core/support/path.hpp"

namespace ringfence {
namespace {

bool is_passed_by_default(std::string_view name) {
  return name == "PATH" || name == "LANG" || name == "TZ" || name == "TERM" ||
         name.starts_with("LC_");
}

}  // namespace

CellKind cell_kind(const Job& job) {
  return {.host_network = job.net == Network::host,
          .memory = job.memory.has_value(),
          .pids = job.pids.has_value(),
          .cpu_time = job.cpu_time.has_value()};
}

LaunchPlanner::LaunchPlanner(std::string directory, const std::vector<std::string>& environment)
    : directory_(std::move(directory)) {
  for (const std::string& entry : environment) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string::npos) continue;
    const std::string name = entry.substr(0, equals);
    all_variables_.emplace(name, entry);
    if (is_passed_by_default(name)) default_variables_.emplace(name, entry);
  }
}

std::string LaunchPlanner::absolute(std::string_view path) const {
  return join_path(directory_, path);
}

std::vector<std::string> LaunchPlanner::absolute(const std::vector<std::string>& paths) const {
  std::vector<std::string> resolved;
  resolved.reserve(paths.size());
  for (const std::string& path : paths) resolved.push_back(absolute(path));
  return resolved;
}

std::vector<std::string> LaunchPlanner::environment_for(const Job& job) const {
  std::vector<std::string> entries;
  for (const auto& [name, entry] : job.inherit_env ? all_variables_ : default_variables_) {
    // Init supplies the private HOME and TMPDIR, unless the job names them.
    if (name != "HOME" && name != "TMPDIR" && !job.env.contains(name)) entries.push_back(entry);
  }
  for (const auto& [name, value] : job.env) {
    if (value) {
      entries.push_back(name + '=' + *value);
    } else if (const auto found = all_variables_.find(name); found != all_variables_.end()) {
      entries.push_back(found->second);
    }
  }
  return entries;
}

StreamRoute LaunchPlanner::output_route(const Job& job, const std::string& file) const {
  if (!file.empty()) return {.file = absolute(file)};
  return {.passed = true, .captured = !job.inherit_streams, .file = {}};
}

Launch LaunchPlanner::plan(const Job& job) const {
  Launch launch;
  launch.argv = job.shell ? std::vector<std::string>{"/bin/sh", "-c", *job.shell} : job.argv;
  // Otherwise the shell would take a line that starts with a dash for its own options.
  if (job.shell && (job.shell->starts_with('-') || job.shell->starts_with('+'))) {
    launch.argv.back().insert(0, 1, ' ');
  }
  launch.env = environment_for(job);
  launch.cwd = absolute(job.cwd);
  if (job.stdin_file.empty()) {
    launch.in.passed = job.stdin_text || job.inherit_streams;
  } else {
    launch.in.file = absolute(job.stdin_file);
  }
  launch.out = output_route(job, job.stdout_file);
  launch.err = output_route(job, job.stderr_file);
  launch.read = absolute(job.read);
  launch.write = absolute(job.write);
  launch.mkdir = absolute(job.mkdir);
  launch.hide = absolute(job.hide);
  launch.read_cwd = job.read_cwd;
  launch.network_denied = job.net == Network::none;
  launch.report_start = job.report_start || job.timeout;
  launch.cpu_time = job.cpu_time;
  launch.memory = job.memory;
  launch.pids = job.pids;
  launch.file_size = job.file_size;
  launch.open_files = job.open_files;
  launch.address_space = job.address_space;
  launch.tmp_size = job.tmp_size;
  launch.output_max = job.output_max;
  launch.cpu = job.cpu;

  return launch;
}

}  // namespace ringfence
