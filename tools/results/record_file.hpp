#pragma once

#include <optional>
#include <string>

#include "ringfence/record.hpp"
#include "tools/input/json_splitter.hpp"

namespace ringfence {

struct StoredRecord {
  Record record;
  Document document;
};

/// Whether a last line that lacks its newline is what a crash left of a record, and may be cut off.
bool is_torn_record(std::string_view line);

/// Reads a results file, and skips damaged lines.
class RecordFile {
 public:
  static Result<RecordFile> open(const std::string& path);

  Result<std::optional<StoredRecord>> next();

  /// A warning if any lines were skipped. Call it after the last record.
  std::optional<std::string> damage() const;
  /// Where the last line starts, if it was cut short.
  std::optional<std::uint64_t> torn_at() const { return torn_at_; }
  bool lacks_last_newline() const { return lacks_last_newline_; }
  /// Whether records can be added by appending lines.
  bool is_plain() const { return is_plain_ && !splitter_.has_array() && lines_.is_plain(); }
  bool is_file() const { return lines_.is_file(); }

 private:
  explicit RecordFile(LineReader lines) : lines_(std::move(lines)) {}

  // Each returns a record, or nothing if its argument does not yield one.
  Result<std::optional<StoredRecord>> read_line(const Line& line);
  Result<std::optional<StoredRecord>> read_document(Document document);
  void note_damage(std::uint64_t line);
  Error at_line(std::uint64_t line, const Error& error) const;

  LineReader lines_;
  JsonSplitter splitter_;
  std::optional<std::uint64_t> torn_at_;
  std::uint64_t damaged_ = 0;
  std::uint64_t first_damaged_line_ = 0;
  std::optional<Error> doubt_;  // The error for the first text that is no part of a record.
  bool has_records_ = false;
  bool lacks_last_newline_ = false;
  bool is_plain_ = true;
  bool at_end_ = false;
};

}  // namespace ringfence
