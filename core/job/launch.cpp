#include "core/job/launch.hpp"

#include <algorithm>
#include "core/egress/policy.hpp"
#include "core/job/keys.hpp"
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

bool is_passed_by_default(std::string_view name) {
  return name == "PATH" || name == "LANG" || name == "TZ" || name == "TERM" ||
         name.starts_with("LC_");
}

/// Lists whole names and not prefixes, since other variables of these tools hold access tokens.
bool is_passed_for_tools(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"VIRTUAL_ENV", "PYENV_ROOT", "PYENV_VERSION", "CONDA_PREFIX", "CONDA_DEFAULT_ENV",
       "CONDA_EXE", "CONDA_PYTHON_EXE", "NVM_DIR", "NVM_BIN", "NVM_INC", "RUSTUP_HOME",
       "RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL", "RBENV_ROOT", "RBENV_VERSION", "JAVA_HOME",
       "GOROOT"});
  return is_passed_by_default(name) || std::ranges::count(kNames, name) > 0;
}

/// Drops inherited certificate variables, whose files lack the proxy's CA. The job's own stay.
void drop_callers_trust(const Job& job, std::vector<std::string>& environment) {
  std::erase_if(environment, [&](const std::string& entry) {
    const std::string name = entry.substr(0, entry.find('='));
    const auto own = job.env.find(name);
    return std::ranges::count(kTrustVariables, name) > 0 && (own == job.env.end() || !own->second);
  });
}

}  // namespace

Route route_of(const Job& job, std::size_t stream) {
  if (!(job.*kStreamFiles.at(stream)).empty()) return Route::file;
  if (job.descriptor_map.contains(static_cast<int>(stream))) return Route::descriptor;
  if (stream > 0) return Route::capture;
  return job.stdin_text || job.interactive ? Route::descriptor : Route::null;
}

LaunchPlanner::LaunchPlanner(std::string directory, const std::vector<std::string>& environment)
    : directory_(std::move(directory)) {
  for (const std::string& entry : environment) {
    const std::size_t equals = entry.find('=');
    if (equals == std::string::npos) continue;
    const std::string name = entry.substr(0, equals);
    if (name == "RINGFENCE_UPSTREAM_PROXY") continue;  // It may hold a password.
    all_variables_.emplace(name, entry);
    if (entry.starts_with("PWD=/") && entry.substr(equals + 1) != directory_)
      directory_alias_ = entry.substr(equals + 1);
    if (entry.starts_with("HOME=/")) home_ = entry.substr(equals + 1);
    if (is_passed_by_default(name)) default_variables_.emplace(name, entry);
    if (is_passed_for_tools(name)) tool_variables_.emplace(name, entry);
  }
}

std::vector<std::string> LaunchPlanner::environment_for(const Job& job) const {
  std::vector<std::string> entries;
  const auto& usual = job.tools ? tool_variables_ : default_variables_;
  for (const auto& [name, entry] : job.inherit_env ? all_variables_ : usual) {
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

std::string LaunchPlanner::absolute(std::string_view path) const {
  return join_path(directory_, path);
}

Launch LaunchPlanner::plan(const Job& job, const Allocation& allocation) const {
  Launch launch{{}, environment_for(job), {route_of(job, 0), route_of(job, 1), route_of(job, 2)}};
  for_each_key([&]<class Key>(const Key& key) {
    if (key.traits.supervisor_only) return;
    auto& value = launch.job.*key.member;
    value = job.*key.member;
    if constexpr (kHasSyntax<Key, syntax::Path>) {
      if (!value.empty()) value = absolute(value);
    } else if constexpr (kHasSyntax<Key, syntax::Paths>) {
      for (std::string& path : value) path = absolute(path);
    } else if constexpr (kHasSyntax<Key, syntax::Mounts, syntax::Layers>) {
      for (auto& mount : value) {
        if (!mount.from.empty()) mount.from = absolute(mount.from);
      }
    }
  });
  for (const auto& [path, file] : job.files)
    launch.files.push_back({path, file.content.size(), file.executable});
  launch.has_expect = job.expect.has_value();
  if (!job.expect_file.empty() && job.expect_file != "/dev/null")
    launch.job.hide.push_back(launch.job.expect_file);
  for (const std::string& path : job.protect) launch.protect.push_back(absolute(path));
  launch.has_cwd = !job.cwd.empty();
  if (job.cwd.empty()) launch.job.cwd = directory_;
  launch.directory_alias = directory_alias_;
  launch.home = home_;
  if (job.shell) launch.job.argv = shell_command({"/bin/sh", "-c"}, *job.shell);
  for (const auto& [number, own] : job.descriptor_map) {
    if (number > 2) launch.descriptors.push_back(number);
  }
  if (!job.allow.empty()) {
    launch.audit_id = job.id;
    launch.audit_key = job.key;
    const bool opens_tls = EgressPolicy::of(job)->may_open_tls();
    launch.gets_trust = opens_tls || all_variables_.contains("SSL_CERT_FILE");
    if (opens_tls) drop_callers_trust(job, launch.environment);
  }
  launch.cpus = allocation.cpus;
  for (const auto& [name, items] : allocation.items) {
    const std::string start = variable_for_resource(name) + '=';
    std::erase_if(launch.environment,
                  [&](const std::string& entry) { return entry.starts_with(start); });
    launch.environment.push_back(start + join(items, ","));
  }
  // The supervisor needs to hear of the start, to arm the deadline and close its descriptor copies.
  launch.job.report_start = job.report_start || job.timeout || !job.descriptor_map.empty();
  return launch;
}

}  // namespace ringfence
