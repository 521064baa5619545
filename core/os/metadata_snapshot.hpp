#pragma once

#include <sys/stat.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace ringfence {

std::int64_t in_nanoseconds(statx_timestamp time);
/// Whether the ctime `changed` is so recent that a further change could get the same ctime.
bool is_within_a_tick(std::int64_t changed, std::chrono::nanoseconds now);

/// A file's metadata, kept to tell later whether the file has changed. Timestamps alone would not
/// do: they advance in clock ticks, and a short job fits within one tick.
class MetadataSnapshot {
 public:
  MetadataSnapshot() = default;
  /// Does not follow a symlink. If the file cannot be read, the snapshot matches nothing.
  static MetadataSnapshot of(const std::string& path);
  /// Covers only which file it is and who may do what with it.
  static MetadataSnapshot of_access(const std::string& path);
  /// Covers only which file it is, its mode, and when it last changed.
  static MetadataSnapshot of_last_change(int directory, const std::string& path);
  /// Covers only what `chmod`, `chgrp` and `touch` change, and reading does not.
  static MetadataSnapshot of_settings(const std::string& path);

  bool matches(const MetadataSnapshot& other) const { return valid_ && facts_ == other.facts_; }
  /// Whether the file is unchanged, for a snapshot made by `of`. Once the snapshot is older than a
  /// tick, any change shows in the ctime, so the extended attributes are no longer read.
  bool still_describes(const std::string& path);
  /// Whether a further change could still fall within the same tick, and so go unseen.
  bool is_fresh() const;

 private:
  static MetadataSnapshot without_attributes(int directory, const std::string& path);
  MetadataSnapshot only(std::initializer_list<std::size_t> facts) const;

  bool valid_ = false;
  bool is_settled_ = false;
  std::array<std::int64_t, 10> facts_{};
};

/// Everything but the times that a directory's owner can set on it or leave in it, such as its mode
/// and inode flags. New files in the directory would inherit much of that.
class DirectoryTraits {
 public:
  /// `directory` is open for reading. Empty on an error, or if it has any extended attribute.
  static std::optional<DirectoryTraits> of(int directory);

  bool operator==(const DirectoryTraits&) const = default;

 private:
  std::array<std::uint64_t, 11> facts_{};
};

}  // namespace ringfence
