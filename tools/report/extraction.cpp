#include "tools/report/extraction.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "core/os/file_identity.hpp"
#include "core/os/files_stamp.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

/// A text is searched a piece at a time, and this much of the last piece stays for the next.
constexpr std::size_t kLongestMatch = 64U << 10U;
constexpr std::size_t kSearchedAtOnce = 1U << 20U;

/// The first group that took part in the match, so that each tool can have an alternative of its
/// own. Without one, it is the whole match.
std::string value_of_match(const RE2& pattern, re2::StringPiece text, std::size_t start) {
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(pattern.NumberOfCapturingGroups()) +
                                       1);
  pattern.Match(text, start, text.size(), RE2::ANCHOR_START, groups.data(),
                static_cast<int>(groups.size()));
  const auto found = std::find_if(groups.begin() + 1, groups.end(),
                                  [](const auto& group) { return group.data() != nullptr; });
  const re2::StringPiece value = found != groups.end() ? *found : groups[0];
  return std::string(trim({value.data(), value.size()}));
}

/// Takes the matches that start from `from` on and before `until`. Returns where to go on.
std::size_t take_matches(const RE2& pattern, std::string_view whole, std::size_t from,
                         std::size_t until, std::optional<std::string>& value) {
  const re2::StringPiece text(whole.data(), whole.size());
  std::optional<std::size_t> last;
  re2::StringPiece match;
  while (from < until && pattern.Match(text, from, text.size(), RE2::UNANCHORED, &match, 1)) {
    const auto start = static_cast<std::size_t>(match.data() - text.data());
    if (start >= until) break;
    // A pattern such as \d* matches nothing everywhere, which must not replace a real match.
    if (!match.empty()) last = start;
    from = start + std::max<std::size_t>(match.size(), 1);
  }
  if (last) value = value_of_match(pattern, text, *last);
  return std::max(from, until);
}

/// Turns CR LF into a newline, and a lone CR too, with which programs redraw a line of progress.
void append_with_newlines(std::string& text, std::string_view piece, bool& is_after_return) {
  while (!piece.empty()) {
    if (is_after_return && piece[0] == '\n') piece.remove_prefix(1);
    const std::size_t end = piece.find('\r');
    text += piece.substr(0, end);
    is_after_return = end != std::string_view::npos;
    if (!is_after_return) return;
    text += '\n';
    piece.remove_prefix(end + 1);
  }
}

/// Opens the job's `stdout_file`, if it is as the job left it.
Fallible<Fd> open_unchanged(const std::string& path, const Record& job) {
  if (is_special_file(path)) return os_error(Stage::input, "open", path, ESTALE);
  auto file = open_at(AT_FDCWD, path, O_RDONLY);
  FilesSnapshot snapshot;
  if (file) snapshot.add(file->get());
  if (!file || !job.stdout_stamp || snapshot.text() == job.stdout_stamp) return file;
  return os_error(Stage::input, "open", path, ESTALE);
}

}  // namespace

void write_extracted(JsonWriter& json, const std::vector<std::string>& names,
                     const Extracted& values) {
  json.open('{');
  for (std::size_t column = 0; column < names.size(); ++column)
    json.field(names[column], values.at(column));
  json.close('}');
}

Status Extractor::add(std::string_view option) {
  const std::size_t equals = option.find('=');
  if (equals == std::string_view::npos || equals == 0 || equals + 1 == option.size())
    return bad_input(quote(option) + R"( is not NAME=REGEX, as in 'conflicts=conflicts: (\d+)')");
  const std::string name(option.substr(0, equals));
  if (std::ranges::count(names_, name) > 0)
    return bad_input(quote(name) + " is given twice; join its patterns with |");
  const std::string text(option.substr(equals + 1));
  RE2::Options options;
  options.set_log_errors(false);
  if (const RE2 alone(text, options); !alone.ok()) {
    const bool is_perls = alone.error_code() == RE2::ErrorBadPerlOp ||
                          alone.error_code() == RE2::ErrorBadEscape ||
                          alone.error_code() == RE2::ErrorBadNamedCapture;
    return bad_input("the pattern for " + quote(name) + " is not valid: " + alone.error() +
                     (is_perls ? "; RE2 has no look-around and no back-references, so put the "
                                 "wanted part in ( )"
                               : "; for a character that stands for itself, put \\ before it"));
  }
  names_.push_back(name);
  patterns_.push_back(std::make_shared<const RE2>("(?m)" + text, options));
  return Ok{};
}

void Extractor::begin_pass() {
  gaps_ = {};
  has_matched_.assign(names_.size(), false);
}

void Extractor::search(const Pieces& next_piece, Extracted& values) const {
  std::string text;
  std::vector<std::size_t> places(patterns_.size());
  bool is_after_return = false;
  for (bool is_whole = false; !is_whole;) {
    const std::string_view piece = next_piece();
    is_whole = piece.empty();
    append_with_newlines(text, piece, is_after_return);
    if (!is_whole && text.size() <= kLongestMatch) continue;
    const std::size_t until = text.size() - (is_whole ? 0 : kLongestMatch);
    for (std::size_t column = 0; column < patterns_.size(); ++column)
      places[column] =
          take_matches(*patterns_[column], text, places[column], until, values[column]);
    // One byte stays before the rest, for ^ and \b to look at.
    const std::size_t dropped = std::max<std::size_t>(until, 1) - 1;
    text.erase(0, dropped);
    for (std::size_t& place : places) place -= dropped;
  }
}

void Extractor::search(std::string_view text, Extracted& values) const {
  const auto next_piece = [&text] {
    const std::string_view piece = text.substr(0, kSearchedAtOnce);
    text.remove_prefix(piece.size());
    return piece;
  };
  search(next_piece, values);
}

/// A record keeps the two ends of a long stream, joined. The lines that were cut are left out,
/// since a part of a number would look like a whole one.
void Extractor::search_both_ends(const Record& job, Extracted& values) {
  const std::string_view kept = *job.out.kept;
  const auto whole_lines = [](std::string_view text) {
    return text.substr(0, text.rfind('\n') + 1);
  };
  const std::size_t seam = kept.size() - kept.size() / 2;
  std::string_view end = kept.substr(std::min(kept.find('\n', seam), kept.size()));
  if (job.limit == Limit::output_max) end = whole_lines(end);
  search(end, values);
  const auto missing = [&] { return std::count(values.begin(), values.end(), std::nullopt); };
  const auto missing_at_end = missing();
  if (missing_at_end == 0) return;
  Extracted early(values.size());
  search(whole_lines(kept.substr(0, seam)), early);
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (!values[column]) values[column] = std::move(early[column]);
  }
  if (missing() > 0) note(Gap::no_match, job);
  if (missing() < missing_at_end) note(Gap::early_match, job);
}

void Extractor::search_file(const Record& job, Extracted& values) {
  const std::string& path = *job.stdout_file;
  auto file = open_unchanged(path, job);
  // The study's directory may have been moved, and we may be in it.
  if (!file && job.cwd && is_beneath(path, *job.cwd)) {
    if (auto moved = open_unchanged('.' + moved_path(path, *job.cwd, "/"), job))
      file = std::move(moved);
  }
  if (!file)
    return note(file.error().code == ESTALE ? Gap::file_has_changed : Gap::file_is_gone, job);
  ssize_t count = 0;
  piece_.resize(kSearchedAtOnce);
  const auto next_piece = [&] {
    count = read(file->get(), piece_.data(), piece_.size());
    return std::string_view(piece_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  };
  search(next_piece, values);
  if (count == 0) return;
  values.assign(values.size(), std::nullopt);
  note(Gap::file_is_gone, job);
}

Extracted Extractor::values_of(const Record& job) {
  Extracted values(names_.size());
  if (names_.empty() || !job.started_at) return values;
  if (job.stdout_file) {
    search_file(job, values);
  } else if (!job.out.kept) {
    note(Gap::not_kept, job);
  } else if (job.out.truncated) {
    search_both_ends(job, values);
  } else {
    search(*job.out.kept, values);
  }
  for (std::size_t column = 0; column < values.size(); ++column)
    has_matched_[column] = has_matched_[column] || values[column];
  return values;
}

void Extractor::note(Gap gap, const Record& job) {
  GapCount& count = gaps_.at(static_cast<std::size_t>(gap));
  if (count.jobs++ == 0) count.first_id = job.id;
}

std::vector<std::string> Extractor::warnings() const {
  constexpr std::array kTexts{
      "Nothing could be extracted from {}, whose stdout was not kept. Run them without sending it "
      "to a device, or with a --stdout-file for each.",
      "Nothing could be extracted from {}, whose stdout_file is missing or cannot be read. If the "
      "study was moved, run the report in its directory.",
      "Nothing could be extracted from {}, whose stdout_file has changed since. Give each job a "
      "file of its own, and keep the times when copying.",
      "The stdout of {} was not kept whole, and a pattern matched nothing in what was kept. Run "
      "them with a larger --output-keep, or with --stdout-file.",
      "The stdout of {} was not kept whole, and a pattern matched only before the gap, so a later "
      "match may be lost. Run them with a larger --output-keep, or with --stdout-file."};
  std::vector<std::string> lines;
  for (std::size_t gap = 0; gap < gaps_.size(); ++gap) {
    const auto& [jobs, first_id] = gaps_.at(gap);
    if (jobs == 0) continue;
    lines.push_back(fmt::format(fmt::runtime(kTexts.at(gap)),
                                counted(jobs, "job") + " (first " + quote(first_id) + ')'));
  }
  for (std::size_t column = 0; column < has_matched_.size(); ++column) {
    if (!has_matched_[column])
      lines.push_back("The pattern for " + quote(names_[column]) + " matched in no job's stdout.");
  }
  return lines;
}

}  // namespace ringfence
