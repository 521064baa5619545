// The `JobSource` for --pipe. It cuts stdin into blocks, and changes no byte.
#include <array>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/input/job_source.hpp"
#include "tools/input/line_reader.hpp"

namespace ringfence {
namespace {

class Blocks final : public JobSource {
 public:
  Blocks(const JobTemplate& pattern, BlockSize size, int stop_fd)
      : pattern_(pattern), size_(size), stop_fd_(stop_fd) {}

  Result<std::optional<InputJob>> next() override {
    std::size_t length = 0;
    while ((length = whole_block()) == 0 && !at_end_) RF_CHECK(read_more());
    if (held_.empty()) return std::optional<InputJob>();
    InputJob input = input_from(pattern_, {.seq = ++made_});
    input.place = "block " + std::to_string(made_);
    input.job.stdin_text = held_.substr(0, length > 0 ? length : held_.size());
    held_.erase(0, input.job.stdin_text->size());
    searched_ = lines_ = 0;
    return std::optional(std::move(input));
  }

  bool is_finite() const override { return false; }

 private:
  /// Returns the length of the next block, or 0 if more input is needed.
  std::size_t whole_block() {
    if (size_.lines == 0) {
      if (held_.size() < size_.bytes) return 0;
      // End at the last line that fits. If none fits, the search below makes a longer block.
      const std::size_t end =
          searched_ > 0 ? std::string::npos : held_.rfind(size_.delimiter, size_.bytes - 1);
      if (end != std::string::npos) return end + 1;
    }
    for (std::size_t end = 0;
         (end = held_.find(size_.delimiter, searched_)) != std::string::npos;) {
      searched_ = end + 1;
      if (++lines_ >= size_.lines) return searched_;
    }
    searched_ = held_.size();
    return 0;
  }

  Status read_more() {
    if (held_.size() > size_.bytes + kMaxLineSize) {
      return bad_input(
          "stdin goes on for 64 MiB beyond a block without enough line ends; raise --block, or if "
          "NUL ends the lines, use -0");
    }
    std::array fds{pollfd{STDIN_FILENO, POLLIN, 0}, pollfd{stop_fd_, POLLIN, 0}};
    wait_for(fds, std::nullopt);
    if (fds[1].revents != 0) return os_error(Stage::input, "read stdin", {}, ECANCELED);
    if (fds[0].revents == 0) return Ok{};
    const ssize_t count = read(STDIN_FILENO, piece_.data(), piece_.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN)) return Ok{};
    RF_CHECK(checked(count, Stage::input, "read stdin"));
    held_.append(piece_.data(), static_cast<std::size_t>(count));
    at_end_ = count == 0;
    return Ok{};
  }

  const JobTemplate& pattern_;
  BlockSize size_;
  int stop_fd_;
  std::array<char, 64U << 10U> piece_{};
  std::string held_;
  std::size_t searched_ = 0;
  std::size_t lines_ = 0;  // The line ends in the first `searched_` bytes.
  std::uint64_t made_ = 0;
  bool at_end_ = false;
};

}  // namespace

std::unique_ptr<JobSource> open_blocks(const JobTemplate& pattern, BlockSize size, int stop_fd) {
  return std::make_unique<Blocks>(pattern, size, stop_fd);
}

}  // namespace ringfence
