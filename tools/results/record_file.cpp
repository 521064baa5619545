#include "tools/results/record_file.hpp"

#include "core/support/json_reader.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/cli/console.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kLongestRecord = 0xFFFFFFFF;  // simdjson's limit

/// A record cut short, or blocks that a power cut left unwritten. Any other text is not ours to
/// step over, let alone to cut off: the user may have named the wrong file.
bool could_be_crash_damage(std::string_view line, bool is_last) {
  constexpr std::string_view kStart = "{\"v\":";
  return line.starts_with(kStart) || line.starts_with(std::string_view("\0\0\0\0", 4)) ||
         (is_last && (kStart.starts_with(line) || line.starts_with("{\"") || line[0] == '\0'));
}

}  // namespace

Result<RecordFile> RecordFile::open(const std::string& path) {
  return RecordFile(RF_TRY(LineReader::open(path, {.longest = kLongestRecord})));
}

Result<std::optional<StoredRecord>> RecordFile::next() {
  while (true) {
    if (auto document = splitter_.take()) {
      auto record =
          document->problem ? bad_input(*document->problem) : parse_record(document->text);
      if (!record)
        return within(lines_.name() + ':' + std::to_string(document->line), record.error());
      is_plain_ = is_plain_ && document->offset;
      return std::optional(StoredRecord{std::move(*record), std::move(*document)});
    }
    if (at_end_) return std::optional<StoredRecord>();
    const auto line = RF_TRY(lines_.next());
    at_end_ = !line;
    if (at_end_) {
      splitter_.finish();
      continue;
    }
    lacks_last_newline_ = !line->terminated;
    if (line->text.starts_with('[')) is_plain_ = false;
    if (is_plain_ && !line->text.empty() && could_be_crash_damage(line->text, !line->terminated)) {
      // The common case: one whole record on its line.
      auto record = parse_record(line->text);
      if (record) {
        return std::optional(StoredRecord{
            std::move(*record), {std::string(line->text), line->number, {}, line->offset}});
      }
      if (!JsonReader().parse(line->text)) {
        if (damaged_++ == 0) first_damaged_line_ = line->number;
        if (!line->terminated) torn_at_ = line->offset;
        continue;
      }
    }
    splitter_.feed(*line);
  }
}

std::optional<std::string> RecordFile::damage() const {
  if (damaged_ == 0) return std::nullopt;
  return lines_.name() + ':' + std::to_string(first_damaged_line_) + ": skipped " +
         counted(damaged_, "record") + " cut short by a crash or a full disk";
}

}  // namespace ringfence
