// `report --extract NAME=REGEX`: columns whose values come from each job's stdout.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/support/json_writer.hpp"
#include "ringfence/record.hpp"

namespace re2 {
class RE2;
}

namespace ringfence {

/// One value for each column. It is empty if the column's pattern did not match.
using Extracted = std::vector<std::optional<std::string>>;

/// Writes an object with the values by their names.
void write_extracted(JsonWriter& json, const std::vector<std::string>& names,
                     const Extracted& values);

class Extractor {
 public:
  /// Adds a column, from the text NAME=REGEX.
  Status add(std::string_view option);
  const std::vector<std::string>& names() const { return names_; }

  /// Call before each pass over the jobs, so that `warnings` counts each job once.
  void begin_pass();
  Extracted values_of(const Record& job);
  /// Says where a value may be missing or wrong, since the stdout could not all be searched.
  std::vector<std::string> warnings() const;

 private:
  enum class Gap : std::uint8_t { not_kept, file_is_gone, file_has_changed, no_match, early_match };
  struct GapCount {
    std::uint64_t jobs = 0;
    std::string first_id;
  };

  /// Returns the next piece of a text, or an empty one at its end.
  using Pieces = std::function<std::string_view()>;

  void search(const Pieces& next_piece, Extracted& values) const;
  void search(std::string_view text, Extracted& values) const;
  void search_both_ends(const Record& job, Extracted& values);
  void search_file(const Record& job, Extracted& values);
  void note(Gap gap, const Record& job);

  std::vector<std::string> names_;
  std::vector<std::shared_ptr<const re2::RE2>> patterns_;
  std::vector<bool> has_matched_;
  std::array<GapCount, 5> gaps_;  // Indexed by `Gap`.
  std::string piece_;
};

}  // namespace ringfence
