#include "tools/bazel/statistics_file.hpp"

#include <array>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// In the order of the figures: the numbers of their fields in Bazel's `ResourceUsage` message.
constexpr std::array<unsigned, 11> kUsageFields{1, 2, 3, 4, 5, 9, 10, 12, 13, 17, 18};

void add_varint(std::string& bytes, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  bytes += static_cast<char>(number);
}

}  // namespace

Status write_statistics(const std::string& path, std::string_view figures) {
  const auto numbers = split(figures, ' ');
  std::string usage;
  for (std::size_t index = 0; index < std::min(numbers.size(), kUsageFields.size()); ++index) {
    add_varint(usage, kUsageFields.at(index) << 3U);
    add_varint(usage, to_number<std::uint64_t>(numbers[index]).value_or(0));
  }
  // An `ExecutionStatistics`, whose first field is that message.
  std::string message = "\x0A";
  add_varint(message, usage.size());
  // The action may have been able to put a symlink there.
  const Fd file =
      RF_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK));
  const auto written = write_all(file.get(), message + usage);
  return written ? Status(Ok{}) : os_error(Stage::result, "write", path, written.error().code);
}

}  // namespace ringfence
