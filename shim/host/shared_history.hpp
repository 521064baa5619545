#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/os/fd.hpp"
#include "core/support/lookup.hpp"

namespace ringfence {

/// One job can plant a symlink for another to follow, so all inits share this table of hashes.
class SharedHistory final : public WriteHistory {
 public:
  SharedHistory() = default;
  SharedHistory(const SharedHistory&) = delete;
  SharedHistory& operator=(const SharedHistory&) = delete;
  ~SharedHistory() override;

  /// The supervisor makes the file, empty, once for all its launchers.
  Fallible<> map(const Fd& file);
  /// Past about a million directories, it adds the one above instead, which covers all its
  /// siblings.
  Fallible<> add(std::string_view directory) override;
  bool contains(std::string_view directory) const override;

 private:
  enum class Slot : std::uint8_t { found, free, none };
  /// Among the first `size` slots.
  Slot find(std::string_view directory, std::size_t size, bool insert) const;

  bool is_mapped_ = false;  // A shim on its own runs one job, and has no table.
  std::span<std::uint64_t> slots_;
};

}  // namespace ringfence
