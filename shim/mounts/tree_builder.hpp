#pragma once

#include <map>
#include <set>
#include <string>

#include "shim/mounts/entry_mount.hpp"
#include "shim/mounts/mount_queue.hpp"
#include "shim/mounts/staging.hpp"

namespace ringfence {

/// Attaches mounts in a new tree, each after those above it, and makes the points that they need
/// without changing the host.
class TreeBuilder {
 public:
  /// What a mount lets set-up do in it.
  struct Ground {
    enum class Type : std::uint8_t {
      host,      ///< Nothing: a skeleton directory must cover the directory first.
      skeleton,  ///< Make nodes. It is read-only by the time that the job sees it.
      writable,  ///< Make nodes, though the job can write there too.
    };
    Type type = Type::host;
    Staging* staging = nullptr;  ///< Which must know what the job did not make.
  };

  /// `root` is a new mount, which the job will see at `top`. Nothing outside it is touched.
  TreeBuilder(int root, const std::string& top, Ground ground)
      : root_(root), top_(top), grounds_{{top, ground}} {}

  /// Leaves whatever is there already.
  Fallible<> make_point(const std::string& path, const Node& node);
  /// For files of one directory, which it returns. Empty unless all the points are new.
  Fallible<Fd> make_new_points(EntrySpan files);
  Fallible<> attach(const Fd& mount, const std::string& path, const Node& point, Ground ground);
  /// For a mount that was attached by other means.
  void note(const std::string& path, Ground ground) { grounds_[path] = ground; }
  /// Mounts each name of the directory `old` in the directory at `path`, but for those in
  /// `left_out`.
  Fallible<> carry_over(int old, const std::string& path,
                        const std::set<std::string>& left_out = {});
  /// Makes the skeleton directories read-only.
  Fallible<> finish();

 private:
  std::pair<const std::string, Ground>& ground_at(std::string_view path);
  Fallible<Fd> find(const std::string& path, int flags = 0) const;
  Fallible<Fd> directory_for_nodes(const std::string& above);
  void note_planted(const std::string& path);
  Fallible<> plant(int directory, const std::string& path, const Node& node);
  Fallible<> cover_with_skeleton(const Fd& old, const std::string& path);

  int root_;
  std::string top_;
  std::map<std::string, Ground, std::less<>> grounds_;  // For each directory that is a mount.
};

}  // namespace ringfence
