// What a job sees of the file system, as data that either jail can apply: a base that all the jobs
// of a launcher share, and the job's own entries on top.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/file_system.hpp"
#include "core/support/path.hpp"

namespace ringfence {

enum class EntryKind : std::uint8_t {
  host,       ///< The source, with all that is mounted beneath it.
  overlay,    ///< The same, but the job may change it, and the changes vanish.
  staging,    ///< A directory that the job may not write, with room for its outputs, kept aside.
  given,      ///< One of the job's `files`, read-only.
  generated,  ///< What the sandbox has written in place of the host's; its source is in the
              ///< template.
  device,     ///< The source, which is a device that every job has.
  terminals,  ///< Pseudo-terminals of the job's own.
  scratch,    ///< An empty directory in memory, like /tmp.
  home,       ///< The same, but private.
  hidden,     ///< The source is withheld, or the job does not start.
  guarded,    ///< The source is withheld where the jail can: a file of `Options::protect`.
};

enum class Access : std::uint8_t {
  none,
  read,           ///< And execute.
  write_no_exec,  ///< And read.
  write,          ///< And read and execute.
};

/// Which key asked for an entry.
enum class Origin : std::uint8_t { grant, mount, root, base };

struct ViewEntry {
  EntryKind kind = EntryKind::host;
  Place source;             ///< On the host. Empty for what the job has its own of.
  std::string destination;  ///< In the view.
  Access access = Access::read;
  Origin origin = Origin::grant;
  bool is_in_overlay = false;  ///< For `staging`: the job may change what the directory has, too.

  bool shows_host() const { return kind == EntryKind::host || kind == EntryKind::overlay; }
  /// The host's name for a path within an entry that shows the host.
  std::string host_path_of(std::string_view path) const;
  /// Whether the job can change the host through it.
  bool is_writable() const {
    return kind == EntryKind::host && (access == Access::write || access == Access::write_no_exec);
  }
  /// Whether a device that is opened through it works.
  bool opens_devices() const;
  /// Whether the job can write in it, whatever becomes of that.
  bool takes_writes() const {
    return is_writable() || is_scratch() || kind == EntryKind::overlay ||
           kind == EntryKind::staging;
  }
  bool is_withheld() const { return kind == EntryKind::hidden || kind == EntryKind::guarded; }
  bool is_scratch() const { return kind == EntryKind::scratch || kind == EntryKind::home; }
};

/// A job's private home. The jails without namespaces put it elsewhere, and translate.
inline constexpr const char* kPrivateHome = "/ringfence-home";

/// Where a job starts if its directory is too broad to grant, and it has its own of that name.
inline constexpr const char* kClosedStart = "/ringfence-start";

/// Scratch space like /tmp, but as a job's directory it is the host's.
inline constexpr const char* kVarTmp = "/var/tmp";

/// What every job of a launcher sees, and how its own keys add to that.
struct BaseView {
  std::vector<ViewEntry> entries;  ///< Their sources are only named, and not held open.
  Links links;
  bool has_etc = false;  ///< Then the private files in it must be withheld.

  std::vector<std::string> not_in_root;    ///< What a grant of / leaves out.
  std::vector<std::string> network_files;  ///< Granted to a job that has the host's network.
  std::vector<std::string> open_devices;   ///< Writable if they are granted at all.
  Access write_access = Access::write;
  bool write_may_be_refused = false;  ///< A write grant that fails is a refusal, and no fault.
  bool grants_program = true;         ///< Otherwise the program must lie within a grant.
  bool has_home = true;               ///< Where a job starts if it cannot see its `cwd`.

  /// The entry at `path` or above it.
  const ViewEntry* covering(std::string_view path) const;
  /// Whether one of its trees from the host holds this path.
  bool shows(std::string_view path) const;
  /// Whether anything that every job has lies at `directory` or beneath it.
  bool has_within(std::string_view directory) const;
  /// Whether an entry of this kind lies at `directory` or beneath it.
  bool has_within(EntryKind kind, std::string_view directory) const;
};

/// A path of the host's that lies in a tree which the job sees.
struct PathInGrant {
  std::string path;
  std::string grant;  ///< The top of that tree. Empty if the job may not write there.
  bool is_directory = false;
};

/// What one job sees: the base, and the job's own entries on top of it.
struct View {
  const BaseView* base = nullptr;
  std::shared_ptr<BaseView> own_base;  ///< Set if the job has a `root`. Then `base` points to it.
  /// By destination, so a directory comes before what it holds. None repeats what one above it
  /// gives. Their sources are not held open, since there may be more than a process has
  /// descriptors.
  std::map<std::string, ViewEntry, std::less<>> entries;
  Links links;                         ///< Symlinks through which grants were named.
  std::vector<std::string> untrusted;  ///< The host's directories that this job can write.
  std::string start;                   ///< Empty for its private home.
  bool start_is_closed =
      false;  ///< The job may enter it, and use its grants there, but not list it.
  /// What init is to make in the private home, by their paths in the view.
  Links home_links;
  Fallible<std::string> program = std::string();  ///< What to execute.
  std::vector<std::string> refusals;
  PathSet of_tools;                    ///< The grants that `tools` added.
  std::vector<std::string> variables;  ///< NAME=VALUE, unless the job has its own.

  // These follow the job's own lists.
  std::vector<std::string> outputs;  ///< On the host.
  std::vector<std::string> files;    ///< Each is a `given` entry, or is written in scratch space.
  std::vector<std::string> collect;  ///< Empty for one that is out of the job's reach.

  /// The outputs that the job makes in the host's own directory. The others have a `staging` entry.
  std::vector<PathInGrant> outputs_in_place;
  /// Those in the host's directories, with the directories on their way, each after its parent.
  std::vector<PathInGrant> mount_points;

  /// The job's own entry at `path`, or the nearest above it.
  const ViewEntry* covering(std::string_view path) const;
  /// The same, or else the base's. It is the entry through which the job sees that path.
  const ViewEntry* covering_or_base(std::string_view path) const;
  /// Whether none of its entries and links lies at `path`, above it or beneath it.
  bool leaves_alone(const std::string& path) const;
};

/// Answers for paths in their order, most of which share a directory with the one before. The
/// entries above that directory must stay as they are.
class CoverCache {
 public:
  explicit CoverCache(const View& view) : view_(view) {}
  /// The nearest entry above `path`.
  const ViewEntry* above(std::string_view path);

 private:
  const View& view_;
  std::string directory_;
  const ViewEntry* cover_ = nullptr;
};

}  // namespace ringfence
