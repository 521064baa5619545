#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/os/metadata_snapshot.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/outputs/staging_places.hpp"

namespace ringfence {

/// Holds the files that a job creates in one host directory, until the job ends.
struct Staging {
  /// Subdirectories of the staging directory: the one that the job writes, and overlayfs's workdir.
  static constexpr const char* kNew = "new";
  static constexpr const char* kWork = "work";

  StagingDirectories directories;
  Fd fresh;                            ///< The open `kNew` directory.
  std::set<std::string> outputs;       ///< The file names of the declared outputs.
  bool is_layered = false;             ///< `fresh` is the upper layer of an overlay.
  std::set<std::string> made_by_init;  ///< The mount points and links that init made in `fresh`.
  /// The original traits of `fresh`. Empty if the directory cannot be reused for another job.
  std::optional<DirectoryTraits> as_new;

  /// The names in the host directory that the job must not see: outputs, and
  /// `.ringfence-staging-*`.
  std::set<std::string> names_to_hide() const;
  Fallible<> forbid_listing() const;
  /// Removes search permission, to keep other jobs out. Open descriptors and mounts still work.
  void close_to_others();
  /// Whether the staging directory's metadata has changed since `close_to_others`.
  bool was_opened() const;

  std::optional<MetadataSnapshot> closed;
};

/// Keyed by host directory.
using Stagings = std::map<std::string, Staging>;

/// An empty staging directory that a sandbox keeps for its next job, since creating directories on
/// disk is slow. It is unlocked meanwhile, so that a job which would see it can delete it first.
class SpareStaging {
 public:
  /// Keeps `used` if emptying it restores its original state. Nothing may be mounted in it.
  void keep(Staging used);
  /// Returns the spare if it is in `place` and nothing has touched it since `keep`, or else null.
  std::unique_ptr<Staging> take(const std::string& place);

 private:
  std::unique_ptr<Staging> staging_;
  MetadataSnapshot snapshot_;
};

/// Refuses an output, staged or in place, that could not be published at its path.
Fallible<> check_output_path(const HostTree& host, const std::string& output,
                             bool replaces_directories);

/// Makes a `Staging` for each host directory that the view shows through a `staging` entry.
Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view);

}  // namespace ringfence
