#include "core/support/shell_words.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

constexpr std::size_t kMostWordsRead = 256;
constexpr std::size_t kMostBytesRead = 16U << 10U;

/// What a backslash and the character after it stand for.
std::string_view unescaped(std::string_view pair, Quoting quoting) {
  const bool drops_backslash = quoting == Quoting::none || pair.find_first_of("\"\\$`", 1) == 1;
  return pair.size() == 2 && drops_backslash ? pair.substr(1) : pair;
}

/// Adds an operator, joining the characters of ones such as && and >>. Drops the 2 of 2>.
void add_operator(std::vector<ShellWord>& words, std::string_view text, bool touches_last) {
  if (touches_last && words.back().is_operator) {
    std::string& last = words.back().text;
    const bool joins = last.find_first_of("<>") == 0 ? text.find_first_of("<>&|") == 0
                                                     : last == text && is_among(text, "& |");
    if (joins) return void(last += text);
  } else if (touches_last && text.find_first_of("<>") == 0 && to_number<int>(words.back().text)) {
    words.pop_back();
  }
  words.push_back({std::string(text), true});
}

/// The name in a leading `$NAME` or `${NAME}` (empty if none), and the length of that reference.
std::pair<std::string_view, std::size_t> variable_at_start(std::string_view text) {
  if (!text.starts_with('$')) return {};
  const std::size_t begin = text.starts_with("${") ? 2 : 1;
  std::size_t end = begin;
  while (end < text.size() &&
         (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_'))
    ++end;
  if (begin == 2 && !text.substr(end).starts_with('}')) return {};
  return {text.substr(begin, end - begin), end + begin - 1};
}

void drop_wrappers(std::vector<std::string>& words) {
  bool is_wrapped = false;
  const auto comes_before_program = [&](const std::string& word) {
    if (is_among(last_name(word), "env exec time nice nohup timeout stdbuf xargs"))
      return is_wrapped = true;
    if (is_wrapped && !word.empty() &&
        (word[0] == '-' || std::isdigit(static_cast<unsigned char>(word[0])) != 0))
      return true;
    return is_among(word, "if then elif else while until do ! {") ||
           (word.find('=') != std::string::npos && word.find('=') < word.find('/'));
  };
  words.erase(words.begin(), std::ranges::find_if_not(words, comes_before_program));
}

}  // namespace

std::set<std::string> possible_paths(std::span<const std::string> argv,
                                     const VariableLookup& value_of) {
  std::set<std::string> paths;
  for (const std::string& word : possible_paths(argv))
    paths.insert({word, with_variables_expanded(word, value_of)});
  return paths;
}

std::vector<std::string> shell_command(std::vector<std::string> shell, const std::string& line) {
  // Otherwise the shell would take a line that starts with a dash for its own options.
  shell.push_back(line.find_first_of("-+") == 0 ? ' ' + line : line);
  return shell;
}

ShellWords split_line(std::string_view line, ShellDialect dialect) {
  using enum ShellToken::Kind;
  ShellScanner scanner(dialect);
  std::vector<ShellWord> words;
  for (bool touches_last = false; !line.empty();) {
    const ShellToken token = scanner.take(line);
    if (token.text == "\\\n") continue;
    if (token.kind != blank && token.kind != operation) {
      if (!touches_last || words.back().is_operator) words.emplace_back();
      words.back().text += token.kind == escape         ? unescaped(token.text, scanner.quoting())
                           : token.kind == substitution ? "$"
                           : token.kind == quote        ? ""
                                                        : token.text;
    }
    if (token.kind >= operation) add_operator(words, token.text, touches_last);
    touches_last = token.kind != blank;
  }
  return {std::move(words), scanner.has_open_quote()};
}

Result<std::vector<std::string>> split_words(std::string_view line, ShellDialect dialect) {
  ShellWords split = split_line(line, dialect);
  if (split.has_open_quote) return bad_input(quote(line) + " has a quote that is not closed");
  std::vector<std::string> words;
  for (ShellWord& word : split.words) {
    if (word.is_operator && word.text != "\n")
      return bad_input(quote(word.text) + " means something to a shell; put it in quotes");
    if (!word.is_operator) words.push_back(std::move(word.text));
  }
  return words;
}

std::set<std::string> possible_paths(std::span<const std::string> argv) {
  std::set<std::string> paths;
  const auto add = [&](const std::string& word) {
    paths.insert({word, word.substr(word.find('=') + 1)});
  };
  for (const std::string& argument : argv) {
    add(argument);
    if (argument.find_first_of(" \t\n;&|<>()`'\"\\") == std::string::npos) continue;
    for (const ShellWord& word : split_line(argument).words) {
      if (!word.is_operator) add(word.text);
    }
  }
  paths.erase("");
  return paths;
}

std::string with_variables_expanded(std::string_view word, const VariableLookup& value_of) {
  const auto home = word.starts_with("~/") ? value_of("HOME") : std::nullopt;
  std::string expanded(home.value_or(""));
  if (home) word.remove_prefix(1);
  while (!word.empty()) {
    const auto [name, length] = variable_at_start(word);
    const auto value = name.empty() ? std::nullopt : value_of(name);
    expanded += value.value_or(word.substr(0, 1));
    word.remove_prefix(value ? length : 1);
  }
  return expanded;
}

std::vector<SimpleCommand> commands_in(std::string_view line) {
  std::vector<ShellWord> words = split_line(line.substr(0, kMostBytesRead)).words;
  words.resize(std::min(words.size(), kMostWordsRead));
  std::vector<SimpleCommand> commands(1);
  std::string redirection;
  for (auto& [word, is_operator] : words) {
    SimpleCommand& command = commands.back();
    if (!is_operator) {
      const std::string kind = std::exchange(redirection, {});
      if (kind.ends_with('&')) continue;
      command.may_be_skipped |= command.words.empty() && is_among(word, "then do");
      (kind.empty()  ? command.words
       : kind == "<" ? command.inputs
                     : command.outputs)
          .push_back(std::move(word));
    } else if (word.starts_with("<<")) {
      break;  // What follows may be the text of a here-document.
    } else if (word[0] == '<' || word[0] == '>') {
      redirection = word;
    } else {
      redirection.clear();
      const bool is_over = !command.words.empty() && is_among(command.words[0], "exit case");
      commands.push_back(
          {.may_be_skipped = command.may_be_skipped || is_over || is_among(word, "&& ||")});
    }
  }
  for (SimpleCommand& command : commands) drop_wrappers(command.words);
  std::erase_if(commands, [](const SimpleCommand& command) {
    return command.words.empty() && command.inputs.empty() && command.outputs.empty();
  });
  return commands;
}

std::vector<SimpleCommand> commands_of(std::span<const std::string> argv) {
  argv = argv.first(std::min(argv.size(), kMostWordsRead));
  std::vector<std::string> words(argv.begin(), argv.end());
  drop_wrappers(words);
  if (words.size() >= 3 && is_among(last_name(words[0]), "sh bash dash zsh ksh") &&
      words[1].starts_with('-') && !words[1].starts_with("--") && words[1].ends_with('c'))
    return commands_in(words[words[2] == "--" && words.size() > 3 ? 3 : 2]);
  return {{std::move(words)}};
}

}  // namespace ringfence
