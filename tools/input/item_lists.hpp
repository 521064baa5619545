#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/input/sheet.hpp"

namespace ringfence {

/// Lists of equal length that advance together: `::: a b :::+ 1 2` gives (a, 1) and (b, 2).
using LinkedLists = std::vector<std::vector<std::string>>;

/// What happens to blank lines. Where items are grouped or linked, skipping one would misalign the
/// rest. `kept_between` drops only the blank lines at the end.
enum class Blanks : unsigned char { skipped, kept_between, kept };
/// The rule for jobs that take `most` items each (-n).
inline Blanks blanks_for(std::optional<std::size_t> most) {
  return most > 1U ? Blanks::kept_between : Blanks::skipped;
}

bool starts_a_list(const std::string& word);

/// All the items of a template that are known before it runs.
struct ItemLists {
  /// Parses the words from the first ::: on, and reads the files that they name.
  static Result<ItemLists> from_words(std::span<const std::string> words, char delimiter,
                                      Blanks blanks);

  void put_first(Sheet sheet);
  /// The number of lists that {} covers. A sheet's columns count only if there is no other list.
  std::size_t item_count() const;

  std::vector<LinkedLists> groups;   ///< The jobs are the product of the groups.
  std::vector<std::string> columns;  ///< A sheet's names for the first group's lists.
  std::vector<std::string> files;    ///< The files that the lists were read from.
  std::size_t left_out = 0;          ///< Items dropped because a linked list was shorter.
};

/// A template's command and lists, saved in a file so that other processes can run it too.
struct StoredTemplate {
  static Result<StoredTemplate> read(const std::string& path);
  std::string bytes() const;

  std::vector<std::string> command;
  ItemLists lists;
  std::size_t slots = 1;  ///< The number of jobs among which -X shares the items.
};

}  // namespace ringfence
