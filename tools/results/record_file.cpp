#include "tools/results/record_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kLongestRecord = 0xFFFFFFFF;  // simdjson's limit
/// A stream gets a lower limit than a file, since it may never end.
constexpr std::size_t kLongestStreamedRecord = 128U << 20U;
constexpr std::uint64_t kMostLinesWithoutARecord = 1000;

/// Whether the line could be a truncated record, or NULs left by a power cut. No other text may be
/// cut off the file, since we did not write it.
bool could_be_crash_damage(std::string_view line, bool is_last) {
  constexpr std::string_view kStart = "{\"v\":";
  return line.starts_with(kStart) || line.starts_with(std::string_view("\0\0\0\0", 4)) ||
         (is_last && (kStart.starts_with(line) || line.starts_with("{\"") || line[0] == '\0'));
}

/// No crash leaves such a line: it was edited, or its newline was lost.
bool has_text_after_an_object(std::string_view line) {
  const std::size_t length = json_object_length(line);
  return length > 0 && length < line.size() && line[length] != '\0';
}

bool is_end_of_a_record(std::string_view line) {
  return line.ends_with('}') && line.find("\"refusals\":") != std::string_view::npos;
}

}  // namespace

bool is_torn_record(std::string_view line) {
  return !line.empty() && could_be_crash_damage(line, true) && !has_text_after_an_object(line) &&
         !JsonReader().parse(line);
}

Result<RecordFile> RecordFile::open(const std::string& path) {
  struct stat status {};
  const bool has_an_end =
      (path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) == 0 &&
      S_ISREG(status.st_mode);
  return RecordFile(RF_TRY(
      LineReader::open(path, {.longest = has_an_end ? kLongestRecord : kLongestStreamedRecord})));
}

Error RecordFile::at_line(std::uint64_t line, const Error& error) const {
  return within(lines_.name() + ':' + std::to_string(line), error);
}

void RecordFile::note_damage(std::uint64_t line) {
  if (damaged_++ == 0) first_damaged_line_ = line;
}

Result<std::optional<StoredRecord>> RecordFile::read_document(Document document) {
  auto record = document.problem ? bad_input(*document.problem) : parse_record(document.text);
  if (record) {
    has_records_ = true;
    is_plain_ = is_plain_ && document.offset;
    return std::optional(StoredRecord{std::move(*record), std::move(document)});
  }
  // Valid JSON is not crash damage: it is either no record, or one from a newer release.
  if (!document.problem && JsonReader().parse(document.text))
    return at_line(document.line, record.error());
  note_damage(document.line);
  if (!doubt_ && !is_end_of_a_record(trim(document.text)))
    doubt_ = at_line(document.line, record.error());
  return std::optional<StoredRecord>();
}

Result<std::optional<StoredRecord>> RecordFile::read_line(const Line& line) {
  if (line.too_long) {
    return at_line(line.number, bad_input("the line is longer than the limit for a record: 128 MiB "
                                          "from a pipe or a device, and 4 GiB from a file"));
  }
  lacks_last_newline_ = !line.terminated;
  if (is_insignificant(line.text) && is_end_of_a_record(line.text)) note_damage(line.number);
  if (is_plain_ && !splitter_.has_array() && !line.text.empty() &&
      could_be_crash_damage(line.text, !line.terminated)) {
    // The common case: one whole record on its line.
    if (auto record = parse_record(line.text)) {
      has_records_ = true;
      return std::optional(
          StoredRecord{std::move(*record), {std::string(line.text), line.number, {}, line.offset}});
    }
    if (is_torn_record(line.text)) {
      note_damage(line.number);
      if (!line.terminated) torn_at_ = line.offset;
      return std::optional<StoredRecord>();
    }
  }
  splitter_.feed(line);
  return std::optional<StoredRecord>();
}

Result<std::optional<StoredRecord>> RecordFile::next() {
  while (true) {
    std::optional<StoredRecord> stored;
    auto document = splitter_.take();
    // If the file has other text and no record at all, the user probably named the wrong file.
    const bool is_decided = (at_end_ && !document) || damaged_ > kMostLinesWithoutARecord;
    if (doubt_ && !has_records_ && is_decided) return *doubt_;
    if (document) {
      stored = RF_TRY(read_document(std::move(*document)));
    } else if (at_end_) {
      return stored;
    } else if (const auto line = RF_TRY(lines_.next())) {
      stored = RF_TRY(read_line(*line));
    } else {
      at_end_ = true;
      splitter_.finish();
    }
    if (stored) return stored;
  }
}

std::optional<std::string> RecordFile::damage() const {
  if (damaged_ == 0) return std::nullopt;
  return lines_.name() + ':' + std::to_string(first_damaged_line_) + ": skipped " +
         counted(damaged_, "record") + " damaged or cut short, as by a crash or a full disk";
}

}  // namespace ringfence
