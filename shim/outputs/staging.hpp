#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "core/os/metadata_snapshot.hpp"
#include "shim/host/host_tree.hpp"
#include "shim/outputs/staging_places.hpp"

namespace ringfence {

/// Where the new names of one host directory are kept while the job runs.
struct Staging {
  /// In the staging directory: what the job writes, and an overlay's own room.
  static constexpr const char* kNew = "new";
  static constexpr const char* kWork = "work";

  StagingDirectories directories;
  Fd fresh;                       ///< `kNew`.
  std::set<std::string> outputs;  ///< Their names.
  bool is_layered = false;        ///< `fresh` is the upper layer of an overlay.
  std::set<std::string> planted;  ///< What set-up made in `fresh`.
  /// `fresh` as it was made, if it could serve another job.
  std::optional<DirectoryTraits> as_new;

  /// The names in the host's directory that the job must not see: its outputs, and our own.
  std::set<std::string> names_to_hide() const;
  Fallible<> forbid_listing() const;
  /// Keeps out other jobs that can see the staging directory. What is open or mounted stays so.
  void close_to_others();
  /// Whether anything has opened it since.
  bool was_opened() const;

  std::optional<MetadataSnapshot> closed;
};

/// By their host directories.
using Stagings = std::map<std::string, Staging>;

/// An empty staging that a sandbox keeps for its next job, since directories on disk are dear to
/// make. It is unlocked meanwhile, so that a job which would see it can sweep it away first.
class SpareStaging {
 public:
  /// If it can be made as new. Nothing may be mounted in it.
  void keep(Staging used);
  /// If it is at this place, and nothing has touched it since.
  std::unique_ptr<Staging> take(const std::string& place);

 private:
  std::unique_ptr<Staging> staging_;
  MetadataSnapshot snapshot_;
};

/// Refuses an output that cannot take its path, wherever it is made.
Fallible<> check_output_path(const HostTree& host, const std::string& output,
                             bool replaces_directories);

/// One for each directory that a `staging` entry shows.
Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view);

}  // namespace ringfence
