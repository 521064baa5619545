// Splits a user's file into lines, whatever its encoding and line ends.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

inline constexpr std::size_t kMaxLineSize = 64U << 20U;

struct Line {
  std::string_view text;  ///< Valid until the next line is read.
  std::uint64_t number = 0;
  std::optional<std::uint64_t> offset;  ///< The file offset of `text`, unless it was transcoded.
  bool terminated = true;
  bool too_long = false;    ///< If set, `text` is only the start of the line.
  std::string_view ending;  ///< The line end that was removed from `text`, if any.
};

/// Reads UTF-8, or UTF-16 and UTF-32 with a byte-order mark, and any kind of line end.
class LineReader {
 public:
  struct Settings {
    char delimiter = '\n';  ///< With '\0', the bytes are taken exactly as they are.
    std::size_t longest = kMaxLineSize;
    int stop_fd = -1;  ///< Once this is readable, reading fails with ECANCELED.
  };

  /// "-" is stdin.
  static Result<LineReader> open(const std::string& path, Settings settings);

  Result<std::optional<Line>> next();
  /// The path, or "stdin", for messages.
  const std::string& name() const { return name_; }
  /// Whether the input is a regular file that can be opened and read a second time.
  bool is_file() const { return is_file_; }
  /// Whether the input is UTF-8 with a newline after each line, so that lines can be appended.
  bool is_plain() const { return decoder_ == nullptr && settings_.delimiter == '\n'; }

 private:
  struct CloseDecoder {
    void operator()(iconv_t decoder) const { iconv_close(decoder); }
  };

  Status fill();
  Status read_more(std::string& into);
  Status choose_encoding();
  Status transcode();
  Line cut(std::size_t length, bool terminated);

  Fd file_;
  std::string name_;
  Settings settings_;
  bool is_file_ = false;
  bool at_end_ = false;
  bool encoding_chosen_ = false;
  bool skipping_ = false;
  std::unique_ptr<void, CloseDecoder> decoder_;
  std::string undecoded_;
  std::string buffer_;
  std::size_t start_ = 0;     // Where the next line starts in `buffer_`.
  std::size_t searched_ = 0;  // How much of that line is known to hold no delimiter.
  std::uint64_t discarded_ = 0;
  std::uint64_t skipped_ = 0;  // The bytes skipped so far of a line that is too long.
  std::uint64_t lines_ = 0;
};

}  // namespace ringfence
