#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "shim/mounts/overlays.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// The mounts and mount points that exist for one job alone. It never changes the host: where a
/// mount point is missing in one of the host's directories, it covers that directory with a
/// skeleton directory, and mounts each of the old names there.
class JobMounts {
 public:
  /// What set-up may do within one mount.
  struct Ground {
    enum class Type : std::uint8_t {
      host,      ///< Nothing. A skeleton directory must cover the directory first.
      skeleton,  ///< Make nodes. It is read-only by the time that the job sees it.
      writable,  ///< Make nodes, though the job can write there too.
    };
    Type type = Type::host;
    Staging* staging = nullptr;  ///< It is told of each node, which is then no output of the job's.
  };

  explicit JobMounts(const RootTree& sandbox) : sandbox_(sandbox), hidden_(sandbox) {}

  /// The root that the job will see.
  int root() const { return own_root_ ? own_root_.get() : sandbox_.root.get(); }
  HiddenMounts& hidden() { return hidden_; }
  bool has_any() const { return !grounds_.empty(); }
  /// Whether this path lies in a mount that goes after the job.
  bool holds(std::string_view path) { return ground_at(path) != nullptr; }
  bool is_on_host(std::string_view path);

  Fallible<> begin_own_root();
  /// Opens what is at `path`, without following a symlink on the way.
  Fallible<Fd> find(const std::string& path, int flags = 0) const;
  /// Makes a node, unless something is there already.
  Fallible<> make_point(const std::string& path, const Node& node);
  /// Makes the points for files of one directory, and returns that. Empty unless all are new.
  Fallible<Fd> make_new_points(std::span<const std::string_view> files);
  /// Notes a directory's mount. If it lies in none of the job's, `mount` is held to detach it.
  void add(const std::string& path, Ground ground, Fd mount = {});
  /// Mounts each name of the directory `old` in the directory at `path`, but for `left_out`.
  Fallible<> carry_over(int old, const std::string& path,
                        const std::set<std::string>& left_out = {});
  /// Makes the skeleton directories read-only, and enters the job's own root if it has one.
  Fallible<> finish();
  /// Detaches them all. Call it after an error too.
  Fallible<> drop();

 private:
  const std::pair<const std::string, Ground>* ground_at(std::string_view path);
  Fallible<Fd> directory_for_nodes(const std::string& path);
  Fallible<> add_skeleton(const Fd& point, const std::string& path, bool imitates);
  void note_planted(std::string_view path);

  const RootTree& sandbox_;
  HiddenMounts hidden_;
  Fd own_root_;
  std::vector<Fd> tops_;  // The outermost mounts, in the order in which they were made.
  std::map<std::string, Ground, std::less<>> grounds_;  // For each directory that is a mount.
};

}  // namespace ringfence
