// Turns one entry of a view into a mount, for the base view and for jobs' views alike.
#pragma once

#include <cstdint>
#include <string>

#include "core/os/fd.hpp"
#include "core/os/mount_calls.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// A directory, empty file or symlink that init creates so that an entry can be mounted or reached.
struct Node {
  /// A `no_listing` node is a directory. While it exists, its parent has mode 0111.
  enum class Type : unsigned char { directory, file, link, no_listing };
  Type type = Type::directory;
  std::string target;
  bool operator==(const Node&) const = default;
};
Node mount_point_for(const ViewEntry& entry);
Fallible<> make_node(int directory, const std::string& path, const Node& node);
Fallible<> remove_node(int directory, const std::string& path, const Node& node);

/// Makes nodes in one file system. File nodes are hard links to one inode, which halves their cost.
class NodeMaker {
 public:
  explicit NodeMaker(int top) : top_(top) {}
  /// Nothing may be mounted yet on the nodes from earlier calls.
  Fallible<> make(const std::string& path, const Node& node);

 private:
  int top_;
  std::string file_;  // The path of the last file node.
  Fd directory_;      // The directory of `file_`, opened for the second file in it.
};

/// Keyed by path.
using Nodes = std::map<std::string, Node, std::less<>>;

/// What mounts are made from. Each kind of entry needs at most one of these.
struct MountSupply {
  int host_root = -1;
  int masks = -1;  ///< The template's root, which `make_masks` has filled.
  std::uint64_t scratch_size = 0;
  int given_files = -1;  ///< A directory with each `given` file, named by `given_file_name`.
};

/// Whether the entry is a regular host file that the job may only read.
bool is_input_file(const ViewEntry& entry);
inline constexpr MountRights kInputRights{.follows_links = false};
/// Whether the entry's mount can be made only in the host's mount namespace.
bool is_from_host(const ViewEntry& entry);
/// Returns a detached mount. For `overlay` and `staging` entries, it is the host's lower directory.
/// A `layered` entry is cloned from the result of `mount_layers` instead.
Fallible<Fd> make_mount(const ViewEntry& entry, const MountSupply& supply);

/// A tmpfs for nodes, writable until it is restricted.
Fallible<Fd> new_skeleton();
Fallible<Fd> new_scratch(std::uint64_t size, const char* mode);
std::string given_file_name(const std::string& destination);

/// Makes the unreadable file and directory that are mounted over what is withheld.
Fallible<> make_masks(int directory);
/// A detached mount of one of the masks in that directory.
Fallible<Fd> new_mask(int masks, bool is_directory);

}  // namespace ringfence
