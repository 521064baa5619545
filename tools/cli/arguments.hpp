// Describes a command's options as a `Usage`, and parses a command line against that.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/support/text.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

using Words = std::vector<std::string>;

struct Flag {
  std::string name;
  char letter = 0;
  std::string values;  ///< The names of its values, separated by spaces, as in "FROM TO".
  std::string help;    ///< If this is empty, the option is left out of the help.
  std::function<Status(const Words&)> apply;
  bool value_is_optional = false;  ///< An optional value can only be given as --name=VALUE.
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Usage {
  Words forms;
  std::string description;
  std::vector<FlagGroup> groups;
  std::string examples;
  bool takes_a_command = false;   ///< Options end at the first operand.
  bool takes_a_template = false;  ///< Options end at the first operand if a ::: list follows.
  std::string most_used;          ///< The names of the options that the help opens with.
};

struct Arguments {
  Words operands;
  bool had_separator = false;        ///< Whether the command line had a "--".
  std::size_t before_separator = 0;  ///< The number of operands before the "--".
  bool wants_help = false;
  std::vector<Words> given;  ///< Each option, as its long name and then its values.
};

/// Applies the options in `words`, and returns the rest.
Result<Arguments> parse_arguments(const Usage& usage, const Words& words);

Flag switch_flag(std::string name, char letter, std::string help, bool& target);
Flag text_flag(std::string name, char letter, std::string value, std::string help,
               std::string& target);
Flag list_flag(std::string name, char letter, std::string value, std::string help, Words& target);

template <class Target, class Parse>
Flag parsed_flag(std::string name, char letter, std::string value, std::string help, Target& target,
                 Parse parse) {
  return {std::move(name), letter, std::move(value), std::move(help),
          [&target, parse](const Words& values) -> Status {
            auto parsed = parse(values[0]);
            if (!parsed) return parsed.error();
            target = std::move(*parsed);
            return Ok{};
          }};
}

Result<std::size_t> parse_whole(std::string_view text);
Result<std::size_t> parse_positive(std::string_view text);

/// Returns a parser that accepts one of `names`, and yields that name's index as a `Choice`.
template <class Choice>
auto one_of(Words names) {
  return [names = std::move(names)](std::string_view text) -> Result<Choice> {
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (names[index] == text) return static_cast<Choice>(index);
    }
    return bad_input(quote(text) + " is not one of " + join(names, ", "));
  };
}

}  // namespace ringfence
