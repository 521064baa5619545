#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

std::uint64_t hash_text(std::string_view text);
/// 128 bits, as 32 hexadecimal digits. Stored in records, so it must never change.
std::string hash_text_wide(std::string_view text);

/// Remembers texts by their 64-bit hash, in about ten bytes each.
class HashSet {
 public:
  /// Returns false if the text was in the set already.
  bool insert(std::string_view text);
  bool contains(std::string_view text) const;
  bool empty() const { return buckets_.empty(); }

 private:
  // Many sorted buckets that each grow in small steps, so no large table is ever doubled or copied.
  std::vector<std::vector<std::uint64_t>> buckets_;
};

}  // namespace ringfence
