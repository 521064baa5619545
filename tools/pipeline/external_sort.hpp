#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <queue>
#include <vector>

#include "core/os/os.hpp"
#include "core/support/try.hpp"
#include "tools/io/temporary_file.hpp"

namespace ringfence {

/// Sorts more values than should be held in memory. It writes sorted runs to one temporary file,
/// and merges them from there.
template <class T, class Less>
class ExternalSort {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  explicit ExternalSort(std::size_t run_length = 1U << 17U) : run_length_(run_length) {}

  std::uint64_t size() const { return size_; }

  Status add(const T& value) {
    ++size_;
    pending_.push_back(value);
    return pending_.size() == run_length_ ? write_run() : Ok{};
  }

  /// Call after the last `add`.
  Status for_each(const std::function<Status(const T&)>& visit) {
    if (runs_.empty()) {
      std::ranges::sort(pending_, Less());
      for (const T& value : pending_) RF_CHECK(visit(value));
      return Ok{};
    }
    if (!pending_.empty()) RF_CHECK(write_run());
    pending_ = std::vector<T>();
    using Head = std::pair<T, Run*>;
    const auto later = [](const Head& a, const Head& b) { return Less()(b.first, a.first); };
    std::priority_queue<Head, std::vector<Head>, decltype(later)> heads(later);
    std::vector<Run> runs = runs_;
    for (Run& run : runs) heads.emplace(RF_TRY(take(run)), &run);
    while (!heads.empty()) {
      Run* run = heads.top().second;
      RF_CHECK(visit(heads.top().first));
      heads.pop();
      if (run->next < run->end) heads.emplace(RF_TRY(take(*run)), run);
    }
    return Ok{};
  }

 private:
  static constexpr std::size_t kBlockSize = 1024 * sizeof(T);
  struct Run {
    std::uint64_t next = 0;
    std::uint64_t end = 0;
    std::string block;
    std::size_t used = 0;
  };

  Status write_run() {
    if (!file_) file_ = RF_TRY(open_temporary_file());
    std::ranges::sort(pending_, Less());
    const std::size_t size = pending_.size() * sizeof(T);
    RF_CHECK(write_temporary(file_.get(), {reinterpret_cast<const char*>(pending_.data()), size}));
    const std::uint64_t start = runs_.empty() ? 0 : runs_.back().end;
    runs_.push_back({start, start + size, {}, 0});
    pending_.clear();
    return Ok{};
  }

  Result<T> take(Run& run) {
    if (run.used == run.block.size()) {
      run.block.resize(std::min<std::uint64_t>(kBlockSize, run.end - run.next));
      RF_CHECK(read_exactly(file_.get(), run.next, run.block));
      run.used = 0;
    }
    T value;
    std::memcpy(&value, run.block.data() + run.used, sizeof value);
    run.used += sizeof value;
    run.next += sizeof value;
    return value;
  }

  std::size_t run_length_;
  std::uint64_t size_ = 0;
  std::vector<T> pending_;
  std::vector<Run> runs_;
  Fd file_;
};

}  // namespace ringfence
