// A table of parameters, as people and spreadsheets save one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

struct Sheet {
  struct Hints {
    std::optional<char> separator;
    std::vector<std::string> names;  ///< Those that the command uses, which tell the header.
    bool has_header = true;  ///< Otherwise its columns are named column1, column2 and so on.
  };
  /// "-" is stdin.
  static Result<Sheet> read(const std::string& path, const Hints& hints);
  /// An error's message starts with the number of a line, if it has one.
  static Result<Sheet> parse(std::string_view text, const Hints& hints);

  std::vector<std::string> names;
  std::vector<std::vector<std::string>> columns;
  std::string notice;  ///< What was done in doubt.
};

Result<char> parse_separator(std::string_view text);

}  // namespace ringfence
