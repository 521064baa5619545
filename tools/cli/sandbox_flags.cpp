#include "tools/cli/sandbox_flags.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <iterator>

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

Status set_from_flag(Job& job, const JobOption& option, std::string_view text) {
  Status status = set_job_option(job, option.key, text);
  const bool takes_number =
      option.value_name == "TIME" || option.value_name == "SIZE" || option.value_name == "N";
  if (status || !takes_number || text.find('{') == std::string_view::npos) return status;
  return bad_input(
      "this option takes no placeholder; give it one value, or use ringfence batch with JSON jobs, "
      "which can each have their own");
}

/// The heading in the help, if the key is the first of its topic in the table of keys.
std::string_view topic_starting_at(std::string_view key) {
  constexpr auto kTopics = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"stdin_file", "A job's streams"},
       {"success", "What counts as a job's success"},
       {"read", "What a job may use"},
       {"produce", "A job's outputs and file system"},
       {"net", "A job's network"},
       {"timeout", "A job's limits"},
       {"priority", "A job's scheduling and labels"}});
  for (const auto& [first, title] : kTopics) {
    if (first == key) return title;
  }
  return {};
}

}  // namespace

std::vector<FlagGroup> SandboxSettings::job_flags() {
  std::vector<FlagGroup> groups{{"How a job starts", {}}};
  for (const JobOption& option : job_options()) {
    if (const std::string_view title = topic_starting_at(option.key); !title.empty())
      groups.push_back({std::string(title), {}});
    std::vector<Flag>& flags = groups.back().flags;
    std::string name(option.key);
    std::ranges::replace(name, '_', '-');
    const auto setter = [this, &option](const char* fixed) {
      return [this, &option, fixed](const Words& values) {
        return set_from_flag(defaults, option, values.empty() ? fixed : values[0]);
      };
    };
    flags.push_back({name, option.key == "tty" ? 't' : '\0', std::string(option.value_name),
                     std::string(option.help), setter("true")});
    if (!option.value_name.empty()) continue;
    const bool is_on = option.key == "read_cwd" || option.help.ends_with("(the default)");
    flags.push_back({"no-" + name, 0, "", is_on ? "turn --" + name + " off" : "", setter("false")});
  }
  return groups;
}

std::vector<FlagGroup> SandboxSettings::flags_after(std::vector<FlagGroup> groups) {
  std::ranges::move(job_flags(), std::back_inserter(groups));
  groups.push_back(supervisor_flags());
  return groups;
}

FlagGroup SandboxSettings::supervisor_flags() {
  return {
      "The sandbox",
      {parsed_flag("jail", 0, "KIND",
                   "how jobs are confined: auto (default), namespace, landlock or none",
                   options.jail, one_of<Jail>({"auto", "namespace", "landlock", "none"})),
       switch_flag("strict", 0,
                   "do not start a job if a --read path is unusable or the host lacks a protection",
                   options.strict),
       parsed_flag("backend", 0, "KIND", "the event loop: auto (default), io_uring or epoll",
                   options.backend, one_of<Backend>({"auto", "io_uring", "epoll"})),
       {"resource", 0, "NAME=A,B,C",
        "items, such as GPUs, to share among the jobs with --needs; a job may open a device that "
        "it gets",
        [this](const Words& values) { return add_resource(options, values[0]); }},
       text_flag("audit", 0, "FILE",
                 "log to FILE each connection that --allow and --deny let through or refuse",
                 options.audit),
       text_flag("upstream-proxy", 0, "URL", "send the allowed connections through this HTTP proxy",
                 options.upstream_proxy),
       parsed_flag("upstream-proxy-file", 0, "FILE",
                   "read the proxy's URL from a file, to keep its password private",
                   options.upstream_proxy, read_url),
       text_flag("cgroup", 0, "DIR",
                 "create the jobs' cgroups beneath this one, and not beneath ringfence's own",
                 options.cgroup),
       text_flag("shim", 0, "PATH", "the path of ringfence-shim, the helper that builds sandboxes",
                 options.shim),
       parsed_flag("launchers", 0, "N",
                   "build at most N sandboxes at once (default: one for 8 CPUs)", options.launchers,
                   parse_positive)}};
}

Flag SandboxSettings::jobs_flag(std::string help) {
  return parsed_flag("jobs", 'j', "N", std::move(help), options.concurrency, parse_positive);
}

Flag SandboxSettings::hints_flag() {
  options.hints = true;
  return {"no-hints", 0, "", "print no hints about files that the sandbox hid or discarded",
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
