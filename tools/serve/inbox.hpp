#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>

#include "core/os/foreign_files.hpp"

namespace ringfence {

struct ReceivedLine {
  std::shared_ptr<std::string> text;  ///< Without its newline.
  std::uint64_t number = 0;
  bool too_long = false;  ///< If set, `text` is empty.
  ForeignFiles descriptors;
};

/// Splits what arrives on a socket into lines, each with the descriptors that were sent with it.
/// It skips blank lines, and never blocks.
class Inbox {
 public:
  /// Reads once. Call it only if `wants_bytes`. False if descriptors were lost on the way.
  bool receive(int socket);
  bool wants_bytes() const { return !has_ended_ && lines.empty(); }
  /// Whether the peer will send no more, and every line has been taken.
  bool is_exhausted() const { return has_ended_ && lines.empty(); }
  /// Whether a line that is too long is under way, or has yet to be taken.
  bool has_too_long() const { return is_too_long_ || (!lines.empty() && lines.front().too_long); }

  /// For a peer that is another server, whose lines grow with the number of its jobs.
  void take_lines_of_any_length() { limits_lines_ = false; }

  /// Takes the start of a line whose end has not arrived. Its number is that of the line before.
  ReceivedLine take_unfinished();
  /// Goes on from what `take_unfinished` returned.
  void continue_line(ReceivedLine start);

  std::deque<ReceivedLine> lines;

 private:
  void append(std::string_view bytes);
  void end_line();

  std::string unfinished_;
  ForeignFiles descriptors_;
  std::uint64_t count_ = 0;
  bool limits_lines_ = true;
  bool is_too_long_ = false;
  bool has_ended_ = false;
};

}  // namespace ringfence
