#include "tools/cli/help.hpp"

#include <fmt/format.h>

#include <utility>

#include "ringfence/supervisor.hpp"

namespace ringfence {
namespace {

std::string spelling(const Flag& flag) {
  const std::string name =
      (flag.letter != 0 ? fmt::format("-{}, --", flag.letter) : "    --") + flag.name;
  if (flag.value_is_optional) return name + "[=" + flag.values + ']';
  return flag.values.empty() ? name : name + ' ' + flag.values;
}

std::string help_line(const Flag& flag) {
  if (flag.help.empty()) return {};
  constexpr std::size_t kIndent = 29;
  constexpr std::size_t kWidth = 100;
  std::string text;
  std::string line = fmt::format("  {:<{}} ", spelling(flag), kIndent - 3);
  for (const std::string_view word : split(flag.help, ' ')) {
    if (line.size() + 1 + word.size() > kWidth)
      text += std::exchange(line, std::string(kIndent, ' ')) + '\n';
    line += fmt::format(" {}", word);
  }
  return text + line + '\n';
}

std::string most_used_help(const Usage& usage) {
  std::string text;
  for (const std::string_view name : split(usage.most_used, ' ')) {
    for (const FlagGroup& group : usage.groups) {
      for (const Flag& flag : group.flags) text += flag.name == name ? help_line(flag) : "";
    }
  }
  return text.empty() ? text : "\nMost used:\n" + text;
}

std::vector<Flag> shown_flags(const CommandEntry& entry) {
  std::vector<Flag> shown;
  for (FlagGroup& group : entry.make()->usage().groups) {
    for (Flag& flag : group.flags) {
      if (!flag.help.empty()) shown.push_back(std::move(flag));
    }
  }
  return shown;
}

std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '\\' || letter == '-') {
      escaped += letter == '-' ? "\\-" : "\\e";
    } else if (letter == '\'') {
      escaped += "\\(aq";
    } else {
      escaped += letter;
      if (letter == '\n') escaped += "\\&";
    }
  }
  return escaped + '\n';
}

std::string man_heading(const std::string& name, std::string_view summary) {
  return fmt::format(".TH {} 1 \"\" \"Ringfence {}\"\n.SH NAME\n{} \\- {}\n", name, version(), name,
                     summary);
}

std::string command_man_page(const CommandEntry& entry) {
  const auto command = entry.make();
  const Usage usage = command->usage();
  std::string page = man_heading(fmt::format("ringfence-{}", entry.name), entry.summary);
  page += ".SH SYNOPSIS\n.nf\n" + roff(join(usage.forms, "\n")) + ".fi\n.SH DESCRIPTION\n";
  // An indented line is an item of a list, which roff would otherwise fill into the paragraph.
  for (const std::string_view line : split(usage.description, '\n'))
    page += (line.starts_with(' ') ? ".br\n" : "") + roff(line);
  page += ".SH OPTIONS\n";
  for (const FlagGroup& group : usage.groups) {
    page += ".SS " + group.title + '\n';
    for (const Flag& flag : group.flags) {
      if (!flag.help.empty()) page += ".TP\n.B " + roff(trim(spelling(flag))) + roff(flag.help);
    }
  }
  return page + ".SH EXAMPLES\n.nf\n" + roff(usage.examples) + ".fi\n.SH SEE ALSO\nringfence(1)\n";
}

std::string overview_man_page() {
  std::string page = man_heading("ringfence", "run commands in sandboxes, thousands at a time");
  page += ".SH SYNOPSIS\nringfence COMMAND [options]\n.SH COMMANDS\n";
  for (const CommandEntry& entry : kCommands) {
    page += fmt::format(".TP\n.BR ringfence\\-{} (1)\n{}\n", entry.name, entry.summary);
  }
  return page +
         ".SH ENVIRONMENT\n.TP\n.B RINGFENCE_SHIM\nthe shim to use\n.TP\n.B NO_COLOR\nturns colour "
         "off\n.TP\n.B TMPDIR\nwhere output is spilled\n.SH SEE ALSO\nringfence\\-shim(1), and the "
         "manual in share/doc/ringfence\n";
}

std::string bash_completion() {
  Words names;
  std::string cases;
  for (const CommandEntry& entry : kCommands) {
    names.emplace_back(entry.name);
    Words flags{"--help"};
    for (const Flag& flag : shown_flags(entry)) flags.push_back("--" + flag.name);
    cases += fmt::format("    {}) words='{}' ;;\n", entry.name, join(flags, " "));
  }
  return fmt::format(R"(# shellcheck shell=bash
_ringfence() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ $current == -* ]] || words=
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
    --jail) words='auto namespace landlock none' ;;
    --backend) words='auto io_uring epoll' ;;
    --net) words='none host' ;;
    --format) words='auto json shell' ;;
  esac
  ((COMP_CWORD > 1)) || words='{}'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _ringfence ringfence
)",
                     cases, join(names, " "));
}

std::string zsh_completion() {
  Words names;
  std::string cases;
  for (const CommandEntry& entry : kCommands) {
    names.push_back(shell_quote(fmt::format("{}:{}", entry.name, entry.summary)));
    Words flags;
    for (const Flag& flag : shown_flags(entry)) flags.push_back("--" + flag.name + ':' + flag.help);
    cases += fmt::format("  {}) choices=({}) ;;\n", entry.name, shell_join(flags));
  }
  return fmt::format(R"(#compdef ringfence
local -a choices
case $words[2] in
{}esac
if ((CURRENT == 2)); then
  choices=({})
  _describe command choices
elif [[ $PREFIX == -* ]]; then
  _describe option choices
else
  _files
fi
)",
                     cases, join(names, " "));
}

std::string fish_completion() {
  std::string script;
  for (const CommandEntry& entry : kCommands) {
    script += fmt::format("complete -c ringfence -f -n __fish_use_subcommand -a {} -d {}\n",
                          entry.name, shell_quote(entry.summary));
    for (const Flag& flag : shown_flags(entry)) {
      script += fmt::format(
          "complete -c ringfence -n '__fish_seen_subcommand_from {}' -l {}{} -d {}\n", entry.name,
          flag.name, flag.values.empty() || flag.value_is_optional ? "" : " -r",
          shell_quote(flag.help));
    }
  }
  return script;
}

}  // namespace

std::string overview_help() {
  std::string text = "Usage: ringfence COMMAND [options]\n\n";
  text += "Runs commands in sandboxes, thousands at a time.\n\nCommands:\n";
  for (const CommandEntry& entry : kCommands) {
    text += fmt::format("  {:<8}{}\n", entry.name, entry.summary);
  }
  return text +
         "\nExamples:\n"
         "  ringfence run --timeout 10s --write out -- make\n"
         "  ringfence batch --write . -- gzip -k {} ::: *.log\n"
         "\nRun ringfence COMMAND --help for its options, or ringfence --version for the "
         "release.\n";
}

std::string command_help(const Usage& usage) {
  std::string text = "Usage: " + join(usage.forms, "\n       ") + "\n\n" + usage.description + '\n';
  text += most_used_help(usage);
  for (const FlagGroup& group : usage.groups) {
    text += '\n' + group.title + ":\n";
    for (const Flag& flag : group.flags) text += help_line(flag);
  }
  text += "\nExamples:\n";
  for (const std::string_view line : split(usage.examples, '\n'))
    text += fmt::format("  {}\n", line);
  return text;
}

Result<std::string> generate_file(std::string_view name) {
  if (name == "bash") return bash_completion();
  if (name == "zsh") return zsh_completion();
  if (name == "fish") return fish_completion();
  if (name == "ringfence.1") return overview_man_page();
  for (const CommandEntry& entry : kCommands) {
    if (name == fmt::format("ringfence-{}.1", entry.name)) return command_man_page(entry);
  }
  return bad_input("cannot generate " + quote(name));
}

}  // namespace ringfence
