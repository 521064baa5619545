// What an import has looked at. A job may share a template only if it would see the same.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "shim/explain/job_context.hpp"

namespace ringfence {

/// What tells one state of a path from another. It leaves out the device, which differs from job to
/// job in an overlay.
struct FileVersion {
  enum class Depth : std::uint8_t { link, target, listing };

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
};

class ImportedFiles {
 public:
  /// Call before the import makes the access.
  void note(const JobContext& job, const std::string& path, AccessKind kind, bool follows);
  /// Call after the import, to make `first_change` quicker.
  void drop_redundant();
  /// A path that this job sees differently.
  std::optional<std::string> first_change(const View& view) const;
  /// Removes what the import left in scratch space, and returns the first such path.
  std::optional<std::string> remove_scratch_files() const;

 private:
  /// An empty version matches nothing.
  using Versions = std::map<std::pair<std::string, FileVersion::Depth>, std::optional<FileVersion>>;
  std::map<std::string, Versions> read_;  // By directory.
  PathSet written_;
  PathSet new_in_scratch_;
};

/// The modules that an import searched for, which a job's own directory would have supplied first.
class SearchedModules {
 public:
  void add(std::string name) { names_.insert(std::move(name)); }
  /// The files of those that `directory` holds.
  std::vector<std::string> found_in(const View& view, const std::string& directory);

 private:
  PathSet names_;
  // Thousands of scripts often share a directory, so its listing is kept until it changes.
  std::optional<std::pair<std::string, FileVersion>> listed_;
  std::vector<std::string> candidates_;
};

/// A template is given only the variables that its import uses, so it holds no other job's secrets.
class UsedVariables {
 public:
  void add(std::string name) { names_.insert(std::move(name)); }
  void add(const UsedVariables& more) {
    names_.insert(more.names_.begin(), more.names_.end());
    uses_all_ = uses_all_ || more.uses_all_;
  }
  void add_all() { uses_all_ = true; }
  /// Those of the NAME=VALUE `entries` that are used.
  std::vector<std::string> among(const std::vector<std::string>& entries) const;

 private:
  PathSet names_;
  bool uses_all_ = false;
};

}  // namespace ringfence
