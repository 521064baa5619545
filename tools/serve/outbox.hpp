#pragma once

#include <deque>
#include <memory>
#include <string>

#include "core/os/foreign_files.hpp"

namespace ringfence {

/// The lines that wait to be sent on a socket. It never blocks, and copies no long line.
class Outbox {
 public:
  /// Adds whole lines.
  void add(std::string lines);
  /// Adds `text`, and then `end`, which ends in a newline. The descriptors go with that line.
  void add(std::shared_ptr<std::string> text, std::string end, ForeignFiles descriptors = {});
  /// Adds bytes of another server's lines. Ours are held back while its last line is unfinished.
  void relay(std::string bytes);
  /// Says that another server has already sent the start of a line.
  void expect_rest_of_line() { is_relaying_line_ = has_sent_part_of_line_ = true; }

  /// Sends a bounded amount. Returns how many bytes, or nothing if the socket has failed.
  std::optional<std::size_t> send(int socket);
  void clear() { *this = {}; }

  std::size_t size() const { return size_; }
  /// The size without the lines that are held back.
  std::size_t sendable() const { return size_ - held_back_size_; }
  bool can_send() const { return !pieces_.empty(); }
  bool has_sent_part_of_line() const { return has_sent_part_of_line_; }

 private:
  struct Piece {
    std::shared_ptr<std::string> bytes;
    ForeignFiles descriptors;
    bool may_grow = false;
  };

  void push(std::deque<Piece>& queue, std::string bytes);

  std::deque<Piece> pieces_;
  std::deque<Piece> held_back_;
  std::size_t sent_of_first_ = 0;
  std::size_t size_ = 0;
  std::size_t held_back_size_ = 0;
  bool is_relaying_line_ = false;
  bool has_sent_part_of_line_ = false;
};

}  // namespace ringfence
