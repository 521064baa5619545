#include "tools/cli/sandbox_flags.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Raises our soft limit on open files to the hard limit. Returns the old one, which jobs get.
std::uint64_t raise_descriptor_limit() {
  static const std::uint64_t original = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlim_t soft = std::exchange(limit.rlim_cur, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
    return soft;
  }();
  return original;
}

Result<std::string> read_url(const std::string& path) {
  const std::string text = RF_TRY(read_file(AT_FDCWD, path));
  const std::string_view url =
      trim(std::string_view(text).substr(text.starts_with(kByteOrderMark) ? 3 : 0));
  if (url.empty()) return bad_input(quote(path) + " is empty; it must hold the proxy's URL");
  return std::string(url);
}

Status add_resource(Options& options, std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return bad_input(quote(text) + " has no items; list them, as in gpu=0,1");
  auto& items = options.resources[std::string(text.substr(0, equals))];
  for (const std::string_view item : split(text.substr(equals + 1), ','))
    items.emplace_back(trim(item));
  return Ok{};
}

}  // namespace

FlagGroup SandboxSettings::job_flags() {
  FlagGroup group{"What a job may do", {}};
  for (const JobOption& option : job_options()) {
    std::string name(option.key);
    std::ranges::replace(name, '_', '-');
    const auto setter = [this, key = option.key](const char* fixed) {
      return [this, key, fixed](const Words& values) {
        return set_job_option(defaults, key, values.empty() ? fixed : values[0]);
      };
    };
    group.flags.push_back({name, option.key == "tty" ? 't' : '\0', std::string(option.value_name),
                           std::string(option.help), setter("true")});
    if (!option.value_name.empty()) continue;
    group.flags.push_back(
        {"no-" + name, 0, "",
         option.key == "read_cwd" || option.help.ends_with("(the default)") ? "do not" : "",
         setter("false")});
  }
  return group;
}

FlagGroup SandboxSettings::supervisor_flags() {
  return {
      "The sandbox",
      {parsed_flag("jail", 0, "KIND", "auto (default), namespace, landlock or none", options.jail,
                   one_of<Jail>({"auto", "namespace", "landlock", "none"})),
       switch_flag("strict", 0, "fail a job rather than refuse a grant or drop a default",
                   options.strict),
       parsed_flag("backend", 0, "KIND", "auto (default), io_uring or epoll", options.backend,
                   one_of<Backend>({"auto", "io_uring", "epoll"})),
       {"resource", 0, "NAME=A,B,C",
        "items for the jobs that ask with --needs; devices are granted",
        [this](const Words& values) { return add_resource(options, values[0]); }},
       text_flag("audit", 0, "FILE", "append a line for each decision on --allow", options.audit),
       text_flag("upstream-proxy", 0, "URL", "send what --allow lets pass through this HTTP proxy",
                 options.upstream_proxy),
       parsed_flag("upstream-proxy-file", 0, "FILE",
                   "read that URL from here, to keep its password private", options.upstream_proxy,
                   read_url),
       text_flag("cgroup", 0, "DIR", "make cgroups beneath this one, not beneath our own",
                 options.cgroup),
       text_flag("shim", 0, "PATH", "the ringfence-shim to use", options.shim),
       parsed_flag("launchers", 0, "N", "the most launchers to use (default: one for 8 CPUs)",
                   options.launchers, parse_positive)}};
}

Flag SandboxSettings::jobs_flag(std::string help) {
  return parsed_flag("jobs", 'j', "N", std::move(help), options.concurrency, parse_positive);
}

Flag SandboxSettings::hints_flag() {
  options.hints = true;
  return {"no-hints", 0, "", "give no hints on what the sandbox hid or dropped",
          [this](const Words& /*values*/) -> Status {
            options.hints = false;
            return Ok{};
          }};
}

Status SandboxSettings::check(const std::string& mark) const {
  Job sample = defaults;
  sample.argv = {"true"};
  // Skip values that contain a placeholder. They are checked for each job, once filled in.
  const auto is_pattern = [&](const std::string& text) {
    return text.find(mark) != std::string::npos;
  };
  std::erase_if(sample.mount, [&](const Mount& mount) { return is_pattern(mount.to); });
  std::erase_if(sample.layer, [&](const Layer& layer) { return is_pattern(layer.to); });
  for (auto* texts : {&sample.needs, &sample.allow, &sample.deny, &sample.allow_private})
    std::erase_if(*texts, is_pattern);
  for (std::string* text : {&sample.user, &sample.hostname}) {
    if (is_pattern(*text)) text->clear();
  }
  return check_job(sample);
}

std::optional<Error> problem_of_input(const Job& job) {
  if (!job.interactive) return std::nullopt;
  return bad_input(
      "nothing here could feed an 'interactive' job; use stdin or stdin_file, or ringfence serve");
}

Result<Supervisor> SandboxSettings::start() const {
  Options complete = options;
  complete.self_exec = true;
  if (complete.upstream_proxy.empty())
    complete.upstream_proxy = environment_variable("RINGFENCE_UPSTREAM_PROXY").value_or("");
  complete.job_open_files = raise_descriptor_limit();
  return Supervisor::create(complete);
}

}  // namespace ringfence
