#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "core/os/os.hpp"

namespace ringfence {

/// Gathers many short writes into few. Call `flush` at the end: the destructor does not.
class BufferedOutput {
 public:
  BufferedOutput(int fd, std::string name) : fd_(fd), name_(std::move(name)) {}

  Status write(std::string_view text, std::string_view ending = {}) {
    buffer_.append(text).append(ending);
    return buffer_.size() >= kBufferSize ? flush() : Ok{};
  }

  int fd() const { return fd_; }

  Status flush() {
    const Status written = write_all(fd_, buffer_);
    buffer_.clear();
    return written ? written
                   : os_error(Stage::output, "write to " + name_, {}, written.error().code);
  }

 private:
  static constexpr std::size_t kBufferSize = 64U << 10U;
  int fd_;
  std::string name_;
  std::string buffer_;
};

}  // namespace ringfence
