// Reads the keys of a job from JSON or from command-line text.
#include <algorithm>
#include <array>
#include <set>

#include "core/job/keys.hpp"
#include "core/job/parse_files.hpp"
#include "core/support/equivalents.hpp"
#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

using VariableMap = decltype(Job::env);

// `parse_text` parses a single value of each syntax.

Result<std::string> parse_text(syntax::Id /*syntax*/, std::string_view text) {
  if (text.empty()) return bad_input("it is empty; give a value or leave the key out");
  return std::string(text);
}

Result<std::string> parse_text(syntax::Path /*syntax*/, std::string_view text) {
  return parse_text(syntax::Id(), text);
}

Result<std::string> parse_text(syntax::Word /*syntax*/, std::string_view text) {
  return parse_text(syntax::Id(), text);
}

Result<std::string> parse_text(syntax::Content /*syntax*/, std::string_view text) {
  return std::string(text);
}

Result<bool> parse_text(syntax::Switch /*syntax*/, std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  return bad_input(quote(text) + " is neither true nor false");
}

Result<Network> parse_text(syntax::Net /*syntax*/, std::string_view text) {
  if (text == "none") return Network::none;
  if (text == "host") return Network::host;
  return bad_input(quote(text) + " is neither none nor host");
}

Result<Duration> parse_text(syntax::Time /*syntax*/, std::string_view text) {
  return parse_duration(text);
}

Result<std::uint64_t> parse_text(syntax::Size /*syntax*/, std::string_view text) {
  return parse_size(text);
}

Result<std::uint64_t> parse_text(syntax::Count /*syntax*/, std::string_view text) {
  if (const auto count = to_number<std::uint64_t>(trim(text))) return *count;
  return bad_input(quote(text) + " is not a whole number");
}

Result<int> parse_text(syntax::Integer /*syntax*/, std::string_view text) {
  if (const auto number = to_number<int>(trim(text))) return *number;
  return bad_input(quote(text) + " is not an integer of up to nine digits");
}

// `read_text` applies an option's text. It replaces a single value, and appends to a list.

Status read_text(auto syntax, auto& target, std::string_view text) {
  target = RF_TRY(parse_text(syntax, text));
  return Ok{};
}

Status read_text(syntax::Paths /*syntax*/, std::vector<std::string>& paths, std::string_view text) {
  paths.push_back(RF_TRY(parse_text(syntax::Path(), text)));
  return Ok{};
}

Status read_text(syntax::Names /*syntax*/, std::vector<std::string>& paths, std::string_view text) {
  return read_text(syntax::Paths(), paths, text);
}

Status read_text(syntax::Mounts /*syntax*/, std::vector<Mount>& mounts, std::string_view text) {
  mounts.push_back(RF_TRY(parse_mount(text)));
  return Ok{};
}

Status read_text(syntax::Layers /*syntax*/, std::vector<Layer>& layers, std::string_view text) {
  layers.push_back(RF_TRY(parse_layer(text)));
  return Ok{};
}

Status read_text(syntax::Variables /*syntax*/, VariableMap& variables, std::string_view text) {
  const std::size_t equals = text.find('=');
  auto& value = variables[std::string(text.substr(0, equals))];
  value.reset();
  if (equals != std::string_view::npos) value = text.substr(equals + 1);
  return Ok{};
}

Status read_text(syntax::Counted /*syntax*/, std::vector<std::string>& needs,
                 std::string_view text) {
  return read_text(syntax::Paths(), needs, text);
}

Status read_text(syntax::Rules /*syntax*/, std::vector<std::string>& rules, std::string_view text) {
  return read_text(syntax::Paths(), rules, text);
}

Status read_text(syntax::Modules /*syntax*/, std::vector<std::string>& names,
                 std::string_view text) {
  for (const std::string_view name : split_all(text, ',')) names.emplace_back(trim(name));
  return Ok{};
}

Status read_text(syntax::Codes /*syntax*/, std::vector<int>& codes, std::string_view text) {
  for (const std::string_view word : split_all(text, ',')) {
    const auto code = to_number<int>(trim(word));
    if (!code) return bad_input(quote(word) + " is not an exit code; write them as in 10,20");
    codes.push_back(*code);
  }
  return Ok{};
}

Status read_text(syntax::Labels /*syntax*/, decltype(Job::label)& labels, std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos)
    return bad_input(quote(text) + " has no value; write NAME=TEXT");
  labels[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  return Ok{};
}

Result<std::string> string_of(JsonValue value) {
  if (const auto text = value.string()) return std::string(*text);
  return bad_input("expected a string, but found " + quote(value.to_json()));
}

/// Returns a string as it is, and a number or a boolean as JSON spells it.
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

// `read_json` applies a JSON value. Without an overload for its syntax, it is read as option text.

Status read_json(auto syntax, auto& target, JsonValue value) {
  return read_text(syntax, target, RF_TRY(scalar_of(value)));
}

Status read_json(syntax::Id syntax, std::string& id, JsonValue value) {
  if (!value.string() && !value.integer()) return bad_input("expected a string or an integer");
  return read_text(syntax, id, RF_TRY(scalar_of(value)));
}

Status read_json(syntax::Argv /*syntax*/, std::vector<std::string>& argv, JsonValue value) {
  if (!value.is_array()) {
    return bad_input(R"(expected a list of words, as in ["ls","-l"]; a whole line is "shell")");
  }
  argv.clear();
  for (const JsonValue word : value.items()) argv.push_back(RF_TRY(word_of(word)));
  if (argv.empty()) return bad_input("the list is empty; name a program");
  return Ok{};
}

Status read_json(syntax::Text /*syntax*/, std::optional<std::string>& text, JsonValue value) {
  text = RF_TRY(string_of(value));
  return Ok{};
}

Status read_json(syntax::Content /*syntax*/, std::optional<std::string>& text, JsonValue value) {
  text = RF_TRY(value.boolean().has_value() ? string_of(value) : word_of(value));
  return Ok{};
}

/// A job's own codes replace the defaults, so that it can be stricter than they are.
Status read_json(syntax::Codes syntax, std::vector<int>& codes, JsonValue value) {
  codes.clear();
  for (const JsonValue item : value.is_array() ? value.items() : std::vector{value})
    RF_CHECK(read_text(syntax, codes, RF_TRY(scalar_of(item))));
  if (codes.empty()) return bad_input("the list is empty; name an exit code, or leave the key out");
  return Ok{};
}

Status read_json(syntax::Paths syntax, std::vector<std::string>& paths, JsonValue value) {
  for (const JsonValue item : value.is_array() ? value.items() : std::vector{value}) {
    RF_CHECK(read_text(syntax, paths, RF_TRY(string_of(item))));
  }
  return Ok{};
}

Status read_json(syntax::Names /*syntax*/, std::vector<std::string>& paths, JsonValue value) {
  return read_json(syntax::Paths(), paths, value);
}

Status read_json(syntax::Word /*syntax*/, std::string& word, JsonValue value) {
  return read_json(syntax::Id(), word, value);
}

Status read_json(syntax::Mounts /*syntax*/, std::vector<Mount>& mounts, JsonValue value) {
  for (const JsonValue item : value.is_array() ? value.items() : std::vector{value})
    mounts.push_back(RF_TRY(parse_mount(item)));
  return Ok{};
}

Status read_json(syntax::Layers /*syntax*/, std::vector<Layer>& layers, JsonValue value) {
  for (const JsonValue item : value.is_array() ? value.items() : std::vector{value})
    layers.push_back(RF_TRY(parse_layer(item)));
  return Ok{};
}

Status read_json(syntax::Files /*syntax*/, decltype(Job::files)& files, JsonValue value) {
  if (!value.is_object()) return bad_input(R"(expected an object, as in {"a.txt":"its text"})");
  std::set<std::string_view> seen;
  for (const auto& [path, content] : value.members()) {
    if (!seen.insert(path).second) return bad_input(quote(path) + " is given twice; keep one");
    auto file = parse_given_file(content);
    if (!file) return within(quote(path), file.error());
    files[std::string(path)] = std::move(*file);
  }
  return Ok{};
}

Status read_json(syntax::Variables /*syntax*/, VariableMap& variables, JsonValue value) {
  if (!value.is_object()) return bad_input(R"(expected an object, as in {"NAME":"value"})");
  for (const auto& [name, setting] : value.members()) {
    auto& slot = variables[std::string(name)];
    slot.reset();
    if (!setting.is_null()) slot = RF_TRY(word_of(setting));
  }
  return Ok{};
}

Status read_json(syntax::Counted /*syntax*/, std::vector<std::string>& needs, JsonValue value) {
  if (value.is_object()) return bad_input(R"(expected a text or a list, as in ["gpu=2"])");
  return read_json(syntax::Paths(), needs, value);
}

Status read_json(syntax::Rules /*syntax*/, std::vector<std::string>& rules, JsonValue value) {
  return read_json(syntax::Paths(), rules, value);
}

Status read_json(syntax::Modules syntax, std::vector<std::string>& names, JsonValue value) {
  for (const JsonValue item : value.is_array() ? value.items() : std::vector{value})
    RF_CHECK(read_text(syntax, names, RF_TRY(string_of(item))));
  return Ok{};
}

Status read_json(syntax::Labels /*syntax*/, decltype(Job::label)& labels, JsonValue value) {
  if (!value.is_object()) return bad_input(R"(expected an object, as in {"team":"search"})");
  for (const auto& [name, text] : value.members())
    labels[std::string(name)] = RF_TRY(word_of(text));
  return Ok{};
}

constexpr auto kOptions = [] {
  constexpr std::size_t kCount = std::apply(
      [](const auto&... key) { return ((key.option.help.empty() ? 0U : 1U) + ...); }, kJobKeys);
  std::array<JobOption, kCount> options{};
  std::size_t next = 0;
  for_each_key([&](const auto& key) {
    if (!key.option.help.empty()) options.at(next++) = key.option;
  });
  return options;
}();

Error unknown_key(std::string_view name) {
  std::vector<std::string_view> known;
  for_each_key([&](const auto& key) {
    if (!key.option.key.empty()) known.push_back(key.option.key);
  });
  std::string advice = "jobs.md in the manual lists the keys";
  if (const auto guess = near_miss(name, known)) advice = "did you mean " + quote(*guess) + '?';
  return bad_input("unknown key " + quote(name) + "; " +
                   std::string(advice_on_key(name).value_or(advice)));
}

/// Calls `use` on the row with this name, and returns its result. Empty if there is no such row.
std::optional<Status> with_key(std::string_view name, auto use) {
  std::optional<Status> used;
  for_each_key([&]<class Key>(const Key& key) {
    if constexpr (!kHasSyntax<Key, syntax::None>) {
      if (key.option.key == name) used = use(key);
    }
  });
  return used;
}

/// Applies the word "unlimited", if the key takes it.
template <class Key>
bool read_unlimited(const Key& key, Job& job, std::optional<std::string_view> text) {
  if constexpr (kHasSyntax<Key, syntax::Size, syntax::Count>) {
    if (!key.traits.may_be_unlimited || !text || trim(*text) != "unlimited") return false;
    job.*key.member = kUnlimited;
    return true;
  }
  return false;
}

/// The things that a job gives either as a text or as a file.
constexpr std::array kTextOrFile{std::pair(&Job::stdin_text, &Job::stdin_file),
                                 std::pair(&Job::expect, &Job::expect_file)};

/// Setting the text or the file clears the other, which may have come from the defaults.
void drop_other_form(Job& job, std::string_view name) {
  for (const auto& [text, file] : kTextOrFile) {
    if (name == key_name(text)) (job.*file).clear();
    if (name == key_name(file)) (job.*text).reset();
  }
}

}  // namespace

std::span<const JobOption> job_options() { return kOptions; }

Status set_job_option(Job& job, std::string_view key, std::string_view text) {
  const auto set = with_key(key, [&]<class Key>(const Key& found) -> Status {
    if constexpr (kHasSyntax<Key, syntax::Argv, syntax::Text, syntax::Files>) {
      return unknown_key(key);
    } else {
      if (read_unlimited(found, job, text)) return Ok{};
      drop_other_form(job, key);
      return read_text(typename Key::Syntax(), job.*found.member, text);
    }
  });
  return set ? *set : unknown_key(key);
}

Result<Job> parse_job(std::string_view json, const Job& defaults) {
  JsonReader reader(kMostRequestValues);
  const JsonValue object = RF_TRY(reader.parse_object(json));
  Job job = defaults;
  std::vector<std::string_view> seen;
  for (const JsonValue::Member& member : object.members()) {
    const std::string_view name = member.first;
    if (std::ranges::find(seen, name) != seen.end()) {
      return bad_input("the key " + quote(name) + " is given twice; keep one");
    }
    seen.push_back(name);
    const auto read = with_key(name, [&]<class Key>(const Key& key) -> Status {
      if (member.second.is_null() || read_unlimited(key, job, member.second.string())) return Ok{};
      drop_other_form(job, name);
      return read_json(typename Key::Syntax(), job.*key.member, member.second);
    });
    if (!read) return unknown_key(name);
    if (!*read) return within(name, read->error());
  }
  for (const auto& [text, file] : kTextOrFile) {
    if (object[key_name(text)].is_null() || object[key_name(file)].is_null()) continue;
    return bad_input(quote(key_name(text)) + " and " + quote(key_name(file)) +
                     " exclude each other; keep one");
  }
  RF_CHECK(check_job(job));
  return job;
}

}  // namespace ringfence
