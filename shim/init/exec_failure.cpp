#include "shim/init/exec_failure.hpp"

#include <elf.h>
#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/view/interpreter.hpp"

namespace ringfence {
namespace {

std::string head_of(const std::string& path) {
  std::string head(4096, '\0');
  const auto file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const ssize_t size = file ? read(file->get(), head.data(), head.size()) : 0;
  head.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return head;
}

std::string blame_interpreter(const FileSystem& files, const Job& job,
                              const std::string& interpreter, int code) {
  const std::string subject = "its interpreter " + quote(interpreter);
  if (interpreter.ends_with('\r')) {
    return subject + " ends in a carriage return; save the script with Unix line ends";
  }
  if (!job.root.empty())
    return subject + " is missing from the root, or not executable; install it there";
  const auto place = find_place({files}, interpreter);
  if (!place) return subject + " does not exist";
  if (code == EACCES && !place->executable) return subject + " is not executable";
  std::string_view prefix =
      parent_path(normal_path(interpreter) == place->path ? std::string_view(place->path)
                                                          : std::string_view(interpreter));
  if (last_name(prefix) == "bin" && parent_path(prefix) != "/") prefix = parent_path(prefix);
  return subject + " is outside the sandbox; try --read " + shell_quote(prefix);
}

}  // namespace

bool is_plain_script(const std::string& program) {
  const std::string head = head_of(program);
  return !head.starts_with(ELFMAG) && !head.starts_with("#!") &&
         head.substr(0, head.find('\n')).find('\0') == std::string::npos;
}

Fault explain_exec_failure(const FileSystem& files, const Launch& launch,
                           const std::string& program, int code) {
  Fault error = os_error(Stage::exec, "run", program, code);
  struct stat status {};
  const bool exists = stat(program.c_str(), &status) == 0;
  const std::string interpreter = exists ? interpreter_of(head_of(program)) : std::string();
  if (code == EACCES && exists && S_ISDIR(status.st_mode)) {
    error.message += ": it is a directory";
  } else if (code == EACCES && exists && (status.st_mode & 0111) == 0) {
    error.message += ": it is not executable; try chmod +x";
    if (!launch.files.empty()) error.message += R"(, or "executable": true in files)";
  } else if ((code == ENOENT || code == EACCES) && !interpreter.empty()) {
    error.message = "cannot run " + quote(program) + ": " +
                    blame_interpreter(files, launch.job, interpreter, code);
  } else if (code == E2BIG) {
    error.message += "; Linux takes 128 KiB in one word, so pass long text on stdin or in a file";
  }
  return error;
}

}  // namespace ringfence
