// A job that ran another program than its caller would, or the same one without its installation.
#include <algorithm>
#include "core/policy/program.hpp"
#include "core/support/text.hpp"
#include "core/view/interpreter.hpp"
#include "shim/explain/examiner.hpp"
#include "shim/explain/hints.hpp"

namespace ringfence {

namespace {

constexpr std::string_view kShellBuiltins =
    ". : [ cd echo eval exit export false for kill printf pwd read set test trap true ulimit umask "
    "wait";
constexpr std::size_t kMostKnownPrograms = 256;

/// The program of that name, and what runs it if it is a script.
std::vector<ForeignProgram> foreign_programs(const JobContext& context, std::string name) {
  const HostFiles files = context.host.tree.files();
  const BaseView& base = context.host.tree.base;
  std::vector<ForeignProgram> programs;
  for (int depth = 0; depth < 2 && !name.empty(); ++depth) {
    const std::string path = program_on_host(files, context.launch, name);
    if (path.empty()) break;
    const auto place = find_place({files}, path);
    const auto directory = find_place({files}, std::string(parent_path(path)));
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

/// Whether there is more in its installation than its programs, and the job cannot read that.
bool lacks_files_beside(const JobContext& context, const std::string& installation) {
  const HostFiles files = context.host.tree.files();
  const auto place = find_place({files}, installation);
  const auto names =
      place && place->is_directory() ? files.names_in(*place) : std::vector<std::string>();
  return names && std::ranges::any_of(*names, [&](const std::string& name) {
           return is_among(name, "lib lib64 libexec share data etc conf") &&
                  !context.allows(AccessKind::read, join_path(installation, name));
         });
}

std::string hint_at(const JobContext& context, const ForeignProgram& program, bool is_granted,
                    bool failed) {
  Examiner examiner(context);
  const std::string installation = examiner.installation_of(program.path);
  const bool is_hidden = !is_granted && !context.allows(AccessKind::execute, program.path);
  const bool lacks_installation =
      !program.mark.empty() && !context.allows(AccessKind::read, program.mark);
  if (!is_hidden && !lacks_installation && !(failed && lacks_files_beside(context, installation)))
    return {};
  const ViewEntry* cover = context.view.covering(installation);
  if (cover != nullptr && (cover->is_withheld() || cover->origin != Origin::grant)) return {};

  const std::string what = is_hidden
                               ? "the job could not see " + quote(program.path) +
                                     ", so another program ran in its place, or none"
                               : quote(program.path) + " ran without the rest of its installation";
  const bool tools_help =
      (is_hidden || lacks_installation) && examiner.tools_would_grant(program.path);
  return what + (tools_help ? "; try --tools, or --read " : "; try --read ") +
         shell_quote(installation);
}

}  // namespace

std::string hint_at_program(const JobContext& context, Commands commands, bool failed,
                            KnownPrograms& known) {
  if (!context.launch.job.root.empty()) return {};
  const std::string& main = context.launch.job.argv[0];
  std::vector<const std::string*> names{&main};
  for (const SimpleCommand& command : commands) {
    if (command.words.empty() || command.words[0] == main ||
        is_among(command.words[0], kShellBuiltins))
      continue;
    // One with a relative path is a file of the user's own, and its absence no secret.
    if (command.words[0].starts_with('/') || command.words[0].find('/') == std::string::npos)
      names.push_back(command.words.data());
  }
  for (const std::string* name : names) {
    for (const ForeignProgram& program : recall(context, *name, known)) {
      std::string hint =
          hint_at(context, program, name == &main && program.is_started_by_init, failed);
      if (!hint.empty()) return hint;
    }
  }
  return {};
}

}  // namespace ringfence
