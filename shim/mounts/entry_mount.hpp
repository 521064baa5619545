// The one place where an entry of a view becomes a mount, whichever view it is in.
#pragma once

#include <cstdint>
#include <string>

#include "core/os/fd.hpp"
#include "core/os/mount_calls.hpp"
#include "core/view/view.hpp"

namespace ringfence {

/// Something that must exist for an entry to be mounted or reached.
struct Node {
  /// While a directory holds a `closer`, it cannot be listed.
  enum class Type : unsigned char { directory, file, link, closer };
  Type type = Type::directory;
  std::string target;
  bool operator==(const Node&) const = default;
};
Node mount_point_for(const ViewEntry& entry);
Fallible<> make_node(int directory, const std::string& path, const Node& node);
Fallible<> remove_node(int directory, const std::string& path, const Node& node);

/// Makes nodes in one file system. Its files are links to one, which halves their cost.
class NodeMaker {
 public:
  explicit NodeMaker(int top) : top_(top) {}
  /// Nothing may be mounted yet on what it has made.
  Fallible<> make(const std::string& path, const Node& node);

 private:
  int top_;
  std::string file_;  // The last one.
  Fd directory_;      // Its directory, once that has two.
};

/// By their paths.
using Nodes = std::map<std::string, Node, std::less<>>;

/// What mounts are made from. Each kind of entry needs at most one of these.
struct MountSupply {
  int host_root = -1;
  int masks = -1;  ///< The template: `make_masks` has filled it.
  std::uint64_t scratch_size = 0;
  int given_files = -1;  ///< A directory that has each under its `given_file_name`.
};

/// A regular file of the host's that the job may only read.
bool is_input_file(const ViewEntry& entry);
inline constexpr MountRights kInputRights{.follows_links = false};
/// Whether its mount can be made only during a `HostVisit`.
bool is_from_host(const ViewEntry& entry);
/// Not yet attached. For an overlay and for staging, it is what the job sees through them.
Fallible<Fd> make_mount(const ViewEntry& entry, const MountSupply& supply);

/// A tmpfs for nodes, writable until it is restricted.
Fallible<Fd> new_skeleton();
Fallible<Fd> new_scratch(std::uint64_t size, const char* mode);
std::string given_file_name(const std::string& destination);

/// Makes the unreadable file and directory that are mounted over what is withheld.
Fallible<> make_masks(int directory);

}  // namespace ringfence
