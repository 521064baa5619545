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
    row<syntax::Path>(&Job::cwd, {"cwd", "DIR", "where the job starts (default: here)"}, {.letter = 'c'}),
    row<syntax::Variables>(&Job::env, {"env", "K[=V]", "set a variable, or pass yours on"}, {.letter = 'e', .supervisor_only = true}),
    row<syntax::Switch>(&Job::inherit_env, {"inherit_env", "", "pass on every variable but HOME and TMPDIR"}),
    row<syntax::Switch>(&Job::auto_env, {"auto_env", "", "set HOME, TMPDIR, USER and LOGNAME unless --env does (the default)"}),
    row<syntax::Modules>(&Job::preload, {"preload", "MODULE,...", "import these once, and start each Python job as a fork"}),
    row<syntax::Path>(&Job::stdin_file, {"stdin_file", "FILE", "read stdin from this file"}, {.letter = 'I'}),
    row<syntax::Path>(&Job::stdout_file, {"stdout_file", "FILE", "send all of stdout to this file"}, {.letter = 'O'}),
    row<syntax::Path>(&Job::stderr_file, {"stderr_file", "FILE", "send all of stderr to this file"}, {.letter = 'E'}),
    row<syntax::Switch>(&Job::interactive, {"interactive", "", "keep stdin open, for serve's input requests"}, {.supervisor_only = true}),
    row<syntax::Switch>(&Job::tty, {"tty", "", "give the job a controlling terminal of its own"}),
    row<syntax::Codes>(&Job::success, {"success", "CODE,...", "the exit codes that count as success (default: 0)"}),
    row<syntax::Content>(&Job::expect, {"expect", "TEXT", "fail unless stdout is this, apart from white space at line ends and at the end"}, {.supervisor_only = true}),
    row<syntax::Path>(&Job::expect_file, {"expect_file", "FILE", "as --expect, from a file that the job cannot read"}),
    row<syntax::Paths>(&Job::read, {"read", "PATH", "let the job read and execute this"}),
    row<syntax::Paths>(&Job::write, {"write", "PATH", "let the job change this too"}),
    row<syntax::Paths>(&Job::mkdir, {"mkdir", "DIR", "create this directory and let the job change it"}),
    row<syntax::Paths>(&Job::hide, {"hide", "PATH", "withhold this despite any grant"}),
    row<syntax::Switch>(&Job::read_cwd, {"read_cwd", "", "let the job read its working directory"}),
    row<syntax::Switch>(&Job::tools, {"tools", "", "let the job use the toolchains on its PATH: venv, pyenv, conda, nvm, rustup"}),
    row<syntax::Switch>(&Job::all_sockets, {"all_sockets", "", "let the job use every Unix socket and named pipe that it can see"}, {.needs_namespaces = true}),
    row<syntax::Switch>(&Job::explain, {"explain", "", "watch the job, and tell what the sandbox withheld and how to allow it"}),
    row<syntax::Paths>(&Job::produce, {"produce", "PATH", "a file or directory that the job must make; it appears whole, on success"}, {.letter = 'p', .needs_namespaces = true}),
    row<syntax::Paths>(&Job::produce_optional, {"produce_optional", "PATH", "as --produce, but the job need not make it"}, {.letter = 'o', .needs_namespaces = true}),
    row<syntax::Paths>(&Job::produce_always, {"produce_always", "PATH", "as --produce, but it appears however the job ends, as a log should"}, {.letter = 'w', .needs_namespaces = true}),
    row<syntax::Switch>(&Job::replace_dirs, {"replace_dirs", "", "let an output replace any directory, with all that it holds"}),
    row<syntax::Mounts>(&Job::mount, {"mount", "FROM:TO[:ACCESS]", "show FROM at TO: read (default), write or overlay; or TO:scratch"}, {.needs_namespaces = true}),
    row<syntax::Layers>(&Job::layer, {"layer", "DIR:TO", "merge DIR into TO, read-only, over the earlier layers there"}, {.needs_namespaces = true}),
    row<syntax::Paths>(&Job::overlay, {"overlay", "DIR", "let the job change this directory, and drop the changes"}, {.needs_namespaces = true}),
    row<syntax::Path>(&Job::root, {"root", "DIR", "use this directory as the system, in place of the host's"}, {.needs_namespaces = true}),
    row<syntax::Files>(&Job::files, {"files"}, {.letter = 'f', .supervisor_only = true}),
    row<syntax::Names>(&Job::collect, {"collect", "PATH", "bring this file of the job's back in its record"}),
    row<syntax::Switch>(&Job::rescue, {"rescue", "", "save files that would vanish with a job that has a write grant (the default)"}),
    row<syntax::Word>(&Job::user, {"user", "UID[:GID]", "the ids that the job sees as its own"}, {.needs_namespaces = true}),
    row<syntax::Word>(&Job::hostname, {"hostname", "NAME", "the host name that the job sees"}, {.needs_namespaces = true}),
    row<syntax::Switch>(&Job::aslr, {"aslr", "", "lay programs out at random addresses (the default)"}, {.needs_namespaces = true}),
    row<syntax::Net>(&Job::net, {"net", "none|host", "a loopback only (default), or the host's network"}),
    row<syntax::Switch>(&Job::loopback, {"loopback", "", "with --net none, give the job a loopback (the default)"}),
    row<syntax::Rules>(&Job::allow, {"allow", "RULE", "let the job reach HOST[:PORT], or 'method=GET domain=HOST path=/a/*'"}, {.needs_namespaces = true}),
    row<syntax::Rules>(&Job::deny, {"deny", "RULE", "refuse this despite any --allow"}, {.needs_namespaces = true}),
    row<syntax::Rules>(&Job::allow_private, {"allow_private", "CIDR", "let allowed names lead to these private addresses"}),
    row<syntax::Time>(&Job::timeout, {"timeout", "TIME", "stop the job after this long: 250ms, 1.5s, 1h30m"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Time>(&Job::grace, {"grace", "TIME", "time from SIGTERM, or the main process's end, to SIGKILL (default: 1s)"}),
    row<syntax::Switch>(&Job::kill_leftovers, {"kill_leftovers", "", "kill what the main process leaves running at once, and in silence"}),
    row<syntax::Paths>(&Job::join_cgroup, {"join_cgroup", "DIR", "run the job in this existing cgroup; with v1, name one for each hierarchy"}),
    row<syntax::Size>(&Job::memory, {"memory", "SIZE", "memory for the whole process tree: 256M, 2G"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Count>(&Job::pids, {"pids", "N", "processes and threads at once"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Time>(&Job::cpu_time, {"cpu_time", "TIME", "CPU time for the whole process tree"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Size>(&Job::file_size, {"file_size", "SIZE", "the largest file a process may write"}, {.is_limit = true, .may_be_unlimited = true}),
    row<syntax::Count>(&Job::open_files, {"open_files", "N", "descriptors per process"}, {.is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::address_space, {"address_space", "SIZE", "address space per process"}, {.above_zero = true, .is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::stack, {"stack", "SIZE", "stack per process, or unlimited"}, {.above_zero = true, .is_limit = true, .may_be_unlimited = true}),
    row<syntax::Size>(&Job::tmp_size, {"tmp_size", "SIZE", "size of each scratch directory and overlay (default: 1G)"}, {.above_zero = true, .is_limit = true}),
    row<syntax::Size>(&Job::output_max, {"output_max", "SIZE", "stop the job past this much on a stream (default: 1G if captured)"}, {.is_limit = true}),
    row<syntax::Size>(&Job::output_keep, {"output_keep", "SIZE", "bytes of each stream or collected file kept in the record (default: 1M of a stream)"}),
    row<syntax::Switch>(&Job::measure, {"measure", "", "record the whole tree's peak memory and exact CPU time, without a limit"}),
    row<syntax::Integer>(&Job::priority, {"priority", "N", "higher starts first (default: 0)"}, {.supervisor_only = true}),
    row<syntax::Count>(&Job::cpus, {"cpus", "N", "CPUs of its own, which it cannot widen"}, {.above_zero = true, .supervisor_only = true, .is_limit = true}),
    row<syntax::Counted>(&Job::needs, {"needs", "NAME[=COUNT]", "wait for these of a --resource, and find them in RINGFENCE_NAME"}, {.supervisor_only = true}),
    row<syntax::Labels>(&Job::label, {"label", "K=V", "a text to copy to the record's labels"}, {.letter = 'l', .supervisor_only = true}),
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
