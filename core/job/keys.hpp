// core/job takes a job from its text to its outcome, without any system call. parse.cpp reads it,
// check.cpp checks it, launch.hpp turns it into a request for init, state.hpp follows it while it
// runs, and live_job.hpp makes its record.
//
// This file describes each member of `Job` once, in `kJobKeys`. A member's JSON key, option, help,
// checks, placeholders, part in the job's hash and encoding for the shim all follow from its row.
#pragma once

#include <string_view>
#include <tuple>
#include <type_traits>

#include "core/support/member_count.hpp"
#include "ringfence/job.hpp"

namespace ringfence {

/// How a value is written. parse.cpp reads each of these.
namespace syntax {
struct Id {};         ///< A string or an integer.
struct Argv {};       ///< The command's words.
struct Text {};       ///< A string, which may be empty.
struct Content {};    ///< A string or an integer, which may be empty and takes placeholders.
struct Path {};       ///< A path, relative to the caller's directory. Empty means unset.
struct Paths {};      ///< Paths like `Path`; each use adds to the list.
struct Names {};      ///< Paths in the job's view; each use adds to the list.
struct Word {};       ///< A string or an integer. Empty means unset.
struct Mounts {};     ///< FROM:TO[:ACCESS]; each use adds to the list.
struct Layers {};     ///< DIR:TO; each use adds to the list.
struct Files {};      ///< Files with their contents, in JSON only; each use adds to the map.
struct Variables {};  ///< NAME or NAME=VALUE; each use adds to the map.
struct Labels {};     ///< NAME=VALUE; each use adds to the map.
struct Counted {};    ///< NAME or NAME=COUNT; each use adds to the list.
struct Rules {};      ///< Network rules; each use adds to the list.
struct Modules {};    ///< Names of modules, with commas between them; each use adds to the list.
struct Codes {};      ///< Exit codes, with commas between them; each option adds to the list.
struct Integer {};
struct Switch {};
struct Net {};
struct Time {};
struct Size {};
struct Count {};
struct None {};  ///< No key: only the program that submits the job can set it.
}  // namespace syntax

struct KeyTraits {
  char letter = 0;                ///< If set, the value is hashed into `Job::key` with this tag.
  bool above_zero = false;        ///< 0 is refused.
  bool supervisor_only = false;   ///< The value is not sent to the shim.
  bool is_limit = false;          ///< The value is listed in the record's `limits`.
  bool may_be_unlimited = false;  ///< The value may be the word "unlimited", for `kUnlimited`.
  bool needs_namespaces = false;  ///< Only the `namespace` jail accepts the key.
};

template <class KeySyntax, class Value>
struct JobKey {
  using Syntax = KeySyntax;

  Value Job::*member;
  JobOption option;  ///< A key without help text has no option, and exists only in JSON.
  KeyTraits traits;
};

template <class Syntax, class Value>
constexpr JobKey<Syntax, Value> row(Value Job::*member, JobOption option = {},
                                    KeyTraits traits = {}) {
  return {member, option, traits};
}

// The rows are in the order in which --help lists them.
// clang-format off
inline constexpr std::tuple kJobKeys{
    row<syntax::Argv>(&Job::argv, {"argv"}, {.letter = 'a'}),
    row<syntax::Text>(&Job::shell, {"shell"}, {.letter = 's', .supervisor_only = true}),
    row<syntax::Text>(&Job::stdin_text, {"stdin"}, {.letter = 't', .supervisor_only = true}),
    row<syntax::Id>(&Job::id, {"id", "ID", "the job's name in its record (default: its position)"}, {.letter = 'i', .supervisor_only = true}),
    row<syntax::Path>(&Job::cwd, {"cwd", "DIR", "the job's working directory (default: yours)"}, {.letter = 'c'}),
    row<syntax::Variables>(&Job::env, {"env", "K[=V]", "set the variable K to V, or without =V pass your own value on"}, {.letter = 'e', .supervisor_only = true}),
    row<syntax::Switch>(&Job::inherit_env, {"inherit_env", "", "pass on all your variables except HOME and TMPDIR"}),
    row<syntax::Switch>(&Job::auto_env, {"auto_env", "", "set HOME, TMPDIR, USER and LOGNAME unless --env does (the default)"}),
    row<syntax::Modules>(&Job::preload, {"preload", "MODULE,...", "import these Python modules once, and start each job as a fork of that interpreter"}),
    row<syntax::Path>(&Job::stdin_file, {"stdin_file", "FILE", "read stdin from this file"}, {.letter = 'I'}),
    row<syntax::Path>(&Job::stdout_file, {"stdout_file", "FILE", "send all of stdout to this file"}, {.letter = 'O'}),
    row<syntax::Path>(&Job::stderr_file, {"stderr_file", "FILE", "send all of stderr to this file"}, {.letter = 'E'}),
    row<syntax::Switch>(&Job::interactive, {"interactive", "", "keep stdin open, so that a client of ringfence serve can write to it"}, {.supervisor_only = true}),
    row<syntax::Switch>(&Job::tty, {"tty", "", "give the job a controlling terminal of its own"}),
    row<syntax::Codes>(&Job::success, {"success", "CODE,...", "the exit codes that count as success (default: 0)"}),
    row<syntax::Content>(&Job::expect, {"expect", "TEXT", "fail the job unless its stdout is this text; trailing white space is ignored"}, {.supervisor_only = true}),
    row<syntax::Path>(&Job::expect_file, {"expect_file", "FILE", "like --expect, with the text in a file, which is hidden from the job"}),
    row<syntax::Paths>(&Job::read, {"read", "PATH", "let the job read and execute this file or directory"}),
    row<syntax::Paths>(&Job::write, {"write", "PATH", "let the job read and change this file or directory, which must exist"}),
    row<syntax::Paths>(&Job::mkdir, {"mkdir", "DIR", "create this directory and let the job change it"}),
    row<syntax::Paths>(&Job::hide, {"hide", "PATH", "keep this path from the job, even if another option allows it"}),
    row<syntax::Switch>(&Job::read_cwd, {"read_cwd", "", "let the job read its working directory (the default, except in serve)"}),
    row<syntax::Switch>(&Job::tools, {"tools", "", "let the job use the toolchains on its PATH: venv, pyenv, conda, nvm, rustup"}),
    row<syntax::Switch>(&Job::all_sockets, {"all_sockets", "", "let the job use every Unix socket and named pipe that it can see"}, {.needs_namespaces = true}),
    row<syntax::Switch>(&Job::explain, {"explain", "", "list what the sandbox denied the job, and the options that would allow it"}),
    row<syntax::Paths>(&Job::produce, {"produce", "PATH", "an output that the job must make; it replaces the old one only if the job succeeds"}, {.letter = 'p', .needs_namespaces = true}),
    row<syntax::Paths>(&Job::produce_optional, {"produce_optional", "PATH", "like --produce, but the job need not make it"}, {.letter = 'o', .needs_namespaces = true}),
    row<syntax::Paths>(&Job::produce_always, {"produce_always", "PATH", "like --produce, but it is kept even if the job fails, as a log should be"}, {.letter = 'w', .needs_namespaces = true}),
    row<syntax::Switch>(&Job::replace_dirs, {"replace_dirs", "", "let an output replace a directory that no job produced, and delete what it holds"}),
    row<syntax::Mounts>(&Job::mount, {"mount", "FROM:TO[:ACCESS]", "show the host's path FROM to the job at TO. ACCESS is read (default), write or overlay. TO:scratch gives an empty directory"}, {.needs_namespaces = true}),
    row<syntax::Layers>(&Job::layer, {"layer", "DIR:TO", "show the files of DIR at TO, read-only, on top of the earlier layers there"}, {.needs_namespaces = true}),
    row<syntax::Paths>(&Job::overlay, {"overlay", "DIR", "let the job change this directory, and discard the changes when it ends"}, {.needs_namespaces = true}),
    row<syntax::Path>(&Job::root, {"root", "DIR", "use this directory, such as an unpacked image, as the job's root file system"}, {.needs_namespaces = true}),
    row<syntax::Files>(&Job::files, {"files"}, {.letter = 'f', .supervisor_only = true}),
    row<syntax::Names>(&Job::collect, {"collect", "PATH", "copy this file into the job's record when the job ends"}),
    row<syntax::Switch>(&Job::rescue, {"rescue", "", "save the files that a job may have moved into its private home, its /tmp or an unpublished output (the default)"}),
    row<syntax::Word>(&Job::user, {"user", "UID[:GID]", "the user and group ids that the job sees as its own"}, {.needs_namespaces = true}),
    row<syntax::Word>(&Job::hostname, {"hostname", "NAME", "the host name that the job sees"}, {.needs_namespaces = true}),
    row<syntax::Switch>(&Job::aslr, {"aslr", "", "load programs at random addresses (the default)"}, {.needs_namespaces = true}),
    row<syntax::Net>(&Job::net, {"net", "none|host", "give the job only a loopback (default), or the host's whole network"}),
    row<syntax::Switch>(&Job::loopback, {"loopback", "", "with --net none, give the job a loopback (the default)"}),
    row<syntax::Rules>(&Job::allow, {"allow", "RULE", "let the job reach HOST[:PORT], or 'method=GET domain=HOST path=/a/*'"}, {.needs_namespaces = true}),
    row<syntax::Rules>(&Job::deny, {"deny", "RULE", "refuse the connections that match this rule, despite any --allow"}, {.needs_namespaces = true}),
    row<syntax::Rules>(&Job::allow_private, {"allow_private", "CIDR", "let allowed host names resolve to these private addresses"}),
    row<syntax::Time>(&Job::timeout, {"timeout", "TIME", "stop the job after this much wall time, as in 250ms, 1.5s or 1h30m"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Time>(&Job::grace, {"grace", "TIME", "how long processes get to finish after SIGTERM, or after the main process has ended (default: 1s)"}),
    row<syntax::Switch>(&Job::kill_leftovers, {"kill_leftovers", "", "when the main process ends, kill the others at once and without a notice"}),
    row<syntax::Paths>(&Job::join_cgroup, {"join_cgroup", "DIR", "run the job in this existing cgroup; with cgroup v1, repeat it for each hierarchy"}),
    row<syntax::Size>(&Job::memory, {"memory", "SIZE", "limit the memory of all the job's processes together, as in 256M or 2G"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Count>(&Job::pids, {"pids", "N", "limit the number of its processes and threads"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Time>(&Job::cpu_time, {"cpu_time", "TIME", "limit the CPU time of all its processes together"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Size>(&Job::file_size, {"file_size", "SIZE", "limit the size of each file that it writes"}, {.is_limit = true, .may_be_unlimited = true}),
    row<syntax::Count>(&Job::open_files, {"open_files", "N", "limit the open files of each process"}, {.is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::address_space, {"address_space", "SIZE", "limit the address space of each process"}, {.above_zero = true, .is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::stack, {"stack", "SIZE", "limit the stack of each process, or say unlimited"}, {.above_zero = true, .is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::tmp_size, {"tmp_size", "SIZE", "the size of the job's /tmp, home and each overlay (default: 1G)"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Size>(&Job::output_max, {"output_max", "SIZE", "stop the job if it writes more than this to stdout or stderr (default: 1G if captured)"}, {.is_limit = true}),
    row<syntax::Size>(&Job::output_keep, {"output_keep", "SIZE", "how much of stdout, stderr and each collected file the record keeps (default: 1M of a stream)"}),
    row<syntax::Switch>(&Job::measure, {"measure", "", "record the peak memory and exact CPU time of all its processes, even if it has no limit"}),
    row<syntax::Integer>(&Job::priority, {"priority", "N", "jobs with a higher number start first (default: 0)"}, {.supervisor_only = true}),
    row<syntax::Count>(&Job::cpus, {"cpus", "N", "pin the job to N CPUs, which no other job with --cpus gets meanwhile"}, {.above_zero = true, .supervisor_only = true, .is_limit = true}),
    row<syntax::Counted>(&Job::needs, {"needs", "NAME[=COUNT]", "wait for COUNT items of the --resource NAME; the job finds them in $RINGFENCE_<NAME>"}, {.supervisor_only = true}),
    row<syntax::Labels>(&Job::label, {"label", "K=V", "add a label to the job's record, for reports to group by"}, {.letter = 'l', .supervisor_only = true}),
    row<syntax::None>(&Job::descriptor_map, {}, {.supervisor_only = true}),
    row<syntax::None>(&Job::protect, {}, {.supervisor_only = true}),
    row<syntax::None>(&Job::cpu),
    row<syntax::None>(&Job::report_start),
    row<syntax::None>(&Job::stream_output),
    row<syntax::None>(&Job::seq),
    row<syntax::None>(&Job::attempt),
    row<syntax::None>(&Job::key, {}, {.supervisor_only = true}),
    row<syntax::None>(&Job::identity, {}, {.supervisor_only = true}),
};
// clang-format on
static_assert(std::tuple_size_v<decltype(kJobKeys)> == member_count<Job>(),
              "each member of Job needs a row in kJobKeys");

/// The order in which the letters are hashed. Stored records depend on it: add only at the end.
inline constexpr std::string_view kKeyLetters = "iasctIOEefplow";

template <class Key, class... Syntaxes>
inline constexpr bool kHasSyntax =
    (std::is_same_v<typename std::remove_cvref_t<Key>::Syntax, Syntaxes> || ...);

constexpr void for_each_key(auto visit) {
  std::apply([&](const auto&... key) { (visit(key), ...); }, kJobKeys);
}

/// As `for_each_key`, but it stops at the first error.
Status try_each_key(auto visit) {
  Status status = Ok{};
  const auto passes = [&](const auto& key) {
    Status one = visit(key);
    if (one) return true;
    status = std::move(one);
    return false;
  };
  std::apply([&](const auto&... key) { (void)(... && passes(key)); }, kJobKeys);
  return status;
}

template <class Value>
constexpr std::string_view key_name(Value Job::*member) {
  std::string_view name;
  for_each_key([&](const auto& key) {
    if constexpr (std::is_same_v<decltype(key.member), Value Job::*>) {
      if (key.member == member) name = key.option.key;
    }
  });
  return name;
}

}  // namespace ringfence
