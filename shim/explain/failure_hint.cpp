// A job that failed, and whose command names something that the sandbox withheld.
#include <algorithm>
#include <array>
#include "core/support/text.hpp"
#include "shim/explain/examiner.hpp"
#include "shim/explain/hints.hpp"

namespace ringfence {

namespace {

/// Programs that look for a name in their directory, and then in each directory above it.
constexpr std::array<std::pair<std::string_view, const char*>, 4> kProjectMarks{
    {{"git", ".git"}, {"cargo", "Cargo.toml"}, {"npm", "package.json"}, {"go", "go.mod"}}};

/// The path in a word such as -I/x, --config=/x or /x/*.c.
std::string path_in(const std::string& word) {
  std::string path = word;
  if (word.starts_with("-I") || word.starts_with("-L")) {
    path.erase(0, 2);
  } else if (word.starts_with('-') || word.find('=') < word.find('/')) {
    path.erase(0, std::min(word.find('='), word.size() - 1) + 1);
  }
  if (const std::size_t wild = path.find_first_of("*?["); wild != std::string::npos) {
    const std::size_t slash = path.rfind('/', wild);
    return slash != std::string::npos ? path.substr(0, slash) : path.starts_with('*') ? "." : "";
  }
  return path;
}

/// What a program does to an operand, as far as that is certain.
AccessKind want_of(std::string_view program, bool is_last) {
  if (is_among(program, "touch tee")) return AccessKind::save;
  if (program == "mkdir") return AccessKind::add;
  if (is_among(program, "rm rmdir") || (program == "mv" && !is_last)) return AccessKind::remove;
  return is_last && is_among(program, "cp mv ln") ? AccessKind::save : AccessKind::read;
}

/// The place of a pattern or script, which may look like a path. 0 if there is none.
std::size_t pattern_among(std::string_view program, const std::vector<std::string>& words) {
  if (!is_among(program, "grep egrep fgrep rg sed awk")) return 0;
  for (std::size_t index = 1; index < words.size(); ++index) {
    if (words[index].starts_with("-f") || words[index].starts_with("--file")) break;
    if (!words[index].starts_with('-')) return index;
  }
  return 0;
}

bool is_archive_to_read(std::string_view program, const std::vector<std::string>& words,
                        std::size_t index) {
  return program == "tar" && index == 2 && words[1].ends_with('f') &&
         words[1].find_first_of("xt") != std::string::npos && words[2] != "-";
}

class Inquiry {
 public:
  explicit Inquiry(const JobContext& context) : context_(context), examiner_(context) {}

  std::string about(const SimpleCommand& command) {
    for (const std::string& path : command.inputs) consider(AccessKind::read, path);
    for (const std::string& path : command.outputs) consider(AccessKind::save, path);
    if (command.words.empty()) return hint_;
    const std::string_view program = last_name(command.words[0]);
    if (command.words[0].find('/') != std::string::npos &&
        command.words[0] != context_.launch.job.argv[0])
      consider(AccessKind::execute, command.words[0]);
    if (!is_among(program, "echo printf exit for case")) consider_operands(program, command.words);
    for (const auto& [name, mark] : kProjectMarks) {
      if (name == program) adopt(examiner_.examine_upwards(context_.launch.job.cwd, mark));
    }
    if (program == "make") consider(AccessKind::read, "Makefile");
    if (program.starts_with("python")) consider_shared_memory(command.words);
    return hint_;
  }

 private:
  PathAccess access_for(AccessKind kind, const std::string& word) const {
    return {kind, with_home_expanded(context_, word), context_.start()};
  }

  bool exists_outside(const std::string& word) const {
    return static_cast<bool>(
        find_place({context_.host.tree.files()}, join_path(context_.launch.job.cwd, word)));
  }

  void consider(AccessKind kind, const std::string& word) {
    if (hint_.empty() && !word.empty()) adopt(examiner_.examine(access_for(kind, word)));
    // No grant is offered for removing a file from the home, but that it is hidden explains much.
    if (kind == AccessKind::remove && context_.view.start_is_closed)
      consider(AccessKind::read, word);
  }

  void adopt(const std::optional<DeniedAccess>& denied) {
    if (!hint_.empty() || !denied || denied->cure.text().empty()) return;
    Cure cure = denied->cure;
    if (cure.options.empty() && cure.path == context_.launch.job.cwd && !context_.launch.has_cwd)
      cure.path = ".";
    hint_ = denied->access == "write" ? "the job may not write " + quote(denied->target)
                                      : "the sandbox hides " + quote(denied->target);
    if (context_.is_displaced() && cure.options.find("--cwd") != std::string::npos)
      hint_ += ", and the job started in its private home";
    hint_ += "; try " + cure.text();
  }

  void consider_operands(std::string_view program, const std::vector<std::string>& words) {
    const bool copies = is_among(program, "cp mv");
    const std::size_t pattern = pattern_among(program, words);
    for (std::size_t index = 1; index < words.size(); ++index) {
      if (is_archive_to_read(program, words, index) && !exists_outside(words[index])) return;
      // That an output could not have been written does not show that the job got so far.
      if (words[index - 1] == "-o" || index == pattern) continue;
      std::string path = path_in(words[index]);
      const AccessKind kind = words[index].starts_with('-')
                                  ? AccessKind::read
                                  : want_of(program, index + 1 == words.size());
      if (copies && kind != AccessKind::save && !path.empty() && !exists_outside(path)) return;
      const auto place =
          kind == AccessKind::save && copies
              ? find_place({context_.host.tree.files()}, join_path(context_.launch.job.cwd, path))
              : Fault{Stage::grant, ENOENT, ""};
      if (place && place->is_directory()) path = join_path(path, last_name(words[index - 1]));
      consider(kind, path);
    }
  }

  void consider_shared_memory(const std::vector<std::string>& words) {
    const HostFiles files = context_.host.tree.files();
    const auto needs_it = [&](const std::string& word) {
      const auto script = find_place({files}, join_path(context_.launch.job.cwd, word));
      const std::string text = script ? files.head_of(*script) : word;
      return text.find("multiprocessing") != std::string::npos ||
             text.find("ProcessPoolExecutor") != std::string::npos;
    };
    if (hint_.empty() && !context_.allows(AccessKind::add, "/dev/shm/sem.new") &&
        std::ranges::any_of(std::span(words).subspan(1), needs_it))
      hint_ =
          "Python's process pools need /dev/shm, and this jail has no private one; try --write "
          "/dev/shm";
  }

  const JobContext& context_;
  Examiner examiner_;
  std::string hint_;
};

}  // namespace

std::string hint_at_failure(const JobContext& context, Commands commands) {
  Inquiry inquiry(context);
  for (const SimpleCommand& command : commands) {
    if (command.may_be_skipped) break;
    std::string hint = inquiry.about(command);
    // After that, there is no telling where a relative path leads.
    if (!hint.empty() || (!command.words.empty() && command.words[0] == "cd")) return hint;
  }
  return {};
}

}  // namespace ringfence
