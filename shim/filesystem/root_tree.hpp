// The root that a job sees in the namespace jail.
//
// The launcher lives in a small template of the system's folders, so that a new cell copies those
// few mounts and not all of the host's. Each cell moves its copies onto a tmpfs of its own.
#pragma once

#include <array>
#include <set>
#include <string>

#include "shim/jail/host.hpp"

namespace ringfence {

inline constexpr const char* kPrivateHome = "/ringfence-home";
inline constexpr std::array<const char*, 3> kScratchFolders{"/tmp", "/dev/shm", kPrivateHome};

/// Moves the launcher from the host's mounts into a new template.
/// `etc`, if it is open, is mounted in place of the host's.
Fallible<> enter_template(Host& host, Fd etc);
/// Replaces the template's /etc, with masks for today's private files.
Fallible<> renew_template_etc(const Host& host);

/// Something that must exist for a grant to be mounted or reached.
struct Node {
  enum class Type : unsigned char { folder, file, link };
  Type type = Type::folder;
  std::string target;
  bool operator==(const Node&) const = default;
};
Fallible<> make_node(int folder, const std::string& path, const Node& node);

struct RootTree {
  /// Call in a new cell, which is then rooted in the tree.
  static Fallible<RootTree> enter(Host& host);

  /// An unreadable file or folder to mount over something, not yet attached.
  Fallible<Fd> mask(bool is_folder) const;

  Fd root;                      ///< Read-only, as the job sees it.
  Fd writable;                  ///< The same tmpfs without the mounts on it, for making nodes.
  Fd writable_proc;             ///< The job's own /proc is read-only.
  Fd template_root;             ///< Lies beneath `root`, out of the job's reach.
  std::set<std::string> fixed;  ///< The nodes that every job has.
};

}  // namespace ringfence
