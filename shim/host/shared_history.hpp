#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/fd.hpp"
#include "core/support/lookup.hpp"

namespace ringfence {

/// The directories that jobs could write, as a table of hashes in shared memory. All inits share
/// the table, because one job can plant a symlink for a job in another sandbox to follow.
class SharedHistory final : public WriteHistory {
 public:
  SharedHistory() = default;
  SharedHistory(const SharedHistory&) = delete;
  SharedHistory& operator=(const SharedHistory&) = delete;
  ~SharedHistory() override;

  /// Maps the table. The supervisor creates `file` once, with no entries, for all its launchers.
  Fallible<> map(const Fd& file);
  /// Past about a million directories, this adds the parent instead, which covers the siblings too.
  Fallible<> add(std::string_view directory) override;
  bool contains(std::string_view directory) const override;

 private:
  enum class Slot : std::uint8_t { found, free, none };
  /// Searches the first `size` slots. With `insert`, it stores the hash in a free slot.
  Slot find(std::string_view directory, std::size_t size, bool insert) const;

  bool is_mapped_ = false;  // A standalone shim runs one job, and has no table.
  std::span<std::uint64_t> slots_;
};

}  // namespace ringfence
