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

/// Takes a quoted stretch, whose opening quote is gone already.
void take_quoted(std::string_view& line, char quote_mark, std::string& word) {
  for (; !line.empty() && line[0] != quote_mark; line.remove_prefix(1)) {
    if (quote_mark == '"' && (line.starts_with("\\\"") || line.starts_with("\\\\")))
      line.remove_prefix(1);
    word += line[0];
  }
  if (!line.empty()) line.remove_prefix(1);
}

std::string take_operator(std::string_view& line) {
  const bool redirects = line[0] == '<' || line[0] == '>';
  const bool is_double = line.starts_with("&&") || line.starts_with("||");
  const std::size_t size = redirects   ? std::min(line.find_first_not_of("<>&|"), line.size())
                           : is_double ? 2
                                       : 1;
  std::string word = '\0' + std::string(line.substr(0, size));
  line.remove_prefix(size);
  return word;
}

std::string take_word(std::string_view& line) {
  constexpr std::string_view kEnds = " \t\n;&|()<>`";
  std::string word;
  while (!line.empty() && kEnds.find(line[0]) == std::string_view::npos) {
    const char letter = line[0];
    line.remove_prefix(1);
    if (letter == '\'' || letter == '"') {
      take_quoted(line, letter, word);
    } else if (letter == '\\' && !line.empty()) {
      word += line[0];
      line.remove_prefix(1);
    } else {
      word += letter;
    }
  }
  return word;
}

/// The name in `$NAME` or `${NAME}`, and the length of the whole. The name is empty if there is
/// none.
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

std::vector<std::string> shell_command(std::vector<std::string> shell, const std::string& line) {
  // Otherwise the shell would take a line that starts with a dash for its own options.
  shell.push_back(line.find_first_of("-+") == 0 ? ' ' + line : line);
  return shell;
}

bool is_among(std::string_view word, std::string_view list) {
  for (std::size_t at = list.find(word); !word.empty() && at != std::string_view::npos;
       at = list.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && std::min(list.find(' ', at), list.size()) == end)
      return true;
  }
  return false;
}

std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words;
  while (!line.empty()) {
    if (line[0] == ' ' || line[0] == '\t') {
      line.remove_prefix(1);
    } else if (line[0] == '#') {
      line.remove_prefix(std::min(line.find('\n'), line.size()));
    } else if (std::string_view("\n;&|()<>`").find(line[0]) != std::string_view::npos) {
      words.push_back(take_operator(line));
    } else {
      std::string word = take_word(line);
      const bool is_descriptor =
          (line.starts_with('<') || line.starts_with('>')) && to_number<int>(word);
      if (!is_descriptor) words.push_back(std::move(word));
    }
  }
  return words;
}

std::set<std::string> possible_paths(std::span<const std::string> argv) {
  std::set<std::string> paths;
  const auto add = [&](const std::string& word) {
    for (std::string path : {word, word.substr(word.find('=') + 1)}) {
      if (!path.empty() && !path.starts_with('\0')) paths.insert(std::move(path));
    }
  };
  for (const std::string& argument : argv) {
    add(argument);
    std::string line = argument;
    // So that the word before a backquote does not look complete.
    for (std::size_t at = line.find('`'); at != std::string::npos; at = line.find('`', at + 2))
      line.insert(at, "$");
    std::ranges::for_each(shell_words(argument), add);
    if (line != argument) std::ranges::for_each(shell_words(line), add);
  }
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
  std::vector<std::string> words = shell_words(line.substr(0, kMostBytesRead));
  words.resize(std::min(words.size(), kMostWordsRead));
  std::vector<SimpleCommand> commands(1);
  std::string redirection;
  for (std::string& word : words) {
    SimpleCommand& command = commands.back();
    if (!word.starts_with('\0')) {
      const std::string kind = std::exchange(redirection, {});
      if (kind.ends_with('&')) continue;
      command.may_be_skipped |= command.words.empty() && is_among(word, "then do");
      (kind.empty()  ? command.words
       : kind == "<" ? command.inputs
                     : command.outputs)
          .push_back(std::move(word));
    } else if (word.substr(1).starts_with("<<")) {
      break;  // What follows may be text.
    } else if (word[1] == '<' || word[1] == '>') {
      redirection = word.substr(1);
    } else {
      redirection.clear();
      const bool is_over = !command.words.empty() && is_among(command.words[0], "exit case");
      commands.push_back({.may_be_skipped = command.may_be_skipped || is_over || word.size() > 2});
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
