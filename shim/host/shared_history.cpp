#include "shim/host/shared_history.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"

namespace ringfence {
namespace {

// The table is a series of hash tables (levels), each twice the size of the last. A level is used
// only if the one before has no free slot, so memory use follows the entries and none ever moves.
constexpr std::size_t kFirstLevel = 512;
constexpr std::size_t kProbes = 16;
constexpr std::size_t kSlotsKeptResident = 8192;

}  // namespace

SharedHistory::~SharedHistory() {
  if (!slots_.empty()) munmap(slots_.data(), slots_.size_bytes());
}

Fallible<> SharedHistory::map(const Fd& file) {
  is_mapped_ = true;
  const off_t end = lseek(file.get(), 0, SEEK_END);
  if (end == 0) return Ok{};
  const auto size = static_cast<std::size_t>(end);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return os_error(Stage::launcher, "map the table of write grants");
  slots_ = {static_cast<std::uint64_t*>(start), size / sizeof(std::uint64_t)};
  return Ok{};
}

Fallible<> SharedHistory::add(std::string_view directory) {
  if (!is_mapped_) return Ok{};
  for (auto above = parent_path(directory); above != "/"; above = parent_path(above)) {
    if (contains(above)) return Ok{};
  }
  // The last level is reserved for the parents of directories that found no free slot.
  if (find(directory, slots_.size() / 2, true) != Slot::none) return Ok{};
  const std::string_view wider = parent_path(directory) == "/" ? directory : parent_path(directory);
  if (find(wider, slots_.size(), true) != Slot::none) return Ok{};
  return Fault{Stage::grant, EFBIG,
               "there is no room to remember another write grant; raise ulimit -f, or start "
               "ringfence again"};
}

bool SharedHistory::contains(std::string_view directory) const {
  return find(directory, slots_.size(), false) == Slot::found;
}

SharedHistory::Slot SharedHistory::find(std::string_view directory, std::size_t size,
                                        bool insert) const {
  const std::uint64_t hash = hash_text(directory) | 1ULL << 63U;
  // RLIMIT_FSIZE can make the table very small.
  const std::size_t first = std::min(kFirstLevel, slots_.size() / 3);
  Slot found = Slot::none;
  std::size_t level = first;
  for (; found == Slot::none && first > 0 && 2 * level - first <= size; level *= 2) {
    for (std::size_t probe = 0; found == Slot::none && probe < kProbes; ++probe) {
      const std::atomic_ref slot(slots_[level - first + (hash + probe) % level]);
      std::uint64_t held = slot.load();
      if (held == 0 && insert) slot.compare_exchange_strong(held, hash);
      if (held == 0 || held == hash) found = held == hash ? Slot::found : Slot::free;
    }
  }
  // A job's peak RSS starts from init's RSS, so init must not keep a large table resident.
  if (level > kSlotsKeptResident) madvise(slots_.data(), slots_.size_bytes(), MADV_DONTNEED);
  return found;
}

}  // namespace ringfence
