// What a job sees of the file system, as data that either jail can apply: a base that all the jobs
// of a launcher share, and the job's own entries on top.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/file_system.hpp"

namespace ringfence {

enum class EntryKind : std::uint8_t {
  host,       ///< The source, with all that is mounted beneath it.
  device,     ///< The source, which is a device that every job has.
  terminals,  ///< Pseudo-terminals of the job's own.
  scratch,    ///< An empty folder in memory, like /tmp.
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

struct ViewEntry {
  EntryKind kind = EntryKind::host;
  Place source;             ///< On the host. Empty for what the job has its own of.
  std::string destination;  ///< In the view.
  Access access = Access::read;

  bool is_writable() const { return access == Access::write || access == Access::write_no_exec; }
  bool is_withheld() const { return kind == EntryKind::hidden || kind == EntryKind::guarded; }
  bool is_scratch() const { return kind == EntryKind::scratch || kind == EntryKind::home; }
};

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

  /// Whether one of its trees from the host holds this path.
  bool shows(std::string_view path) const;
  /// Whether an entry of this kind lies at `folder` or beneath it.
  bool has_within(EntryKind kind, std::string_view folder) const;
};

/// One job's own part.
struct View {
  /// By destination, so a folder comes before what it holds. None repeats what one above it gives.
  std::map<std::string, ViewEntry, std::less<>> entries;
  Links links;                                    ///< Symlinks through which grants were named.
  std::vector<std::string> untrusted;             ///< The host's folders that this job can write.
  std::string start;                              ///< Empty for its private home.
  Fallible<std::string> program = std::string();  ///< What to execute.
  std::vector<std::string> refusals;

  /// The entry at `path`, or the nearest above it.
  const ViewEntry* covering(std::string_view path) const;
};

}  // namespace ringfence
