// What an import has looked at. A job may share a template only if it would see the same.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// What tells one state of a path from another.
struct FileVersion {
  enum class Depth : std::uint8_t { link, target, listing, identity };

  /// Unless it is listed, a directory has the same version whatever it holds. One of the job's
  /// `files` is new in each job, so its version is its content. `parent` is the
  /// path's directory, if that is open.
  static FileVersion of(const View& view, const std::string& path, Depth depth, int parent = -1);
  /// Whether a further change could fall within the same clock tick, and so go unseen.
  bool is_fresh() const;
  bool operator==(const FileVersion&) const = default;

  mode_t mode = 0;            ///< 0 if the file is missing.
  std::uint64_t content = 0;  ///< An inode or a hash.
  std::int64_t size = 0;
  std::int64_t changed = 0;
  dev_t device = 0;  ///< 0 in an overlay, whose device differs from job to job.
};

class ImportedFiles {
 public:
  /// Call these before the import makes the access. A write returns false if it would change
  /// something that belongs to this job alone, such as an overlay.
  void note_read(const View& view, const std::string& path, AccessKind kind, bool follows);
  bool note_write(const JobContext& job, const std::string& path, const PathAccess& access);
  /// Call after the import.
  void finish(const View& view);

  bool has_read(const std::string& path) const;
  /// A path that this job sees differently.
  std::optional<std::string> first_change(const View& view) const;
  /// Removes what the import left in scratch space, and returns the first such path.
  std::optional<std::string> remove_scratch_files() const;

 private:
  void keep(const View& view, const std::string& path, FileVersion::Depth depth);
  void drop_redundant();

  /// An empty version matches nothing.
  using Versions = std::map<std::pair<std::string, FileVersion::Depth>, std::optional<FileVersion>>;
  std::map<std::string, Versions, std::less<>> used_;  // By directory.
  std::map<std::string, bool> written_;                // True if it was only appended to.
  PathSet new_in_scratch_;
};

/// The names that an import searched for, and that a job's own directory would have supplied first.
class SearchedNames {
 public:
  void add_module(std::string name);
  /// Any file or directory of just this name counts.
  void add_entry(std::string name);
  /// The paths of those that `directory` holds.
  std::vector<std::string> found_in(const View& view, const std::string& directory);

 private:
  PathSet modules_;
  PathSet entries_;
  // Thousands of scripts often share a directory, so its listing is kept until it changes.
  std::optional<std::pair<std::string, FileVersion>> listed_;
  std::vector<std::string> candidates_;
};

/// A template is given only the variables that its import uses, so it holds no other job's secrets.
class UsedVariables {
 public:
  void add(std::string name) { names_.insert(std::move(name)); }
  void add_all() { uses_all_ = true; }
  /// Those of the NAME=VALUE `entries` that are used.
  std::vector<std::string> among(const std::vector<std::string>& entries) const;

 private:
  PathSet names_;
  bool uses_all_ = false;
};

}  // namespace ringfence
