// `check_job`: the checks of a job that need no look at the host.
#include <algorithm>
#include <cctype>

#include "core/egress/policy.hpp"
#include "core/job/bounds.hpp"
#include "core/job/keys.hpp"
#include "core/job/launch.hpp"
#include "core/job/needs.hpp"
#include "core/job/sandbox_spec.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Status check_text(std::string_view key, std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return Ok{};
  return within(key, bad_input(quote(text) + " holds a NUL byte, which no program can receive"));
}

Status check_command(const Job& job) {
  if (job.shell && !job.argv.empty()) {
    return bad_input("'argv' and 'shell' exclude each other; keep one");
  }
  if (job.shell) return check_text("shell", *job.shell);
  if (job.argv.empty()) return bad_input("the job has no command; give 'argv' or 'shell'");
  if (job.argv[0].empty()) return bad_input("argv: the program's name is empty");
  for (const std::string& word : job.argv) RF_CHECK(check_text("argv", word));
  return Ok{};
}

// The checks for a value of each syntax, whether it came from JSON, an option or C++.
Status check_value(auto /*syntax*/, std::string_view /*key*/, const auto& /*value*/) {
  return Ok{};
}

Status check_value(syntax::Path /*syntax*/, std::string_view key, const std::string& path) {
  return check_text(key, path);
}

Status check_value(syntax::Paths /*syntax*/, std::string_view key,
                   const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (path.empty()) return within(key, bad_input("a path is empty"));
    RF_CHECK(check_text(key, path));
  }
  return Ok{};
}

Status check_value(syntax::Names /*syntax*/, std::string_view key,
                   const std::vector<std::string>& paths) {
  return check_value(syntax::Paths(), key, paths);
}

Status check_mount(const Mount& mount) {
  if (!mount.to.starts_with('/'))
    return bad_input(quote(mount.to) + " is relative; TO must start with /, as in src:/src");
  if (normal_path(mount.to) == "/") return bad_input("TO cannot be /; use root for that");
  const bool is_scratch = mount.access == MountAccess::scratch;
  if (is_scratch == mount.from.empty()) return Ok{};
  return bad_input(is_scratch ? "scratch is empty, and so has no FROM; write TO:scratch"
                              : quote(mount.to) + " has no FROM; name one, or write TO:scratch");
}

Status check_value(syntax::Mounts /*syntax*/, std::string_view key,
                   const std::vector<Mount>& mounts) {
  for (const Mount& mount : mounts) {
    RF_CHECK(check_text(key, mount.from));
    RF_CHECK(check_text(key, mount.to));
    if (const Status sound = check_mount(mount); !sound) return within(key, sound.error());
  }
  return Ok{};
}

Status check_value(syntax::Layers /*syntax*/, std::string_view key,
                   const std::vector<Layer>& layers) {
  for (const auto& [from, to] : layers) {
    RF_CHECK(check_text(key, from));
    RF_CHECK(check_text(key, to));
    if (from.empty() || !to.starts_with('/')) {
      return within(key, bad_input(quote((from + ':').append(to)) +
                                   " needs a DIR, and a TO that starts with /, as in deps:/src"));
    }
  }
  return Ok{};
}

Status check_value(syntax::Files /*syntax*/, std::string_view key,
                   const decltype(Job::files)& files) {
  for (const auto& [path, file] : files) {
    RF_CHECK(check_text(key, path));
    if (const auto name = last_name(path); name.empty() || name == "." || name == "..")
      return within(key, bad_input(quote(path) + " names no file; end it in a name"));
  }
  return Ok{};
}

Status check_value(syntax::Modules /*syntax*/, std::string_view key,
                   const std::vector<std::string>& names) {
  const auto is_name = [](std::string_view part) {
    return !part.empty() && std::ranges::all_of(part, [](unsigned char letter) {
      return letter >= 0x80 || letter == '_' || std::isalnum(letter) != 0;
    });
  };
  for (const std::string& name : names) {
    if (name.ends_with(".py") || !std::ranges::all_of(split_all(name, '.'), is_name)) {
      return within(key, bad_input(quote(name) + " is not a module's name; write it as you would "
                                                 "after import, as in numpy.random"));
    }
  }
  return Ok{};
}

Status check_value(syntax::Codes /*syntax*/, std::string_view key, const std::vector<int>& codes) {
  for (const int code : codes) {
    if (code >= 0 && code <= UINT8_MAX) continue;
    return within(key, bad_input(std::to_string(code) + " is not an exit code, from 0 to 255"));
  }
  return Ok{};
}

Status check_user_and_hostname(const Job& job) {
  constexpr std::size_t kLongestHostName = 64;
  if (!job.user.empty() && !UserIds::parse(job.user)) {
    return bad_input("user: " + quote(job.user) +
                     " is not UID or UID:GID; give numbers, as in 1000:1000");
  }
  if (job.hostname.size() > kLongestHostName)
    return bad_input("hostname: Linux takes at most 64 bytes; choose a shorter one");
  return check_text("hostname", job.hostname);
}

Status check_value(syntax::Variables /*syntax*/, std::string_view key,
                   const decltype(Job::env)& variables) {
  for (const auto& [name, value] : variables) {
    if (name.empty() || name.find('=') != std::string::npos) {
      return within(key, bad_input(quote(name) + " cannot name a variable"));
    }
    RF_CHECK(check_text(key, name));
    if (value) RF_CHECK(check_text(key, *value));
  }
  return Ok{};
}

Status check_value(syntax::Labels /*syntax*/, std::string_view key,
                   const decltype(Job::label)& labels) {
  return labels.contains("") ? within(key, bad_input("a name is empty")) : Status(Ok{});
}

Status check_descriptors(const Job& job) {
  std::size_t further = 0;
  for (const auto& [number, own] : job.descriptor_map) {
    const auto stream = static_cast<std::size_t>(number);
    if (stream < kStreamFiles.size() && !(job.*kStreamFiles.at(stream)).empty())
      return bad_input("its descriptor " + std::to_string(number) + " is given twice; keep one");
    if (number < 0 || (stream >= kStreamFiles.size() && ++further > kMostDescriptors))
      return bad_input(
          "a job can have up to 32 of your descriptors, from 3 up; use named pipes for more");
  }
  return Ok{};
}

Status check_cgroups(const Job& job) {
  constexpr std::size_t kMostCgroups = 16;
  if (job.join_cgroup.size() <= kMostCgroups) return Ok{};
  return bad_input("join_cgroup: over the limit of 16 cgroups; name one for each hierarchy");
}

Status check_input(const Job& job) {
  std::vector<std::string> sources;
  if (job.stdin_text) sources.emplace_back("'stdin'");
  if (!job.stdin_file.empty()) sources.emplace_back("'stdin_file'");
  if (job.interactive) sources.emplace_back("'interactive'");
  if (job.descriptor_map.contains(0)) sources.emplace_back("descriptor 0");
  if (sources.size() <= 1) return Ok{};
  return bad_input(join(sources, " and ") + " exclude each other; keep one");
}

Status check_network(const Job& job) {
  if (job.net == Network::host && (!job.allow.empty() || !job.deny.empty())) {
    return bad_input(quote(job.allow.empty() ? "deny" : "allow") +
                     " and net 'host' exclude each other, since rules cannot restrict a job that "
                     "has the host's network; keep one");
  }
  RF_CHECK(EgressPolicy::of(job));
  return Ok{};
}

template <class Syntax, class Value>
Status check_key(const JobKey<Syntax, Value>& key, const Value& value) {
  if constexpr (kHasSyntax<decltype(key), syntax::Time, syntax::Size, syntax::Count>) {
    const std::optional amount = value;
    const typename decltype(amount)::value_type zero{};
    if (key.traits.above_zero && amount && *amount <= zero) {
      return within(key.option.key, bad_input("must be above 0; leave it out for no limit"));
    }
    if (amount && *amount < zero) return within(key.option.key, bad_input("must not be negative"));
  }
  return check_value(Syntax(), key.option.key, value);
}

}  // namespace

Status check_job(const Job& job) {
  RF_CHECK(check_bounds(job));
  RF_CHECK(check_command(job));
  RF_CHECK(check_user_and_hostname(job));
  RF_CHECK(check_descriptors(job));
  RF_CHECK(check_input(job));
  if (job.expect && !job.expect_file.empty())
    return bad_input("'expect' and 'expect_file' exclude each other; keep one");
  RF_CHECK(check_cgroups(job));
  RF_CHECK(check_network(job));
  if (const auto amounts = amounts_needed(job); !amounts) return within("needs", amounts.error());
  return try_each_key([&](const auto& key) { return check_key(key, job.*key.member); });
}

}  // namespace ringfence
