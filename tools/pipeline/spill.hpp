#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Storage for output that cannot be printed yet: up to 8 MiB of memory, then one temporary file.
class Spill {
 private:
  friend class HeldText;

  std::mutex mutex_;
  std::size_t memory_used_ = 0;
  Fd file_;
  std::uint64_t file_size_ = 0;
  std::uint64_t file_used_ = 0;
};

/// A sequence of bytes stored in a `Spill`. One thread may fill it, and another then read it.
class HeldText {
 public:
  HeldText() = default;
  /// Keeps `text` in memory, outside any `Spill`. This is for Ringfence's own short lines.
  explicit HeldText(std::string text) : size_(text.size()) { pieces_.push_back({std::move(text)}); }
  HeldText(HeldText&& other) noexcept { swap(other); }
  HeldText& operator=(HeldText&& other) noexcept {
    swap(other);
    return *this;
  }
  ~HeldText();

  Status append(Spill& spill, std::string bytes);
  Status read(const std::function<Status(std::string_view)>& consume) const;
  std::uint64_t size() const { return size_; }

 private:
  struct Piece {
    std::string bytes;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;  // The length in the spill file, or 0 if the piece is in `bytes`.
  };
  void swap(HeldText& other) noexcept;

  Spill* spill_ = nullptr;
  std::vector<Piece> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace ringfence
