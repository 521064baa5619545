#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/view/lookup.hpp"
#include "shim/posix/fd.hpp"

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
  /// Past about two million folders, it remembers no more.
  void add(std::string_view folder) override { find(folder, true); }
  bool contains(std::string_view folder) const override { return find(folder, false); }

 private:
  bool find(std::string_view folder, bool insert) const;

  std::span<std::uint64_t> slots_;
};

}  // namespace ringfence
