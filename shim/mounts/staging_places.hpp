// Where outputs wait until they are published, and how a later start finds what a crash left.
//
// Only a rename is atomic, so the place must be on the output's own mount. The private folder is
// best, since no job can see it, and then the usual folders for temporary files. Failing those, it
// is beside the output, and a note in one of them leads there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/os/owned_folder.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// A job's folder within the one that all this user's jobs share. The last to leave removes that.
class Berth {
 public:
  /// The shared folder's name, wherever it is.
  static const std::string& shared_name();
  static Fallible<Berth> take(int root, const std::string& place);

  Berth(Berth&&) noexcept = default;
  Berth& operator=(Berth&&) = delete;
  ~Berth();

  int fd() const { return own_->fd(); }
  const OwnedFolder& folder() const { return *own_; }

 private:
  Berth() = default;

  Fd place_;
  std::optional<OwnedFolder> own_;
};

struct Berths {
  std::optional<Berth> note;  ///< First, so that it outlasts what it leads to.
  Berth staging;
};

class StagingPlaces {
 public:
  StagingPlaces() = default;
  /// `usual` are real paths, the best first. That one is the private folder.
  StagingPlaces(int root, std::vector<std::string> usual) : root_(root), usual_(std::move(usual)) {}

  const std::string& private_place() const { return usual_.front(); }
  /// Offers each usual folder in which outputs that go to `folder` can wait, until `use` takes one.
  void try_usual(const std::string& folder, const View& view,
                 const std::function<bool(const std::string&)>& use) const;
  /// If none will do.
  Fallible<Berths> take_beside(const std::string& folder);
  /// Removes what dead jobs left.
  void sweep() const;
  /// The same, and idle cells' spares, wherever this job would see them.
  void sweep_for(const View& view) const;

 private:
  void sweep_at(const std::string& place, bool follow_notes) const;

  int root_ = -1;
  std::vector<std::string> usual_;
  std::string last_swept_;
};

}  // namespace ringfence
