#include "core/support/shell_words.hpp"

#include <gtest/gtest.h>

#include "core/view/interpreter.hpp"

namespace ringfence {
namespace {

using SimpleCommands = std::vector<SimpleCommand>;

TEST(CommandWords, ALineFallsIntoCommandsWithTheirRedirections) {
  EXPECT_EQ(commands_in(R"(A=1 env -i sort 'a b'\; <in 2>&1 >>"o \"t" | if wc; then :; fi # rm x)"),
            (SimpleCommands{{{"sort", "a b;"}, {"in"}, {"o \"t"}},
                            {{"wc"}},
                            {{":"}, {}, {}, true},
                            {{"fi"}, {}, {}, true}}));
  EXPECT_EQ(commands_in("a | b && c; d"),
            (SimpleCommands{{{"a"}}, {{"b"}}, {{"c"}, {}, {}, true}, {{"d"}, {}, {}, true}}));
  EXPECT_EQ(commands_in("cat <<END\nrm x\nEND"), SimpleCommands{{{"cat"}}});
  EXPECT_EQ(commands_in("'unclosed"), SimpleCommands{{{"unclosed"}}});
}

TEST(CommandWords, PlainWordsKeepWhatOnlyAShellWouldActOn) {
  using Texts = std::vector<std::string>;
  EXPECT_EQ(*split_words(R"(a\ b "$(c) \$\n" '' d;#e)", ShellDialect::words),
            (Texts{"a b", R"($(c) $\n)", "", "d;#e"}));
  EXPECT_EQ(*split_words("a # b\nc\\\nd", ShellDialect::sh), (Texts{"a", "cd"}));
  EXPECT_FALSE(split_words("a; b", ShellDialect::sh));
  EXPECT_FALSE(split_words("a 'b", ShellDialect::words));
}

TEST(CommandWords, PathsAreFoundWithinSubstitutionsAndQuotes) {
  const auto paths =
      possible_paths(std::vector<std::string>{R"x(a "$(cat '/b c')" /d-`e` --f=/g)x"});
  for (const char* path : {"/b c", "/d-$", "/g"}) EXPECT_TRUE(paths.contains(path)) << path;
}

TEST(CommandWords, OnlyAShellsLineIsRead) {
  const std::vector<std::string> shell{"timeout", "5", "/bin/bash", "-ec", "a > b"};
  const std::vector<std::string> other{"python3", "-c", "a > b"};
  EXPECT_EQ(commands_of(shell), (SimpleCommands{{{"a"}, {}, {"b"}}}));
  EXPECT_EQ(commands_of(other), SimpleCommands{{other}});
}

TEST(CommandWords, AScriptsRunnerIsWhatEnvLooksUp) {
  EXPECT_EQ(script_runner_of("#!/usr/bin/env -S node --x\nrest"), "node");
  EXPECT_EQ(script_runner_of("#! /bin/sh"), "/bin/sh");
  EXPECT_EQ(script_runner_of("#!\n"), "");
}

TEST(CommandWords, OnlyKnownVariablesAreExpanded) {
  const auto expanded = [](const std::string& word) {
    return with_variables_expanded(word, [](std::string_view name) {
      return name == "HOME" ? std::optional<std::string_view>("/h") : std::nullopt;
    });
  };
  for (const char* word : {"~/a", "$HOME/a", "${HOME}/a"}) EXPECT_EQ(expanded(word), "/h/a");
  EXPECT_EQ(expanded(".$HOME$X${HOME}s"), "./h$X/hs");
  for (const char* word : {"", "$", "${", "${HOME", "${HOME%a}", "$HOMES", "a~/", "~a/"})
    EXPECT_EQ(expanded(word), word);
}

}  // namespace
}  // namespace ringfence
