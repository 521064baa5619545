// Reads the CSV or TSV file of --sheet, and guesses its separator and its header row.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ringfence/result.hpp"

namespace ringfence {

struct Sheet {
  struct Hints {
    std::optional<char> separator;
    std::vector<std::string> names;  ///< The command's column names, which identify the header.
    bool has_header = true;  ///< If false, the columns are named column1, column2 and so on.
  };
  /// "-" is stdin.
  static Result<Sheet> read(const std::string& path, const Hints& hints);
  /// An error's message starts with the number of a line, if it has one.
  static Result<Sheet> parse(std::string_view text, const Hints& hints);

  std::vector<std::string> names;
  std::vector<std::vector<std::string>> columns;
  std::string notice;  ///< A warning about what had to be guessed, or empty.
};

Result<char> parse_separator(std::string_view text);

}  // namespace ringfence
