#include "core/job/bounds.hpp"

#include <algorithm>

#include "core/job/keys.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

struct JobSize {
  std::size_t entries = 0;
  std::size_t bytes = sizeof(Job);

  explicit JobSize(const Job& job) {
    for_each_key([&](const auto& key) { add(job.*key.member); });
  }

  template <class T>
  void add(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      bytes += value.size();
    } else if constexpr (std::is_same_v<T, Mount> || std::is_same_v<T, Layer>) {
      bytes += value.from.size() + value.to.size();
    } else if constexpr (std::is_same_v<T, GivenFile>) {
      bytes += value.content.size();
    } else if constexpr (requires { value.has_value(); }) {
      if (value) add(*value);
    } else if constexpr (requires { value.second; }) {
      add(value.first);
      add(value.second);
    } else if constexpr (requires { value.begin(); }) {
      entries += value.size();
      bytes += value.size() * sizeof(typename T::value_type);
      for (const auto& item : value) add(item);
    } else {
      static_assert(std::is_trivially_copyable_v<T>, "say how much this type holds");
    }
  }
};

}  // namespace

std::size_t job_bytes(const Job& job) { return JobSize(job).bytes; }

Status check_bounds(const Job& job) {
  const JobSize size(job);
  if (size.entries > kMostJobEntries) {
    return bad_input(
        "the job has over the limit of 250,000 words, paths and variables; pass a list in a file");
  }
  if (std::max(job.outputs().size(), job.collect.size()) > kMostOutputs) {
    return bad_input(
        "the job has over the limit of 10,000 paths to produce or to collect; produce a directory");
  }
  if (size.bytes > kMostJobBytes)
    return bad_input("the job is over the limit of 1 GiB; use stdin_file");
  return Ok{};
}

void clamp_durations(Job& job) {
  for_each_key([&]<class Key>(const Key& key) {
    if constexpr (kHasSyntax<Key, syntax::Time>) {
      if (job.*key.member > kLongestDuration) job.*key.member = kLongestDuration;
    }
  });
}

}  // namespace ringfence
