#include "shim/explain/hints.hpp"

#include <algorithm>

#include "core/policy/breadth.hpp"
#include "core/policy/program.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"
#include "core/view/interpreter.hpp"
#include "shim/explain/examiner.hpp"
#include "shim/explain/scratch_files.hpp"

namespace ringfence {
namespace {

using Commands = std::span<const SimpleCommand>;

constexpr std::string_view kShellBuiltins =
    ". : [ cd echo eval exit export false for kill printf pwd read set test trap true ulimit umask "
    "wait";
constexpr std::size_t kMostKnownPrograms = 256;

/// The program `name` and its script interpreter, as far as they lie outside the base view.
std::vector<ForeignProgram> foreign_programs(const JobContext& context, std::string name) {
  const HostFiles files = context.host.tree.files();
  const BaseView& base = context.host.tree.base;
  std::vector<ForeignProgram> programs;
  for (int depth = 0; depth < 2 && !name.empty(); ++depth) {
    const std::string path = program_on_host(files, context.launch, name);
    if (path.empty()) break;
    const auto place = find_file({files}, path);
    const auto directory = find_file({files}, std::string(parent_path(path)));
    if (!place || !directory) break;
    const std::string outside = !base.shows(directory->path) ? path
                                : !base.shows(place->path)   ? place->path
                                                             : "";
    if (outside.empty()) break;
    programs.push_back(
        {outside, mark_of_installation(files, std::string(parent_path(outside))), depth == 0});
    name = script_runner_of(files.head_of(*place));
  }
  return programs;
}

const std::vector<ForeignProgram>& recall(const JobContext& context, const std::string& name,
                                          KnownPrograms& known) {
  if (known.search_path != search_path(context.launch) || known.by_name.size() > kMostKnownPrograms)
    known = {std::string(search_path(context.launch))};
  const std::string key =
      name.find('/') == std::string::npos ? name : join_path(context.launch.job.cwd, name);
  const auto [entry, is_new] = known.by_name.try_emplace(key);
  if (is_new) entry->second = foreign_programs(context, name);
  return entry->second;
}

/// Whether an installation has a directory such as lib or share that the job cannot read.
bool lacks_files_beside(const JobContext& context, const std::string& installation) {
  const HostFiles files = context.host.tree.files();
  const auto place = find_file({files}, installation);
  const auto names =
      place && place->is_directory() ? files.names_in(*place) : std::vector<std::string>();
  return names && std::ranges::any_of(*names, [&](const std::string& name) {
           return is_among(name, "lib lib64 libexec share data etc conf") &&
                  !context.allows(AccessKind::read, join_path(installation, name));
         });
}

std::optional<Hint> hint_at(const JobContext& context, const ForeignProgram& program,
                            bool is_granted, bool failed) {
  Examiner examiner(context);
  const std::string installation = examiner.installation_of(program.path);
  const bool is_hidden = !is_granted && !context.allows(AccessKind::execute, program.path);
  const bool lacks_installation =
      !program.mark.empty() && !context.allows(AccessKind::read, program.mark);
  if (!is_hidden && !lacks_installation && !(failed && lacks_files_beside(context, installation)))
    return {};
  const ViewEntry* cover = context.view.covering(installation);
  if (cover != nullptr && (cover->is_withheld() || cover->origin != Origin::grant)) return {};

  Hint hint{is_hidden ? Hint::Fact::program_hidden : Hint::Fact::program_incomplete, program.path};
  if ((is_hidden || lacks_installation) && examiner.tools_would_grant(program.path))
    hint.cures.emplace_back("--tools");
  hint.cures.push_back(Cure{"", "--read", installation}.text());
  return hint;
}

/// Hints that the sandbox hid a program on the caller's PATH, or the rest of its installation.
std::optional<Hint> hint_at_program(const JobContext& context, Commands commands, bool failed,
                                    KnownPrograms& known) {
  if (context.view.has_root()) return {};
  const std::string& main = context.launch.job.argv[0];
  std::vector<const std::string*> names{&main};
  for (const SimpleCommand& command : commands) {
    if (command.words.empty() || command.words[0] == main ||
        is_among(command.words[0], kShellBuiltins))
      continue;
    // Skip a relative path such as ./tool. If it is missing, the shell itself says so.
    if (command.words[0].starts_with('/') || command.words[0].find('/') == std::string::npos)
      names.push_back(command.words.data());
  }
  for (const std::string* name : names) {
    for (const ForeignProgram& program : recall(context, *name, known)) {
      if (auto hint =
              hint_at(context, program, name == &main && program.is_started_by_init, failed))
        return hint;
    }
  }
  return {};
}

/// The path in a word such as -o/x, --config=/x or /x/*.c.
std::string path_in(const std::string& word) {
  std::string path = word;
  if (word.find('=') < word.find('/')) {
    path.erase(0, word.find('=') + 1);
  } else if (word.starts_with('-')) {
    path.erase(0, word.find_first_of("/.~$") == 2 ? 2 : word.size());
  }
  const std::size_t wild = path.find_first_of("*?[");
  if (wild == std::string::npos) return path;
  const std::size_t slash = path.rfind('/', wild);
  return slash != std::string::npos ? path.substr(0, slash) : path.starts_with('*') ? "." : "";
}

/// The option that would keep what a job makes at this path of the host's.
Cure cure_to_keep(const JobContext& context, const std::string& path) {
  // `produce` would replace what the host has, and the job may have meant to add to that.
  if (find_file({context.host.tree.files()}, path)) return {"", "--write", path};
  if (context.host.has_namespaces()) return {"", "--produce", path};
  return {"", "--write", std::string(parent_path(path))};
}

std::optional<Hint> hint_at_private_home(const JobContext& context) {
  const auto lost = all_to_vanish(context, context.prepared.home);
  if (lost.empty()) return {};
  const std::string& directory = context.launch.job.cwd;
  const std::string name(last_name(lost[0]));
  Cure cure{"", "--write", directory};
  if (is_too_broad_to_suggest(directory, context.launch.home) && context.host.has_namespaces()) {
    cure = cure_to_keep(context, join_path(directory, name));
    if (cure.grant == "--write") cure.options = "--cwd " + shell_quote(directory);
  }
  return Hint{Hint::Fact::left_in_start, name, directory, {cure.text()}};
}

/// The paths in scratch space that look like a command's results. A file that the command names
/// twice is taken to be temporary. A directory counts if it is the command's last word.
PathSet results_in_scratch(const JobContext& context, Commands commands) {
  PathSet results;
  PathSet named;
  for (const SimpleCommand& command : commands) {
    for (const auto* words : {&command.words, &command.inputs, &command.outputs}) {
      for (const std::string& word : *words) {
        const std::string expanded = with_home_expanded(context, path_in(word));
        const std::string scratch = scratch_directory_of(context, expanded);
        if (scratch.empty()) continue;
        const std::string path = normal_path(expanded);
        const bool is_last = words == &commands.back().words && &word == &words->back();
        const auto contents = is_last ? all_to_vanish(context, path) : std::vector<std::string>();
        if (!contents.empty()) {
          results.insert(path == scratch ? contents[0] : path);
        } else if (named.insert(path).second && path != scratch) {
          results.insert(path);
        } else {
          results.erase(path);
        }
      }
    }
  }
  std::erase_if(results, [&](const std::string& path) {
    return last_name(path).starts_with('.') || range_beneath(named, path).count() > 0;
  });
  return results;
}

/// Hints that a successful job left its results in scratch space, where they vanish.
std::optional<Hint> hint_at_lost_output(const JobContext& context, Commands commands) {
  for (const std::string& path : results_in_scratch(context, commands)) {
    if (!vanishes(context, path)) continue;
    const std::string& home = context.prepared.home;
    if (!is_within(path, home)) {
      return Hint{Hint::Fact::left_in_scratch,
                  path,
                  scratch_directory_of(context, path),
                  {cure_to_keep(context, path).text()}};
    }
    Cure cure = cure_to_keep(context, moved_path(path, home, context.launch.home));
    cure.options = "--env HOME";
    return Hint{Hint::Fact::left_in_scratch, moved_path(path, home, "~"), "home", {cure.text()}};
  }
  return context.is_displaced() ? hint_at_private_home(context) : std::nullopt;
}

/// The first path in a command that the sandbox withheld, and that some option would allow.
std::optional<DeniedAccess> first_withheld(const JobContext& context, const SimpleCommand& command,
                                           bool failed) {
  std::vector<std::pair<AccessKind, std::string>> named;
  for (const std::string& path : command.inputs) named.emplace_back(AccessKind::read, path);
  for (const std::string& path : command.outputs) {
    named.emplace_back(AccessKind::save, path);
    // The output's directory may be missing because an earlier command could not make it.
    if (path.find('/') != std::string::npos) named.emplace_back(AccessKind::add, parent_path(path));
  }
  const std::string program = command.words.empty() ? "" : command.words[0];
  if (program.find('/') != std::string::npos && program != context.launch.job.argv[0])
    named.emplace_back(AccessKind::execute, program);
  // The arguments of these shell builtins and keywords are text, and not paths.
  if (!program.empty() && !is_among(program, "echo printf exit for case")) {
    for (const std::string& word : std::span(command.words).subspan(1))
      named.emplace_back(AccessKind::read, path_in(word));
  }
  Examiner examiner(context);
  const auto has_cure = [](const auto& denied) { return denied && !denied->cure.text().empty(); };
  for (const auto& [kind, word] : named) {
    if (word.empty()) continue;
    auto denied = examiner.examine({kind, with_home_expanded(context, word), context.start()});
    // A directory that leads to a grant is partly visible, which may be all that the job needs.
    if (has_cure(denied) && (failed || !has_beneath(context.view.entries, denied->target)))
      return denied;
  }
  if (program.empty() || !failed) return {};
  // A program NAME often keeps its project's state in a directory .NAME above, as git does.
  auto state =
      examiner.examine_upwards(context.launch.job.cwd, '.' + std::string(last_name(program)));
  const bool is_projects =
      state && !is_too_broad_to_suggest(parent_path(state->target), context.launch.home);
  return is_projects && has_cure(state) ? state : std::nullopt;
}

/// Hints that the job's command names a path that the sandbox withheld.
std::optional<Hint> hint_at_withheld(const JobContext& context, Commands commands, bool failed) {
  for (const SimpleCommand& command : commands) {
    if (command.may_be_skipped) break;
    if (auto denied = first_withheld(context, command, failed)) {
      Cure& cure = denied->cure;
      if (cure.options.empty() && cure.path == context.launch.job.cwd && !context.launch.has_cwd)
        cure.path = ".";
      return Hint{denied->access == "write" ? Hint::Fact::unwritable : Hint::Fact::unreadable,
                  denied->target,
                  "",
                  {cure.text()},
                  context.is_displaced() && cure.options.find("--cwd") != std::string::npos};
    }
    // After a `cd`, there is no telling where a relative path leads.
    if (!command.words.empty() && command.words[0] == "cd") break;
  }
  return {};
}

}  // namespace

std::vector<Hint> find_hints(const JobContext& context, bool failed, KnownPrograms& known) {
  const WantedHints& wanted = context.launch.wanted_hints;
  const bool is_watched = context.launch.job.explain;
  const bool is_closed = context.view.cwd_is_ungranted;
  const std::vector<SimpleCommand> commands = commands_of(context.launch.job.argv);
  std::vector<Hint> hints;
  const auto add = [&](std::optional<Hint> hint) {
    if (hint) hints.push_back(std::move(*hint));
  };
  if (wanted[kProgramHint] && !is_watched) add(hint_at_program(context, commands, failed, known));
  if (wanted[kOutputHint] && !failed) add(hint_at_lost_output(context, commands));
  if (!wanted[kFailureHint] || !hints.empty()) return hints;
  // If the working directory was too broad to grant, check successful jobs too: `rm -f`
  // and `test -f` take a withheld file for a missing one.
  if (failed ? !is_watched : is_closed) add(hint_at_withheld(context, commands, failed));
  if (failed && is_closed && hints.empty())
    add(Hint{Hint::Fact::start_closed, context.launch.job.cwd});
  return hints;
}

std::vector<Hint> network_hints(const ProxyAnswer& traffic, bool is_explained) {
  std::vector<Hint> hints;
  if (!traffic.unreachable.empty())
    hints.push_back({Hint::Fact::unreached, "", traffic.unreachable});
  if (traffic.denied.empty() || (is_explained && traffic.denied[0].cure)) return hints;
  const Denial& first = traffic.denied[0];
  Hint& refusal = hints.emplace_back(Hint{Hint::Fact::refused, first.target, traffic.first_reason});
  if (first.cure) refusal.cures.push_back(*first.cure);
  if (!is_explained) refusal.unlisted = traffic.denied.size();
  return hints;
}

}  // namespace ringfence
