#include "ringfence/job.hpp"

#include "core/support/hash_set.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Status check_text(std::string_view key, std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return Ok{};
  return within(key, bad_input(quote(text) + " holds a NUL byte, which no program can receive"));
}

Status check_paths(std::string_view key, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (path.empty()) return within(key, bad_input("a path is empty"));
    RF_CHECK(check_text(key, path));
  }
  return Ok{};
}

template <class T>
Status check_positive(std::string_view key, const std::optional<T>& limit) {
  if (!limit || *limit > T{}) return Ok{};
  return within(key, bad_input("must be above 0; leave it out for no limit"));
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

Status check_env(const Job& job) {
  for (const auto& [name, value] : job.env) {
    if (name.empty() || name.find('=') != std::string::npos) {
      return bad_input("env: " + quote(name) + " cannot name a variable");
    }
    RF_CHECK(check_text("env", name));
    if (value) RF_CHECK(check_text("env", *value));
  }
  return Ok{};
}

}  // namespace

Status check_job(const Job& job) {
  RF_CHECK(check_command(job));
  RF_CHECK(check_env(job));
  if (job.stdin_text && !job.stdin_file.empty()) {
    return bad_input("'stdin' and 'stdin_file' exclude each other; keep one");
  }
  RF_CHECK(check_text("cwd", job.cwd));
  RF_CHECK(check_text("stdin_file", job.stdin_file));
  RF_CHECK(check_text("stdout_file", job.stdout_file));
  RF_CHECK(check_text("stderr_file", job.stderr_file));
  RF_CHECK(check_paths("read", job.read));
  RF_CHECK(check_paths("write", job.write));
  RF_CHECK(check_paths("mkdir", job.mkdir));
  RF_CHECK(check_paths("hide", job.hide));
  RF_CHECK(check_positive("timeout", job.timeout));
  RF_CHECK(check_positive("cpu_time", job.cpu_time));
  RF_CHECK(check_positive("memory", job.memory));
  RF_CHECK(check_positive("pids", job.pids));
  RF_CHECK(check_positive("address_space", job.address_space));
  RF_CHECK(check_positive("tmp_size", job.tmp_size));
  if (job.grace < Duration::zero()) return bad_input("grace: must not be negative");
  return Ok{};
}

// Stored records depend on this encoding. An absent part adds nothing, so a key that is added
// later leaves the hashes of older jobs as they are.
std::string job_key(const Job& job, std::uint64_t repeat) {
  std::string encoded;
  const auto add = [&](char tag, std::string_view text) {
    encoded += tag + std::to_string(text.size()) + ':';
    encoded += text;
  };
  const auto add_if_set = [&](char tag, std::string_view text) {
    if (!text.empty()) add(tag, text);
  };
  add_if_set('i', job.id);
  for (const std::string& word : job.argv) add('a', word);
  if (job.shell) add('s', *job.shell);
  add_if_set('c', job.cwd);
  if (job.stdin_text) add('t', *job.stdin_text);
  add_if_set('I', job.stdin_file);
  add_if_set('O', job.stdout_file);
  add_if_set('E', job.stderr_file);
  for (const auto& [name, value] : job.env) add('e', value ? name + '=' + *value : name);
  if (repeat > 0) add('r', std::to_string(repeat));
  return hash_text_wide(encoded);
}

}  // namespace ringfence
