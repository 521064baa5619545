#pragma once

#include <optional>
#include <string>

namespace ringfence {

/// Hashes the sizes and mtimes of some files, to tell later whether they are as a job left them.
/// Records store the hash as `files_stamp`, so the way to compute it must never change.
class FilesSnapshot {
 public:
  /// Adds a regular file, or a directory with all that it holds. Other files are ignored.
  void add(int file);
  void add(const FilesSnapshot& other) { facts_ += other.facts_; }
  /// Empty if nothing was added.
  std::optional<std::string> text() const;

 private:
  std::string facts_;
};

}  // namespace ringfence
