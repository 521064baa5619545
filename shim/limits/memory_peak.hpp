// A cgroup's own peak includes the kernel's caches of the files that the job used, if no other
// process had them cached. It therefore depends on what ran before. This works out the peak without
// those caches, from readings taken while the job runs. It is arithmetic alone.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ringfence {

/// A cgroup's figures at one moment, in bytes.
struct MemoryReading {
  std::uint64_t peak = 0;          ///< The most that it has been charged so far, with all caches.
  std::uint64_t own = 0;           ///< Anonymous and shared memory, and files in a tmpfs.
  std::uint64_t page_cache = 0;    ///< The contents of files on a disk.
  std::uint64_t kernel_cache = 0;  ///< Inodes, directory entries and the like.
};

class MemoryPeak {
 public:
  void add(const MemoryReading& now) {
    constexpr std::uint64_t kNoise = 1U << 20U;
    bytes_ = std::max(bytes_, now.own);
    // A new peak fell between the two readings. Unless the page cache shrank meanwhile, the caches
    // were at most as large then as at one of the readings, so the rest was the job's own.
    if (now.peak > last_.peak && now.page_cache + kNoise >= last_.page_cache) {
      const std::uint64_t caches =
          std::max(now.page_cache + now.kernel_cache, last_.page_cache + last_.kernel_cache);
      bytes_ = std::max(bytes_, now.peak - std::min(now.peak, caches));
    }
    last_ = now;
  }

  /// For the reading at the job's end. If the cache has shrunk, memory that the job had only
  /// between two readings may have pushed it out. The size of the job's largest process shows that.
  void add_last(const MemoryReading& now, std::uint64_t largest_process) {
    add(now);
    const std::uint64_t room = now.peak - std::min(now.peak, now.page_cache + now.kernel_cache);
    bytes_ = std::max(bytes_, std::min(room, largest_process));
  }

  std::uint64_t bytes() const { return bytes_; }

 private:
  MemoryReading last_;
  std::uint64_t bytes_ = 0;
};

}  // namespace ringfence
