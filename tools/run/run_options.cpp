#include "tools/run/run_options.hpp"

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/support/path.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/files_in_use.hpp"
#include "tools/io/make_flags.hpp"
#include "tools/io/own_streams.hpp"

namespace ringfence {
namespace {

std::optional<std::string_view> callers_variable(const ClientOptions& caller,
                                                 std::string_view name) {
  if (!caller.environment) return std::nullopt;
  for (const std::string_view entry : *caller.environment) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

/// The host paths that the job's command and keys may name, relative to the caller's directory.
std::set<std::string> paths_used_by(const Job& job, const ClientOptions& caller) {
  const VariableLookup value_of = [&](std::string_view name) -> std::optional<std::string_view> {
    if (name == "PWD") return ".";
    const auto own = job.env.find(std::string(name));
    return own != job.env.end() && own->second ? *own->second : callers_variable(caller, name);
  };
  std::set<std::string> paths(job.read.begin(), job.read.end());
  paths.insert({job.stdout_file, job.stderr_file});
  for (const Mount& mount : job.mount) paths.insert(mount.from);
  for (const std::string& word : possible_paths(job.argv, value_of)) {
    const std::string path = join_path(job.cwd.empty() ? "." : job.cwd, word);
    paths.insert(path);
    const auto follow = [&](const auto& place) {
      if (path.starts_with('/') && is_within(normal_path(path), normal_path(place.to)))
        paths.insert(moved_path(normal_path(path), normal_path(place.to), place.from));
    };
    std::ranges::for_each(job.mount, follow);
    std::ranges::for_each(job.layer, follow);
  }
  return paths;
}

/// Init cannot check this, since even a job that it refuses has a record to save.
Status check_result_is_no_input(const Job& job, const ClientOptions& caller,
                                const std::string& result_path) {
  if (result_path.empty() || result_path.starts_with("/dev/")) return Ok{};
  const std::string directory = directory_of(caller);
  const std::string result = join_path(directory, result_path);
  const auto is_result = [&](const std::string& path) {
    return is_same_regular_file(join_path(directory, path), result);
  };
  if (!identity_of(result) || std::ranges::none_of(paths_used_by(job, caller), is_result))
    return Ok{};
  return bad_input("--result would replace " + quote(result_path) +
                   ", which the job uses too; name another file");
}

Status take_streams(Job& job, const RunOptions::CallersDescriptor& callers) {
  job.interactive = false;  // The job reads the caller's stdin directly.
  int stream = 0;
  for (const std::string* file : {&job.stdin_file, &job.stdout_file, &job.stderr_file}) {
    if (callers(stream) < 0) return bad_input("the client's streams did not arrive");
    if (file->empty()) job.descriptor_map[stream] = callers(stream);
    ++stream;
  }
  return Ok{};
}

void share_jobserver(Job& job, const MakeFlags& flags,
                     const RunOptions::CallersDescriptor& callers) {
  for (const char* name : {"MAKEFLAGS", "MAKELEVEL"}) job.env.try_emplace(name);
  if (!flags.fifo.empty() && is_special_file(flags.fifo)) job.write.push_back(flags.fifo);
  if (flags.ends.empty() || !is_same_file(callers(flags.ends[0]), callers(flags.ends[1]))) return;
  for (const int end : flags.ends) job.descriptor_map[end] = callers(end);
}

}  // namespace

Usage RunOptions::usage(const std::string& name) {
  const auto set_to = [this](bool value) {
    return [this, value](const Words& /*values*/) -> Status {
      shares_jobserver = value;
      return Ok{};
    };
  };
  return {
      {name + " [options] -- CMD [ARG...]", name + " [options] -c LINE"},
      "Runs one command in a sandbox, on your stdin, stdout and stderr, and exits with its\n"
      "status: 124 if it timed out, 125 if it could not be started, 126 or 127 if it is not\n"
      "executable or not found, 128+n if signal n killed it, 137 if it exceeded a limit.\n"
      "With --success or --expect, it exits 0 if the job succeeded, and non-zero if it did not.\n"
      "ringfence-client is ringfence run --jobserver, except that it sends the job to the server\n"
      "whose socket RINGFENCE_SERVER names, if that is set. See ringfence serve --help.",
      sandbox.flags_after(
          {{"Running a shell line",
            {parsed_flag("shell-line", 'c', "LINE", "run this line with /bin/sh", line_,
                         [](const std::string& line) { return Result<std::string>(line); }),
             switch_flag("errexit", 'e', "stop the -c line at its first error, as sh -e does",
                         line_stops_at_errors_),
             {"jobserver", 0, "",
              "pass on MAKEFLAGS and make's jobserver (the default in ringfence-client)",
              set_to(true)},
             {"no-jobserver", 0, "", "turn --jobserver off", set_to(false)}}},
           {"Results",
            {text_flag("result", 0, "FILE",
                       "save the job's record, which says how it ended, as JSON in FILE",
                       result_path),
             sandbox.hints_flag()}},
           wrapper_flags()}),
      name + " -- ls -l\n" + name + " --mkdir out --timeout 1m -- cc -o out/hello hello.c\n" +
          name + " --memory 512M --net host --result record.json -- ./fetch.sh",
      true,
      false,
      "read write timeout memory allow tools explain result"};
}

FlagGroup RunOptions::wrapper_flags() {
  const auto fallback = [this](const char* key) {
    return [this, key](const Words& values) { return set_job_option(fallbacks_, key, values[0]); };
  };
  const auto mount = [this](const Words& values) -> Status {
    const auto access =
        RF_TRY(one_of<MountAccess>({"read", "write", "overlay", "scratch"})(values[2]));
    sandbox.defaults.mount.push_back({values[0], values[1], access});
    return Ok{};
  };
  return {"For wrapper scripts",
          {parsed_flag("max-timeout", 0, "TIME", "like --timeout, unless a shorter one is set",
                       max_timeout_, parse_duration),
           {"default-net", 0, "none|host", "like --net, unless --net or --allow is set",
            fallback("net")},
           {"default-tmp-size", 0, "SIZE", "like --tmp-size, unless --tmp-size is set",
            fallback("tmp_size")},
           {"mount-paths", 0, "FROM TO ACCESS", "like --mount, for paths that may hold colons",
            mount}}};
}

Result<Words> RunOptions::argv_for(const Words& command) const {
  if (line_ && !command.empty())
    return bad_input("-c is the whole command; put " + quote(command[0]) + " in its line");
  if (line_) return shell_command({"/bin/sh", line_stops_at_errors_ ? "-ec" : "-c"}, *line_);
  if (command.empty()) return bad_input("run needs a command, as in: ringfence run -- ls -l");
  if (line_stops_at_errors_)
    return bad_input("-e goes with -c LINE; to set a variable, use --env NAME=VALUE");
  return command;
}

Result<Job> RunOptions::job_for(const Words& command, const ClientOptions& caller,
                                const CallersDescriptor& callers) const {
  Job job = sandbox.defaults;
  job.argv = RF_TRY(argv_for(command));
  if (max_timeout_) job.timeout = std::min(*max_timeout_, job.timeout.value_or(*max_timeout_));
  if (!job.net && job.allow.empty()) job.net = fallbacks_.net;
  if (!job.tmp_size) job.tmp_size = fallbacks_.tmp_size;
  RF_CHECK(take_streams(job, callers));
  for (const int number : descriptors_named_in(job.argv)) {
    if (callers(number) >= 0) job.descriptor_map[number] = callers(number);
  }
  if (shares_jobserver)
    share_jobserver(job, MakeFlags(callers_variable(caller, "MAKEFLAGS").value_or("")), callers);
  RF_CHECK(check_job(job));
  RF_CHECK(check_result_is_no_input(job, caller, result_path));
  FilesInUse in_use;
  if (!job.outputs().empty() || !job.stdout_file.empty() || !job.stderr_file.empty())
    in_use.add_own_output(callers(STDOUT_FILENO), callers(STDERR_FILENO));
  RF_CHECK(in_use.check(job, directory_of(caller), result_path));
  return job;
}

}  // namespace ringfence
