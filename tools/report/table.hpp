// A table that can be written for a terminal, in Markdown, in LaTeX and in HTML.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ringfence {

/// All its texts are printable, and none is markup.
struct Table {
  std::string title;
  std::vector<std::vector<std::string>> rows;  ///< The first holds the headings.
  std::size_t text_columns = 1;  ///< These are aligned to the left, and the others to the right.
  std::string html_class;
};

enum class Markup : std::uint8_t { terminal, markdown, latex, html };

/// These end in a blank line, so that they can follow one another.
std::string render(const Table& table, Markup markup);
std::string render(const std::vector<std::string>& sentences, Markup markup);

/// One unit for all the times of a column, so that they compare at a glance.
class TimeColumn {
 public:
  /// In seconds.
  TimeColumn() = default;
  explicit TimeColumn(double longest_seconds) : is_short_(longest_seconds < 1) {}

  std::string heading(const std::string& name) const {
    return name + (is_short_ ? " (ms)" : " (s)");
  }
  std::string cell(std::optional<double> seconds) const;

 private:
  bool is_short_ = false;
};

/// For a column whose heading ends in "(MiB)".
std::string mebibytes_cell(std::optional<double> bytes);

}  // namespace ringfence
