#include "shim/preload/python_command.hpp"

#include <gtest/gtest.h>

#include "core/support/text.hpp"

namespace ringfence {
namespace {

/// The template's command, the mode, the target and the first argument, or else the refusal.
std::string parsed_python(std::string_view line) {
  const auto words = split(line, ' ');
  const std::vector<std::string> argv(words.begin(), words.end());
  const auto command = PythonCommand::parse(argv);
  if (!command) return command.error().message;
  return join(command->interpreter, " ") + '|' + command->mode + '|' + command->target + '|' +
         join(std::span(argv).subspan(command->first_argument), " ");
}

TEST(PythonCommand, SplitsAsPythonDoes) {
  EXPECT_EQ(parsed_python("python3 a.py -c x"), "python3||a.py|-c x");
  EXPECT_EQ(parsed_python("v/bin/python3.14t -uB -- -a.py"), "v/bin/python3.14t -u -B||-a.py|");
  EXPECT_EQ(parsed_python("python -uWerror -X dev -mpytest -q"),
            "python -u -W error -X dev|-m|pytest|-q");
  EXPECT_EQ(parsed_python("python -Sc pass -m a"), "python -S|-c|pass|-m a");
  EXPECT_EQ(parsed_python("python -W -c a.py"), "python -W -c||a.py|");
}

TEST(PythonCommand, RefusesWhatAForkCouldNotDo) {
  for (const char* line : {"python", "python -", "python -u", "python -c", "python -- -", "pypy3 a",
                           "python3-config a", "ipython a"})
    EXPECT_NE(parsed_python(line).find("not a Python interpreter"), std::string::npos) << line;
  for (const char* line : {"python -i a", "python -ux a", "python --version", "python -h"})
    EXPECT_NE(parsed_python(line).find("option"), std::string::npos) << line;
  EXPECT_EQ(parsed_python("python -c \n\tpass"), "its code after -c is indented");
  EXPECT_EQ(parsed_python("python -c '\xFF'"), "its code after -c is not UTF-8");
}

TEST(PythonCommand, KnowsWhichEntriesCanBeModules) {
  EXPECT_EQ(python_module_file("json"), "json/__init__.py");
  EXPECT_EQ(python_module_file("json.abi3.so"), "json.abi3.so");
  EXPECT_EQ(python_module_file("json.txt"), "");
}

}  // namespace
}  // namespace ringfence
