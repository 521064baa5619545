#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/input/sheet.hpp"

namespace ringfence {

/// Lists of one length, whose items go together.
using LinkedLists = std::vector<std::vector<std::string>>;

/// What becomes of blank lines. Where items go together, to skip one would shift all that follow.
enum class Blanks : unsigned char { skipped, kept_between, kept };
/// For jobs of this many items each.
inline Blanks blanks_for(std::optional<std::size_t> most) {
  return most > 1U ? Blanks::kept_between : Blanks::skipped;
}

bool starts_a_list(const std::string& word);

/// All the items of a template that are known before it runs.
struct ItemLists {
  /// The words from the first ::: on. It reads the files that they name.
  static Result<ItemLists> from_words(std::span<const std::string> words, char delimiter,
                                      Blanks blanks);

  void put_first(Sheet sheet);
  /// The lists that {} covers: the sheet's columns only if there is no other.
  std::size_t item_count() const;

  std::vector<LinkedLists> groups;   ///< Each multiplies the jobs.
  std::vector<std::string> columns;  ///< If any, these name the first group's lists.
  std::vector<std::string> files;    ///< Those that they were read from.
  std::size_t left_out = 0;          ///< Items beyond the end of a list that they are linked to.
};

/// A template's command and lists as the bytes of a file, so that others can run it too.
struct StoredTemplate {
  static Result<StoredTemplate> read(const std::string& path);
  std::string bytes() const;

  std::vector<std::string> command;
  ItemLists lists;
  std::size_t slots = 1;  ///< What -X shares the items among.
};

}  // namespace ringfence
