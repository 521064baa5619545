// The keys of a job, read from JSON or from command-line text through one table.
#include <algorithm>
#include <array>

#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "ringfence/job.hpp"

namespace ringfence {
namespace {

Result<std::string> parse_name(std::string_view text) {
  if (text.empty()) return bad_input("it is empty; give a value or leave the key out");
  return std::string(text);
}

Result<std::uint64_t> parse_count(std::string_view text) {
  if (const auto count = to_number<std::uint64_t>(trim(text))) return *count;
  return bad_input(quote(text) + " is not a whole number");
}

Result<bool> parse_switch(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  return bad_input(quote(text) + " is neither true nor false");
}

Result<Network> parse_network(std::string_view text) {
  if (text == "none") return Network::none;
  if (text == "host") return Network::host;
  return bad_input(quote(text) + " is neither none nor host");
}

template <auto Member, auto Parse>
Status assign(Job& job, std::string_view text) {
  job.*Member = RF_TRY(Parse(text));
  return Ok{};
}

template <auto Member>
Status append(Job& job, std::string_view text) {
  (job.*Member).push_back(RF_TRY(parse_name(text)));
  return Ok{};
}

Status set_variable(Job& job, std::string_view text) {
  const std::size_t equals = text.find('=');
  auto& value = job.env[std::string(text.substr(0, equals))];
  value.reset();
  if (equals != std::string_view::npos) value = text.substr(equals + 1);
  return Ok{};
}

Status set_stdin_file(Job& job, std::string_view text) {
  job.stdin_text.reset();
  return assign<&Job::stdin_file, parse_name>(job, text);
}

struct Key {
  JobOption option;
  Status (*set)(Job&, std::string_view) = nullptr;
  bool is_list = false;
};

// clang-format off
constexpr std::array<Key, 24> kKeys{{
    {{"id", "ID", "the job's name in its record (default: its position)"}, assign<&Job::id, parse_name>},
    {{"cwd", "DIR", "where the job starts (default: here)"}, assign<&Job::cwd, parse_name>},
    {{"env", "K[=V]", "set a variable, or pass yours on"}, set_variable},
    {{"inherit_env", "", "pass on every variable but HOME and TMPDIR"}, assign<&Job::inherit_env, parse_switch>},
    {{"stdin_file", "FILE", "read stdin from this file"}, set_stdin_file},
    {{"stdout_file", "FILE", "send all of stdout to this file"}, assign<&Job::stdout_file, parse_name>},
    {{"stderr_file", "FILE", "send all of stderr to this file"}, assign<&Job::stderr_file, parse_name>},
    {{"read", "PATH", "let the job read and execute this"}, append<&Job::read>, true},
    {{"write", "PATH", "let the job change this too"}, append<&Job::write>, true},
    {{"mkdir", "DIR", "create this folder and let the job change it"}, append<&Job::mkdir>, true},
    {{"hide", "PATH", "withhold this despite any grant"}, append<&Job::hide>, true},
    {{"read_cwd", "", "let the job read its working directory"}, assign<&Job::read_cwd, parse_switch>},
    {{"net", "none|host", "a loopback only (default), or the host's network"}, assign<&Job::net, parse_network>},
    {{"timeout", "TIME", "stop the job after this long: 250ms, 1.5s, 1h30m"}, assign<&Job::timeout, parse_duration>},
    {{"grace", "TIME", "time from SIGTERM to SIGKILL (default: 1s)"}, assign<&Job::grace, parse_duration>},
    {{"memory", "SIZE", "memory for the whole process tree: 256M, 2G"}, assign<&Job::memory, parse_size>},
    {{"pids", "N", "processes and threads at once"}, assign<&Job::pids, parse_count>},
    {{"cpu_time", "TIME", "CPU time for the whole process tree"}, assign<&Job::cpu_time, parse_duration>},
    {{"file_size", "SIZE", "the largest file a process may write"}, assign<&Job::file_size, parse_size>},
    {{"open_files", "N", "descriptors per process"}, assign<&Job::open_files, parse_count>},
    {{"address_space", "SIZE", "address space per process"}, assign<&Job::address_space, parse_size>},
    {{"tmp_size", "SIZE", "size of each scratch folder (default: 1G)"}, assign<&Job::tmp_size, parse_size>},
    {{"output_max", "SIZE", "stop the job past this much on a stream (default: 1G if captured)"}, assign<&Job::output_max, parse_size>},
    {{"output_keep", "SIZE", "bytes of each stream kept in the record (default: 1M)"}, assign<&Job::output_keep, parse_size>},
}};
// clang-format on

constexpr auto kOptions = [] {
  std::array<JobOption, kKeys.size()> options{};
  std::ranges::transform(kKeys, options.begin(), &Key::option);
  return options;
}();

Result<const Key*> find_key(std::string_view name) {
  const auto* key = std::ranges::find(kKeys, name, [](const Key& k) { return k.option.key; });
  if (key != kKeys.end()) return key;
  std::vector<std::string_view> known{"argv", "shell", "stdin"};
  for (const JobOption& option : kOptions) known.push_back(option.key);
  const bool means_command = name == "cmd" || name == "command";
  return bad_input("unknown key " + quote(name) + "; did you mean " +
                   (means_command ? "'argv' or 'shell'" : quote(nearest(name, known))) + "?");
}

Result<std::string> string_of(JsonValue value) {
  if (const auto text = value.string()) return std::string(*text);
  return bad_input("expected a string, but found " + quote(value.to_json()));
}

/// A string as it is; a number or a truth value as JSON spells it.
Result<std::string> scalar_of(JsonValue value) {
  if (value.number() || value.boolean().has_value()) return value.to_json();
  return string_of(value);
}

/// As `scalar_of`, for text that reaches the job: 1.10 would arrive as 1.1, so it is refused.
Result<std::string> word_of(JsonValue value) {
  if (value.number() && !value.integer()) {
    return bad_input("put the number " + value.to_json() + " in quotes, to keep its spelling");
  }
  return scalar_of(value);
}

Status read_argv(Job& job, JsonValue value) {
  if (!value.is_array()) {
    return bad_input(R"(expected a list of words, as in ["ls","-l"]; a whole line is "shell")");
  }
  job.argv.clear();
  for (const JsonValue word : value.items()) job.argv.push_back(RF_TRY(word_of(word)));
  if (job.argv.empty()) return bad_input("the list is empty; name a program");
  return Ok{};
}

Status read_env(Job& job, JsonValue value) {
  if (!value.is_object()) return bad_input(R"(expected an object, as in {"NAME":"value"})");
  for (const auto& [name, setting] : value.members()) {
    auto& slot = job.env[std::string(name)];
    slot.reset();
    if (!setting.is_null()) slot = RF_TRY(word_of(setting));
  }
  return Ok{};
}

Status read_value(Job& job, std::string_view name, const Key* key, JsonValue value) {
  if (name == "argv") return read_argv(job, value);
  if (name == "env") return read_env(job, value);
  if (name == "shell") {
    job.shell = RF_TRY(string_of(value));
  } else if (name == "stdin") {
    job.stdin_text = RF_TRY(string_of(value));
    job.stdin_file.clear();
  } else if (name == "id") {
    if (!value.string() && !value.integer()) return bad_input("expected a string or an integer");
    return key->set(job, RF_TRY(scalar_of(value)));
  } else if (!key->is_list) {
    return key->set(job, RF_TRY(scalar_of(value)));
  } else {
    for (const JsonValue item : value.is_array() ? value.items() : std::vector{value}) {
      RF_CHECK(key->set(job, RF_TRY(string_of(item))));
    }
  }
  return Ok{};
}

}  // namespace

std::span<const JobOption> job_options() { return kOptions; }

Status set_job_option(Job& job, std::string_view key, std::string_view text) {
  return RF_TRY(find_key(key))->set(job, text);
}

Result<Job> parse_job(std::string_view json, const Job& defaults) {
  JsonReader reader;
  const JsonValue object = RF_TRY(reader.parse_object(json));
  Job job = defaults;
  std::vector<std::string_view> seen;
  for (const auto& [name, value] : object.members()) {
    const bool json_only = name == "argv" || name == "shell" || name == "stdin";
    const Key* key = json_only ? nullptr : RF_TRY(find_key(name));
    if (std::ranges::find(seen, name) != seen.end()) {
      return bad_input("the key " + quote(name) + " stands twice; keep one");
    }
    seen.push_back(name);
    if (value.is_null()) continue;
    if (auto read = read_value(job, name, key, value); !read) return within(name, read.error());
  }
  if (!object["stdin"].is_null() && !object["stdin_file"].is_null()) {
    return bad_input("'stdin' and 'stdin_file' exclude each other; keep one");
  }
  RF_CHECK(check_job(job));
  return job;
}

}  // namespace ringfence
