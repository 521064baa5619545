#include "tools/input/line_reader.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kReadSize = 64U << 10U;
constexpr std::uint64_t kMostSkipped = 256U << 20U;

/// The encoding that a byte-order mark names, or null. iconv reads the byte order from the mark.
const char* wide_encoding(std::string_view head) {
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF") ? "UTF-16" : nullptr;
}

}  // namespace

Result<LineReader> LineReader::open(const std::string& path, Settings settings) {
  LineReader reader;
  reader.settings_ = settings;
  reader.encoding_chosen_ = settings.delimiter == '\0';
  reader.name_ = path == "-" ? "stdin" : path;
  reader.file_ =
      RF_TRY(path == "-" ? checked_fd(fcntl(0, F_DUPFD_CLOEXEC, 0), Stage::input, "read stdin")
                         : open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK));
  struct stat status {};
  RF_CHECK(checked(fstat(reader.file_.get(), &status), Stage::input, "read", path));
  if (S_ISDIR(status.st_mode)) return os_error(Stage::input, "read", path, EISDIR);
  reader.is_file_ = path != "-" && S_ISREG(status.st_mode);
  return reader;
}

Status LineReader::read_more(std::string& into) {
  std::array<char, kReadSize> block;  // NOLINT(*-member-init): filled by read
  while (true) {
    std::array fds{pollfd{file_.get(), POLLIN, 0}, pollfd{settings_.stop_fd, POLLIN, 0}};
    if (wait_for(fds, std::nullopt) == 0) continue;
    if (fds[1].revents != 0) return os_error(Stage::input, "read", name_, ECANCELED);
    const ssize_t count = read(file_.get(), block.data(), block.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    RF_CHECK(checked(count, Stage::input, "read", name_));
    into.append(block.data(), static_cast<std::size_t>(count));
    at_end_ = count == 0;
    return Ok{};
  }
}

Status LineReader::choose_encoding() {
  // Read enough for a byte-order mark, but do not wait for more after a short first line.
  while (!at_end_ && undecoded_.size() < 4 && !undecoded_.ends_with('\n')) {
    RF_CHECK(read_more(undecoded_));
  }
  encoding_chosen_ = true;
  const char* encoding = wide_encoding(undecoded_);
  if (encoding == nullptr) {
    // One NUL suggests UTF-16. Two may be a journal damaged by a crash, which is only a bad line.
    const std::string_view head = std::string_view(undecoded_).substr(0, 2);
    if (std::ranges::count(head, '\0') == 1) {
      return bad_input(name_ +
                       " has a NUL byte at its start. If it is UTF-16, save it as UTF-8 or "
                       "with a byte-order mark; if its items end in NUL, use -0");
    }
    buffer_ = std::exchange(undecoded_, {});
    // Old Macs and some spreadsheets end lines with a carriage return alone.
    const bool only_returns =
        buffer_.find('\n') == std::string::npos && trim(buffer_).find('\r') != std::string::npos;
    if (only_returns && is_file_) settings_.delimiter = '\r';
    return Ok{};
  }
  iconv_t decoder = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(decoder) == -1) {
    return bad_input(name_ + " is " + encoding +
                     ", which this host cannot convert; save it as UTF-8");
  }
  decoder_.reset(decoder);
  return transcode();
}

Status LineReader::transcode() {
  std::string decoded(2 * undecoded_.size(), '\0');
  char* from = undecoded_.data();
  char* to = decoded.data();
  std::size_t unread = undecoded_.size();
  std::size_t room = decoded.size();
  const bool failed = iconv(decoder_.get(), &from, &unread, &to, &room) == SIZE_MAX;
  if (failed && (errno != EINVAL || at_end_)) {
    return bad_input(name_ + " starts as UTF-16 or UTF-32 but does not stay so; save it as UTF-8");
  }
  buffer_.append(decoded.data(), to);
  undecoded_.erase(0, undecoded_.size() - unread);
  return Ok{};
}

Status LineReader::fill() {
  buffer_.erase(0, start_);
  discarded_ += std::exchange(start_, 0);
  if (!encoding_chosen_) return choose_encoding();
  RF_CHECK(read_more(decoder_ ? undecoded_ : buffer_));
  return decoder_ ? transcode() : Ok{};
}

Line LineReader::cut(std::size_t length, bool terminated) {
  Line line{std::string_view(buffer_).substr(start_, length), ++lines_, {}, terminated};
  start_ += length + (terminated ? 1 : 0);
  searched_ = 0;
  if (settings_.delimiter != '\0') {
    // A byte-order mark can start any line, since files get joined with cat.
    while (line.text.starts_with(kByteOrderMark)) line.text.remove_prefix(kByteOrderMark.size());
    while (line.text.ends_with('\r')) line.text.remove_suffix(1);
    if (!terminated && line.text.ends_with('\x1A')) line.text.remove_suffix(1);
  }
  if (terminated) line.ending = {line.text.data() + line.text.size(), buffer_.data() + start_};
  if (!decoder_) {
    line.offset = discarded_ + static_cast<std::uint64_t>(line.text.data() - buffer_.data());
  }
  line.too_long = length > settings_.longest;
  if (line.too_long) line.text = line.text.substr(0, 200);
  return line;
}

Result<std::optional<Line>> LineReader::next() {
  while (true) {
    const std::size_t end = buffer_.find(settings_.delimiter, start_ + searched_);
    const bool found = end != std::string::npos;
    searched_ = (found ? end : buffer_.size()) - start_;
    if (skipping_) {
      skipped_ = found ? 0 : skipped_ + searched_;
      if (skipped_ > kMostSkipped)
        return bad_input(name_ + " has a line without an end; is it a text file?");
      start_ += std::exchange(searched_, 0) + (found ? 1 : 0);
      skipping_ = !found;
      if (found) continue;
    } else if (found || searched_ > settings_.longest || (at_end_ && searched_ > 0)) {
      skipping_ = !found;
      return std::optional(cut(searched_, found));
    }
    if (at_end_) return std::optional<Line>();
    RF_CHECK(fill());
  }
}

}  // namespace ringfence
