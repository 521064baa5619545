// core/view describes what a job sees of the file system, as plain data. A `View` consists of a
// base, which all jobs of a launcher share (/usr, /etc, /tmp and so on), and the job's own entries
// on top. Each `ViewEntry` puts a source at a destination with some access. core/policy/planner.hpp
// builds a view, and the jails in shim/jail apply it as mounts or as Landlock rules.
#pragma once

#include <cstdint>
#include <functional>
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
  overlay,    ///< Like `host`, but the job may change it, and the changes are discarded.
  layered,    ///< The merged directories of a `LayerStack`, read-only. Its source has no path.
  staging,    ///< A directory that the job may not write, whose outputs go to a staging directory.
  given,      ///< One of the job's `files`, read-only.
  generated,  ///< A file written to replace the host's. Its source is in the launcher's mounts.
  device,     ///< The source, which is a device that every job has.
  terminals,  ///< Pseudo-terminals of the job's own.
  scratch,    ///< An empty directory in memory, like /tmp.
  home,       ///< Like `scratch`, but it is the job's private home.
  hidden,     ///< The source is hidden. If the jail cannot hide it, the job does not start.
  guarded,    ///< A file of `Options::protect`, which is hidden if the jail can hide it.
};

enum class Access : std::uint8_t {
  none,
  read,           ///< Read and execute.
  write_no_exec,  ///< Read and write.
  write,          ///< Read, write and execute.
};

/// Which key asked for an entry.
enum class Origin : std::uint8_t { grant, mount, root, base };

/// The host directories that are merged at one place in the view.
struct LayerStack {
  std::string destination;
  std::vector<FoundFile> layers;  ///< The top one comes first.
};

struct ViewEntry {
  EntryKind kind = EntryKind::host;
  FoundFile source;         ///< On the host. Empty if there is none, as for scratch space.
  std::string destination;  ///< In the view.
  Access access = Access::read;
  Origin origin = Origin::grant;
  bool is_in_overlay = false;  ///< For `staging`: the job may also change the existing files.
  /// For `layered`. The stack of a root has an entry for each of its names, and any other has one.
  const LayerStack* stack = nullptr;

  bool shows_host() const { return kind == EntryKind::host || kind == EntryKind::overlay; }
  /// Translates a path within this entry to the host's path. Requires `shows_host`.
  std::string host_path_of(std::string_view path) const;
  /// Whether the job can change the host's files through this entry.
  bool is_writable() const {
    return kind == EntryKind::host && (access == Access::write || access == Access::write_no_exec);
  }
  /// Whether device files can be opened through this entry.
  bool opens_devices() const;
  /// Whether writes succeed in this entry, even if they never reach the host.
  bool takes_writes() const {
    return is_writable() || is_scratch() || kind == EntryKind::overlay ||
           kind == EntryKind::staging;
  }
  bool is_withheld() const { return kind == EntryKind::hidden || kind == EntryKind::guarded; }
  bool is_scratch() const { return kind == EntryKind::scratch || kind == EntryKind::home; }
};

/// A job's private home. Jails without namespaces put it elsewhere and translate this path.
inline constexpr const char* kPrivateHome = "/ringfence-home";

/// Where a job starts if its working directory is too broad to grant, and the sandbox has something
/// else at that path, as it does at /tmp.
inline constexpr const char* kUngrantedCwd = "/ringfence-start";

/// This is scratch space like /tmp, but a `cwd` of /var/tmp means the host's directory.
inline constexpr const char* kVarTmp = "/var/tmp";

/// What every job of a launcher sees, and the rules by which a job's keys add to that.
struct BaseView {
  std::vector<ViewEntry> entries;  ///< Their sources are only named, and not held open.
  Links links;
  bool has_etc = false;  ///< Whether it shows the host's /etc, whose private files must be hidden.

  std::vector<std::string> not_in_root;    ///< What a grant of / leaves out.
  std::vector<std::string> network_files;  ///< Granted to a job that has the host's network.
  std::vector<std::string> open_devices;   ///< Devices for which any grant also allows writing.
  Access write_access = Access::write;
  bool write_may_be_refused = false;  ///< A failed write grant is only listed in `refusals`.
  bool grants_program = true;         ///< Otherwise the program must lie within a grant.
  bool has_home = true;  ///< Jobs have a private home, and start there if they cannot see `cwd`.

  /// The entry at `path` or above it.
  const ViewEntry* covering(std::string_view path) const;
  /// Whether `path` lies in one of the host directories that the base shows.
  bool shows(std::string_view path) const;
  /// Whether /proc or any entry of the base lies at `directory` or beneath it.
  bool has_within(std::string_view directory) const;
  /// Whether an entry of this kind lies at `directory` or beneath it.
  bool has_within(EntryKind kind, std::string_view directory) const;
};

/// A host path inside a host directory that the job sees.
struct PathInGrant {
  std::string path;
  std::string grant;  ///< That directory. Empty if the job may not write there.
  bool is_directory = false;
};

/// What one job sees: the base, and the job's own entries on top of it.
struct View {
  const BaseView* base = nullptr;
  std::shared_ptr<BaseView> own_base;  ///< Set if the job has a root. Then `base` points to it.
  std::vector<std::shared_ptr<const LayerStack>> stacks;
  /// Keyed by destination, so a directory comes before its contents. No entry repeats what an entry
  /// above it gives. Sources are not held open, since they may outnumber the descriptor limit.
  std::map<std::string, ViewEntry, std::less<>> entries;
  Links links;                         ///< Symlinks through which grants were named.
  std::vector<std::string> untrusted;  ///< The host's directories that this job can write.
  std::string start;                   ///< The working directory. Empty for the private home.
  /// The job may enter `start` and use its grants there, but may not list it.
  bool cwd_is_ungranted = false;
  /// The symlinks that init makes in the private home, keyed by their paths in the view.
  Links home_links;
  Fallible<std::string> program = std::string();  ///< What to execute.
  std::vector<std::string> refusals;
  PathSet of_tools;                    ///< The grants that `tools` added.
  std::vector<std::string> variables;  ///< NAME=VALUE defaults for the job's environment.

  // These three are in the same order as the job's `outputs`, `files` and `collect`.
  std::vector<std::string> outputs;  ///< On the host.
  std::vector<std::string> files;    ///< Each is a `given` entry, or is written in scratch space.
  std::vector<std::string> collect;  ///< A path is empty if the job could not reach it.

  /// Outputs that the job writes directly to the host. The other outputs have a `staging` entry.
  std::vector<PathInGrant> outputs_in_place;
  /// Mount points inside host directories, and the directories leading to them, parents first.
  std::vector<PathInGrant> mount_points;

  /// Whether the job has a `root`, or layers at /, in place of the host's system.
  bool has_root() const { return own_base != nullptr; }
  /// Whether `test` holds for the host path of any layer.
  bool any_layer(const std::function<bool(const std::string&)>& test) const;
  /// The job's own entry at `path`, or the nearest above it.
  const ViewEntry* covering(std::string_view path) const;
  /// The entry through which the job sees `path`: its own if it has one, or else the base's.
  const ViewEntry* covering_or_base(std::string_view path) const;
  /// The host paths that the job may find at `path`. Outside its mounts and layers, that is `path`.
  std::vector<std::string> host_paths_of(const std::string& path) const;
  /// Whether none of the job's own entries and links lies at, above or beneath `path`.
  bool leaves_alone(const std::string& path) const;
};

/// Speeds up `View::covering` for sorted paths, by remembering the answer for the last parent
/// directory. The entries at or above that directory must not change between calls.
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
