#include "shim/preload/python_command.hpp"

#include <elf.h>

#include <cerrno>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fault not_forkable(std::string why) { return {Stage::preload, ENOTSUP, std::move(why)}; }

/// Such as python, python3.12 and python3.14t.
bool names_python(std::string_view program) {
  constexpr std::string_view kStem = "python";
  const std::string_view name = last_name(program);
  return name.starts_with(kStem) &&
         name.find_first_not_of("0123456789.dt", kStem.size()) == std::string_view::npos;
}

Fallible<> check_code(std::string_view code) {
  // Python 3.14 removes such indentation, and earlier versions refuse it.
  const std::size_t start = code.find_first_not_of('\n');
  if (start != std::string_view::npos && (code[start] == ' ' || code[start] == '\t'))
    return not_forkable("its code after -c is indented");
  return is_utf8(code) ? Fallible<>(Ok{}) : not_forkable("its code after -c is not UTF-8");
}

/// Up to 4 KiB of a regular file, from its start or its end. Empty if it cannot be read.
std::optional<std::string> piece_of(const std::string& path, bool from_end) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  std::string piece(4096, '\0');
  const off_t offset = from_end ? std::max<off_t>(status.st_size - std::ssize(piece), 0) : 0;
  const ssize_t size = file ? pread(file->get(), piece.data(), piece.size(), offset) : -1;
  if (size < 0) return std::nullopt;
  piece.resize(static_cast<std::size_t>(size));
  return piece;
}

}  // namespace

Fallible<PythonCommand> PythonCommand::parse(std::span<const std::string> argv) {
  const Fault other_command = not_forkable(
      "its command is not a Python interpreter with a script, -c or -m; write it as in "
      "python3 main.py, with no shell");
  if (!names_python(argv[0])) return other_command;
  PythonCommand command{{argv[0]}};
  std::size_t& next = command.first_argument = 1;
  while (command.mode.empty() && next < argv.size() && argv[next].starts_with('-')) {
    const std::string& word = argv[next++];
    if (word == "--") break;
    if (word == "-") return other_command;
    // Options may be run together, and the last may have its value attached, as in -uWerror.
    for (std::size_t at = 1; at < word.size(); ++at) {
      const std::string option{'-', word[at]};
      if (is_among(option, "-b -B -d -E -I -O -P -q -R -s -S -u")) {
        command.interpreter.push_back(option);
        command.imports_site = command.imports_site && option != "-S";
        continue;
      }
      if (!is_among(option, "-c -m -W -X"))
        return not_forkable("a preloaded job cannot have Python's option " + quote(word));
      if (at + 1 == word.size() && next == argv.size()) return other_command;
      std::string value = at + 1 < word.size() ? word.substr(at + 1) : argv[next++];
      if (is_among(option, "-c -m")) {
        command.mode = option;
        command.target = std::move(value);
      } else {
        command.interpreter.insert(command.interpreter.end(), {option, value});
      }
      break;
    }
  }
  if (command.mode == "-c") RF_CHECK(check_code(command.target));
  if (!command.mode.empty()) return command;
  if (next == argv.size() || argv[next] == "-") return other_command;
  command.target = argv[next++];
  return command;
}

Fallible<PythonCommand> PythonCommand::of(const JobContext& job, const SpawnPlan& plan) {
  PythonCommand command = RF_TRY(parse(plan.argv));
  if (!piece_of(*job.view.program, false).value_or("").starts_with(ELFMAG)) {
    return not_forkable(quote(*job.view.program) +
                        " is a wrapper; name the interpreter itself, which is its sys.executable");
  }
  const bool has_script = command.mode.empty();
  const auto place = job.find(join_path(plan.start, has_script ? command.target : "."));
  // A zip archive has a NUL near its end, and so has compiled code.
  const auto end = place && has_script ? piece_of(place->path, true) : std::nullopt;
  if (!place || (has_script && (!end || end->find('\0') != std::string::npos)))
    return not_forkable(quote(command.target) + " is not a file of source code that it can read");
  command.directory = has_script ? parent_path(place->path) : place->path;
  return command;
}

std::vector<std::string> PythonCommand::template_argv() const {
  std::vector<std::string> argv = interpreter;
  argv.insert(argv.end(), {"-S", "-c", ""});
  return argv;
}

std::vector<std::string> PythonCommand::words_for_import(
    bool with_directory, std::span<const std::string> modules) const {
  std::vector<std::string> words{imports_site ? "site" : "", mode, with_directory ? directory : ""};
  words.insert(words.end(), modules.begin(), modules.end());
  return words;
}

std::vector<std::string> PythonCommand::words_for_job() const {
  return {mode, mode == "-c" ? "" : directory, std::to_string(first_argument), target};
}

std::string python_module_file(std::string_view entry) {
  if (entry.find('.') == std::string_view::npos) return join_path(entry, "__init__.py");
  const bool is_code = entry.ends_with(".py") || entry.ends_with(".pyc") || entry.ends_with(".so");
  return is_code ? std::string(entry) : std::string();
}

}  // namespace ringfence
