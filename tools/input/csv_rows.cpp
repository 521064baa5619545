#include "tools/input/csv_rows.hpp"

#include <csv.h>

#include <utility>

namespace ringfence {
namespace {

class CsvParser {
 public:
  explicit CsvParser(char separator) {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, static_cast<unsigned char>(separator));
    csv_set_blk_size(&parser_, 64U << 10U);
  }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser() { csv_free(&parser_); }

  CsvRows parse(std::string_view text) {
    bool is_sound = true;
    for (std::size_t at = 0; is_sound && at < text.size(); ++at) {
      const bool precedes_line_feed = text[at] == '\r' && text.substr(at + 1).starts_with('\n');
      if (text[at] == '\n' || (text[at] == '\r' && !precedes_line_feed)) ++line_;
      const std::size_t rows = found_.rows.size();
      is_sound = feed(text[at]);
      if (!precedes_line_feed || found_.rows.size() == rows) continue;
      // The two together end one row.
      row_.line = ++line_;
      ++at;
    }
    if (!is_sound || parser_.quoted != 0) found_.bad_quote_at = row_.line;
    return std::move(found_);
  }

 private:
  /// Leniency within quotes would swallow the rows that follow a stray one.
  bool feed(char letter) {
    const bool is_quoted = parser_.quoted != 0;
    csv_set_opts(&parser_, is_quoted ? CSV_REPALL_NL | CSV_STRICT : CSV_REPALL_NL);
    csv_set_space_func(
        &parser_, is_quoted ? +[](unsigned char each) { return each == ' ' ? 1 : 0; }
                            : +[](unsigned char /*each*/) { return 0; });
    return csv_parse(&parser_, &letter, 1, on_cell, on_row_end, this) == 1;
  }

  static void on_cell(void* bytes, std::size_t size, void* self) {
    static_cast<CsvParser*>(self)->row_.cells.emplace_back(static_cast<const char*>(bytes), size);
  }

  static void on_row_end(int /*letter*/, void* self) {
    auto& parser = *static_cast<CsvParser*>(self);
    parser.found_.rows.push_back(std::exchange(parser.row_, {parser.line_}));
  }

  csv_parser parser_{};
  std::uint64_t line_ = 1;
  CsvRow row_{1};
  CsvRows found_;
};

}  // namespace

CsvRows parse_csv(std::string_view text, char separator) {
  return CsvParser(separator).parse(text);
}

}  // namespace ringfence
