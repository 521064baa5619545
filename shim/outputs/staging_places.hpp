// Where outputs wait until they are published, and how a later start finds what a crash left.
//
// Only a rename is atomic, so the place must be on the output's own mount. The private directory is
// best, since no job can see it, and then the usual directories for temporary files. Failing those,
// it is beside the output, and a note in one of them leads there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/os/owned_directory.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// A job's directory within the one that all this user's jobs share. The last to leave removes
/// that.
class StagingDirectory {
 public:
  /// The shared directory's name, wherever it is.
  static const std::string& shared_name();
  static Fallible<StagingDirectory> take(int root, const std::string& place);

  StagingDirectory(StagingDirectory&&) noexcept = default;
  StagingDirectory& operator=(StagingDirectory&&) = delete;
  ~StagingDirectory();

  int fd() const { return own_->fd(); }
  const OwnedDirectory& directory() const { return *own_; }

 private:
  StagingDirectory() = default;

  Fd place_;
  std::optional<OwnedDirectory> own_;
};

struct StagingDirectories {
  std::optional<StagingDirectory> note;  ///< First, so that it outlasts what it leads to.
  StagingDirectory staging;
};

class StagingPlaces {
 public:
  StagingPlaces() = default;
  /// `usual` are real paths, the best first. That one is the private directory.
  StagingPlaces(int root, std::vector<std::string> usual) : root_(root), usual_(std::move(usual)) {}

  const std::string& private_place() const { return usual_.front(); }
  /// Offers each usual directory in which outputs that go to `directory` can wait, until `use`
  /// takes one.
  void try_usual(const std::string& directory, const View& view,
                 const std::function<bool(const std::string&)>& use) const;
  /// If none will do.
  Fallible<StagingDirectories> take_beside(const std::string& directory);
  /// Removes what dead jobs left.
  void sweep() const;
  /// The same, and idle sandboxes' spares, wherever this job would see them.
  void sweep_for(const View& view) const;

 private:
  void sweep_at(const std::string& place, bool follow_notes) const;

  int root_ = -1;
  std::vector<std::string> usual_;
  std::string last_swept_;
};

}  // namespace ringfence
