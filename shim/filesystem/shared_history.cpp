#include "shim/filesystem/shared_history.hpp"

#include <sys/mman.h>

#include <atomic>

#include "core/support/hash_set.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

// Each level is twice the last, and is touched only when a probe of the last finds no room. So
// memory follows the entries, and nothing is ever moved.
constexpr std::size_t kFirstLevel = 512;
constexpr std::size_t kProbes = 16;
constexpr std::size_t kSlotsKeptResident = 8192;

}  // namespace

SharedHistory::~SharedHistory() {
  if (!slots_.empty()) munmap(slots_.data(), slots_.size_bytes());
}

Fallible<> SharedHistory::map(const Fd& file) {
  const off_t end = lseek(file.get(), 0, SEEK_END);
  if (end == 0) return Ok{};
  const auto size = static_cast<std::size_t>(end);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return os_error(Stage::launcher, "map the table of write grants");
  slots_ = {static_cast<std::uint64_t*>(start), size / sizeof(std::uint64_t)};
  return Ok{};
}

bool SharedHistory::find(std::string_view folder, bool insert) const {
  const std::uint64_t hash = hash_text(folder) | 1ULL << 63U;
  std::optional<bool> found;
  std::size_t level = kFirstLevel;
  for (; !found && 2 * level - kFirstLevel <= slots_.size(); level *= 2) {
    for (std::size_t probe = 0; !found && probe < kProbes; ++probe) {
      const std::atomic_ref slot(slots_[level - kFirstLevel + (hash + probe) % level]);
      std::uint64_t held = slot.load();
      if (held == 0 && insert) slot.compare_exchange_strong(held, hash);
      if (held == 0 || held == hash) found = held == hash;
    }
  }
  // A program's peak memory figure starts from init's, which must not grow with the table.
  if (level > kSlotsKeptResident) madvise(slots_.data(), slots_.size_bytes(), MADV_DONTNEED);
  return found.value_or(false);
}

}  // namespace ringfence
