#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "shim/mounts/overlays.hpp"
#include "shim/outputs/staging.hpp"

namespace ringfence {

/// The mounts and mount points that exist for one job only. They never change the host: if a host
/// directory lacks a mount point, a skeleton directory is mounted over that directory, and each of
/// the original files is mounted back into the skeleton.
class JobMounts {
 public:
  /// A mounted directory, and whether init may make nodes in it.
  struct DirectoryMount {
    enum class Type : std::uint8_t {
      host,      ///< No nodes: a skeleton directory must be mounted over it first.
      skeleton,  ///< Nodes may be made. It becomes read-only before the job starts.
      writable,  ///< Nodes may be made, and the job can write there too.
    };
    Type type = Type::host;
    Staging* staging = nullptr;  ///< Told of each node, so that none counts as the job's output.
  };

  explicit JobMounts(const RootTree& sandbox) : sandbox_(sandbox), hidden_(sandbox) {}

  /// The root that the job will see.
  int root() const { return own_root_ ? own_root_.get() : sandbox_.root.get(); }
  HiddenMounts& hidden() { return hidden_; }
  bool has_any() const { return !mounts_.empty(); }
  /// Whether `path` is in a mount that is removed after the job.
  bool holds(std::string_view path) { return mount_at(path) != nullptr; }
  bool is_on_host(std::string_view path);

  Fallible<> begin_own_root();
  /// Opens what is at `path`, without following a symlink on the way.
  Fallible<Fd> find(const std::string& path, int flags = 0) const;
  /// Makes a node, unless something is there already.
  Fallible<> make_point(const std::string& path, const Node& node);
  /// Makes mount points for files in one directory, and returns the directory. Returns an empty
  /// `Fd` if any of the points exists already.
  Fallible<Fd> make_new_points(std::span<const std::string_view> files);
  /// Records a mounted directory. Unless it is inside a per-job mount, `mount` is kept for `drop`.
  void add(const std::string& path, DirectoryMount info, Fd mount = {});
  /// Mounts each child of the directory `old`, except `left_out`, in the directory at `path`.
  Fallible<> mount_children(int old, const std::string& path,
                            const std::set<std::string>& left_out = {});
  /// Makes the skeleton directories read-only, and enters the job's own root if it has one.
  Fallible<> finish();
  /// Detaches all per-job mounts. Call it after an error too.
  Fallible<> drop();

 private:
  const std::pair<const std::string, DirectoryMount>* mount_at(std::string_view path);
  Fallible<Fd> directory_for_nodes(const std::string& path);
  Fallible<> add_skeleton(const Fd& point, const std::string& path, bool copies_metadata);
  void note_made_by_init(std::string_view path);

  const RootTree& sandbox_;
  HiddenMounts hidden_;
  Fd own_root_;
  std::vector<Fd> tops_;  // The outermost mounts, in the order in which they were made.
  std::map<std::string, DirectoryMount, std::less<>> mounts_;  // Keyed by mount point.
};

}  // namespace ringfence
