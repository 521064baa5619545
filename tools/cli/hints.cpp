#include "tools/cli/hints.hpp"

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

using Hint = std::optional<std::string>;

std::string resolved(const std::string& path) {
  const auto real = real_path(path);
  return real ? *real : std::string();
}

/// The job's stderr went straight to the caller, so only the job itself can be looked at.
class Detective {
 public:
  Detective(const Job& job, const Record& record)
      : job_(job),
        record_(record),
        cwd_(resolved(job.cwd.empty() ? "." : job.cwd)),
        home_(resolved(environment_variable("HOME").value_or("/"))),
        cwd_is_readable_(job.read_cwd && cwd_ != "/" && cwd_ != "/tmp" && cwd_ != home_) {
    for (const std::string& word : job.argv) {
      std::string spaced = word;
      std::ranges::replace_if(
          spaced,
          [](char c) { return std::string_view("=;'\"()<>|&").find(c) != std::string_view::npos; },
          ' ');
      for (const std::string_view part : split(spaced, ' ')) words_.emplace_back(part);
    }
  }

  Hint suggest() const {
    const std::string program = find_on_path(job_.argv[0]);
    if (Hint hint = hidden_installation(program)) return hint;
    if (Hint hint = hidden_installation(interpreter_through_env(program))) return hint;
    for (const std::string& word :
         std::span(words_).subspan(std::min<std::size_t>(1, words_.size()))) {
      const bool not_found = record_.exit_code == 127 || record_.exit_code == 126;
      if (Hint hint = not_found ? hidden_installation(find_on_path(word)) : Hint()) return hint;
      if (Hint hint = hidden_argument(word)) return hint;
    }
    return unwritable_cwd();
  }

 private:
  static bool is_under(const std::string& path, const std::vector<std::string>& grants) {
    return std::ranges::any_of(grants, [&](const std::string& grant) {
      const std::string real = resolved(grant);
      return !real.empty() && is_within(path, real);
    });
  }

  bool is_writable(const std::string& path) const {
    return is_under(path, job_.write) || is_under(path, job_.mkdir) || is_under(path, job_.overlay);
  }

  bool is_readable(const std::string& path) const {
    return is_writable(path) || is_under(path, job_.read) || is_under(path, job_.hide) ||
           (cwd_is_readable_ && is_within(path, cwd_)) || path == "/" || path == "/tmp" ||
           is_under(path, {"/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/dev", "/proc"});
  }

  std::string find_on_path(const std::string& name) const {
    if (name.find('/') != std::string::npos) return resolved(join_path(cwd_, name));
    const std::string folders = environment_variable("PATH").value_or("");
    for (const std::string_view folder : split(folders, ':')) {
      const std::string path = join_path(folder, name);
      if (!name.empty() && access(path.c_str(), X_OK) == 0) return resolved(path);
    }
    return {};
  }

  std::string interpreter_through_env(const std::string& script) const {
    std::string head(256, '\0');
    const auto file = open_at(AT_FDCWD, script, O_RDONLY | O_NONBLOCK);
    if (!file || read(file->get(), head.data(), head.size()) < 2 || !head.starts_with("#!"))
      return {};
    const auto words = split(std::string_view(head).substr(2, head.find('\n') - 2), ' ');
    if (words.size() < 2 || last_name(words[0]) != "env") return {};
    return find_on_path(std::string(words[words[1] == "-S" && words.size() > 2 ? 2 : 1]));
  }

  Hint hidden_installation(const std::string& program) const {
    if (program.empty()) return std::nullopt;
    std::string prefix(parent_path(program));
    const bool in_bin = last_name(prefix) == "bin" || last_name(prefix) == "shims";
    if (in_bin && parent_path(prefix) != home_ && parent_path(prefix) != "/") {
      prefix = std::string(parent_path(prefix));
    }
    if (is_readable(prefix)) return std::nullopt;
    return quote(program) + " may need files beside it that the sandbox hides; try --read " +
           shell_quote(prefix);
  }

  Hint hidden_argument(const std::string& word) const {
    const std::string path = resolved(join_path(cwd_, word));
    if (path.empty() || (is_readable(path) && (word.starts_with('/') || is_readable(cwd_)))) {
      return std::nullopt;
    }
    if (!word.starts_with('/') && !is_readable(cwd_)) {
      return "the job started in its private home, because " + quote(cwd_) +
             " is not granted; try --read " + shell_quote(cwd_);
    }
    return "the sandbox hides " + quote(path) + "; try --read " + shell_quote(path) +
           " (or --write)";
  }

  Hint unwritable_cwd() const {
    // Programs that never write, and a shell line that only sets a status, need no advice.
    const std::string_view name = last_name(job_.argv[0]);
    const bool never_writes = name == "false" || name == "test" || name == "[" || name == "grep" ||
                              name == "cmp" || name == "diff" || name == "cat" || name == "ls";
    const bool is_shell_line =
        job_.argv.size() == 3 && job_.argv[1] == "-c" && name.ends_with("sh");
    const bool chose_status = is_shell_line && words_.size() > 2 &&
                              (words_[words_.size() - 2] == "exit" || words_.back() == "false") &&
                              job_.argv[2].find("||") == std::string::npos;
    if (never_writes || chose_status || record_.exit_code >= 126 || !job_.write.empty() ||
        !job_.mkdir.empty() || !job_.overlay.empty() || !is_readable(cwd_)) {
      return std::nullopt;
    }
    return "the working directory is read-only in the sandbox; if the job must change it, try "
           "--write " +
           (job_.cwd.empty() ? "." : shell_quote(job_.cwd));
  }

  const Job& job_;
  const Record& record_;
  std::string cwd_;
  std::string home_;
  bool cwd_is_readable_;
  std::vector<std::string> words_;
};

}  // namespace

std::optional<std::string> suggest_grant(const Job& job, const Record& record) {
  if (record.jail == Jail::none || record.outcome != Outcome::exited || record.succeeded()) {
    return std::nullopt;
  }
  const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
  if (job.cwd.empty() && std::ranges::any_of(job.collect, is_relative))
    return "a job that collects a relative path starts in its private home; to start here, add "
           "--cwd .";
  // The guesses know nothing of a view that differs from the host's.
  if (!job.mount.empty() || !job.root.empty() || !job.produce.empty()) return std::nullopt;
  return Detective(job, record).suggest();
}

}  // namespace ringfence
