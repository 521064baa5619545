#include "core/support/hash_set.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

namespace ringfence {

constexpr std::size_t kBuckets = 1024;

std::uint64_t hash_text(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

std::string hash_text_wide(std::string_view text) {
  constexpr std::string_view kHex = "0123456789abcdef";
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(text.data(), text.size()));
  std::string hex;
  for (const unsigned char byte : canonical.digest) hex += {kHex[byte >> 4U], kHex[byte & 15U]};
  return hex;
}

bool HashSet::insert(std::string_view text) {
  buckets_.resize(kBuckets);
  const std::uint64_t hash = hash_text(text);
  auto& bucket = buckets_[hash % kBuckets];
  if (bucket.size() == bucket.capacity()) bucket.reserve(bucket.size() + bucket.size() / 8 + 4);
  const auto place = std::ranges::lower_bound(bucket, hash);
  if (place != bucket.end() && *place == hash) return false;
  bucket.insert(place, hash);
  return true;
}

bool HashSet::contains(std::string_view text) const {
  const std::uint64_t hash = hash_text(text);
  return !empty() && std::ranges::binary_search(buckets_[hash % kBuckets], hash);
}

}  // namespace ringfence
