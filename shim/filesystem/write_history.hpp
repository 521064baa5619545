#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

/// Every folder that a job of this supervisor could write, by its real path. One job can plant a
/// symlink for another to follow, so all inits share this table of hashes.
class WriteHistory {
 public:
  WriteHistory() = default;
  WriteHistory(const WriteHistory&) = delete;
  WriteHistory& operator=(const WriteHistory&) = delete;
  ~WriteHistory();

  /// The supervisor makes the file, empty, once for all its launchers.
  Fallible<> map(const Fd& file);
  /// Past about two million folders, it remembers no more.
  void add(std::string_view folder) const;
  std::optional<std::string_view> folder_above(std::string_view path) const;

 private:
  bool find(std::string_view folder, bool insert) const;

  std::span<std::uint64_t> slots_;
};

}  // namespace ringfence
