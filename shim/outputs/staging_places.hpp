// Chooses where staging directories are created, and removes those that a crash left.
//
// Only a rename is atomic, so the place must be on the output's own mount. The "usual" places are
// the user's private directory, which no job can see, and then the directories for temporary files.
// If none fits, staging is beside the output, and a "note" (a symlink) in a usual place points
// there, so that cleanup can find it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/os/staging_directory.hpp"
#include "core/view/view.hpp"

namespace ringfence {

struct StagingDirectories {
  std::optional<StagingDirectory> note;  ///< Declared first, so that it is removed last.
  StagingDirectory staging;
};

class StagingPlaces {
 public:
  StagingPlaces() = default;
  /// `usual` holds real paths in order of preference. The first is the private directory.
  StagingPlaces(int root, std::vector<std::string> usual) : root_(root), usual_(std::move(usual)) {}

  const std::string& private_place() const { return usual_.front(); }
  /// Calls `use` with each usual place that can stage outputs for `directory`, until `use` returns
  /// true.
  void try_usual(const std::string& directory, const View& view,
                 const std::function<bool(const std::string&)>& use) const;
  /// Creates the staging directory in `directory` itself, for when no usual place fits.
  Fallible<StagingDirectories> take_beside(const std::string& directory);
  /// Removes what dead jobs left.
  void sweep() const;
  /// Removes what dead jobs left, and idle sandboxes' spares, wherever `view` would show them.
  void sweep_for(const View& view) const;

 private:
  void sweep_at(const std::string& place, bool follow_notes) const;

  int root_ = -1;
  std::vector<std::string> usual_;
  std::string last_swept_;
};

}  // namespace ringfence
