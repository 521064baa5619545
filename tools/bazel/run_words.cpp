#include "tools/bazel/run_words.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "ringfence/result.hpp"

namespace ringfence {
namespace {

/// Simulates a series of mounts without making any. Each path is resolved through the earlier
/// mounts, as the kernel would resolve it.
class MountTable final : FileSystem {
 public:
  /// Maps each mount point to the host path that it shows, or to an empty string for a tmpfs.
  using Points = std::map<std::string, std::string, std::less<>>;

  /// Returns `path` with all symlinks followed.
  Result<std::string> resolve(const std::string& path) const;
  /// The host path that a resolved path shows. Empty if the path lies in a tmpfs.
  std::string host_path_of(std::string_view path) const;

  // The next three functions take resolved paths.
  void add_memory(const std::string& target);
  /// A recursive bind mount: the mounts beneath `source` are copied too.
  void bind(const std::string& source, const std::string& target);
  /// Makes `path` a mount point, if it is not one yet, without changing what it shows.
  void pin(const std::string& path) { entries_.emplace(path, host_path_of(path)); }

  const Points& entries() const { return entries_; }

 private:
  Fallible<FoundFile> find_direct(const std::string& path) const override;
  Fallible<FoundFile> find_in(const FoundFile* directory, const std::string& name) const override;
  Fallible<std::string> target_of(const FoundFile& link) const override;
  void cover(const std::string& target);

  Points entries_;
  Fd root_{open("/", O_PATH | O_CLOEXEC)};
};

std::string MountTable::host_path_of(std::string_view path) const {
  for (std::string_view point = path; point != "/"; point = parent_path(point)) {
    if (const auto found = entries_.find(point); found != entries_.end())
      return found->second.empty() ? "" : moved_path(path, point, found->second);
  }
  return std::string(path);
}

Result<std::string> MountTable::resolve(const std::string& path) const {
  const auto place = find_file({.files = *this, .follows_proc_links = true}, path);
  if (!place) return os_error(Stage::grant, "find", path, place.error().code);
  return place->path;
}

Fallible<FoundFile> MountTable::find_direct(const std::string& path) const {
  const std::string on_host = host_path_of(path);
  if (normal_path(path) == path && !on_host.empty() && open_without_links(root_.get(), on_host))
    return FoundFile{path};
  return bare_reason(ELOOP);  // This makes the lookup go one component at a time.
}

Fallible<FoundFile> MountTable::find_in(const FoundFile* directory, const std::string& name) const {
  FoundFile place{normal_path(join_path(directory != nullptr ? directory->path : "/", name))};
  if (entries_.contains(place.path)) return place;
  const auto target = target_of(place);
  if (!target && target.error().code != EINVAL) return target.error();
  if (target) place.type = FileType::link;
  return place;
}

Fallible<std::string> MountTable::target_of(const FoundFile& link) const {
  return read_link(AT_FDCWD, host_path_of(link.path));
}

void MountTable::cover(const std::string& target) {
  const auto beneath = range_beneath(entries_, target);
  entries_.erase(beneath.begin(), beneath.end());
}

void MountTable::add_memory(const std::string& target) {
  cover(target);
  entries_[target].clear();
}

void MountTable::bind(const std::string& source, const std::string& target) {
  Points copies{{target, host_path_of(source)}};
  for (const auto& [point, shown] : range_beneath(entries_, source))
    copies.emplace(moved_path(point, source, target), shown);
  cover(target);
  for (auto& [point, shown] : copies) entries_[point] = std::move(shown);
}

/// Reads an id from /etc/passwd or /etc/group. A static program cannot load libc's NSS modules.
std::string id_in(const char* file, std::string_view name, std::size_t column, const char* usual) {
  const auto text = read_file(AT_FDCWD, file);
  for (const std::string_view line : split(text ? *text : std::string_view(), '\n')) {
    const auto fields = split_all(line, ':');
    if (fields[0] == name && fields.size() > column) return std::string(fields[column]);
  }
  return usual;
}

/// Returns "UID:GID" for --user, or an empty string to keep the caller's ids.
std::string user_for(const SandboxOptions& options) {
  std::string user = std::to_string(options.is_root ? 0 : getuid());
  std::string group = std::to_string(options.is_root ? 0 : getgid());
  if (options.is_nobody) {
    user = id_in("/etc/passwd", "nobody", 2, "65534");
    group = id_in("/etc/passwd", "nobody", 3, "65534");
  }
  if (options.is_in_tty_group) group = id_in("/etc/group", "tty", 2, "5");
  return options.is_root || options.is_nobody || options.is_in_tty_group ? user + ':' + group : "";
}

/// `source` is empty for a tmpfs.
Status make_mount_point(const std::string& path, const std::string& source) {
  std::error_code problem;
  const bool is_directory = source.empty() || std::filesystem::is_directory(source, problem);
  std::filesystem::create_directories(is_directory ? path : std::string(parent_path(path)),
                                      problem);
  if (!problem && !is_directory && mknod(path.c_str(), S_IFREG | 0644, 0) != 0 && errno != EEXIST)
    problem.assign(errno, std::generic_category());
  return problem ? Status(os_error(Stage::mount, "make the mount point", path, problem.value()))
                 : Ok{};
}

/// Simulates the mounts of Bazel's linux-sandbox in order, and adds options for the same view.
class ViewTranslator {
 public:
  ViewTranslator(const SandboxOptions& options, Words& words) : options_(options), words_(words) {}

  Status translate() {
    if (!options_.root.empty()) root_ = RF_TRY(find("-h", options_.root));
    // From Bazel 7 on, -e comes first only with -h.
    if (is_hermetic()) RF_CHECK(add_memory());
    for (const BindMount& mount : options_.mounts) RF_CHECK(follow(mount));
    if (!is_hermetic()) RF_CHECK(add_memory());
    for (const std::string& path : options_.writable) RF_CHECK(make_writable(path));
    const std::string start =
        RF_TRY(find("-W", options_.working_directory.empty() ? RF_TRY(real_path("."))
                                                             : options_.working_directory));
    if (!is_within(start, root_)) return bad_input("-W must lie within the directory of -h");
    if (start == root_ && is_hermetic())
      return bad_input(
          "-W cannot be the directory of -h itself, which is read-only here; give one within it");
    writable_.insert(start);
    table_.pin(start);
    add({"--cwd", inside(start)});
    if (is_hermetic()) {
      add({"--root", table_.host_path_of(root_)});
    } else {
      RF_CHECK(show_host());
    }
    for (const auto& [point, shown] : table_.entries()) {
      if (is_within(point, root_) && (point != root_ || !is_hermetic())) show(point, shown);
    }
    return Ok{};
  }

 private:
  bool is_hermetic() const { return root_ != "/"; }
  std::string inside(std::string_view path) const {
    return is_hermetic() ? std::string(path.substr(root_.size())) : std::string(path);
  }
  void add(std::initializer_list<std::string> more) { words_.insert(words_.end(), more); }

  Result<std::string> find(std::string_view option, const std::string& path) const {
    auto found = table_.resolve(path);
    if (found) return found;
    if (!table_.host_path_of(normal_path(path)).empty()) return within(option, found.error());
    return bad_input(
        quote(path) +
        " lies in a directory of -e, which is empty; under Bazel, keep the output base "
        "out of --sandbox_tmpfs_path");
  }

  Status add_memory() {
    for (const std::string& path : options_.in_memory) table_.add_memory(RF_TRY(find("-e", path)));
    return Ok{};
  }

  Status follow(const BindMount& mount) {
    const std::string source = RF_TRY(find("-M", mount.source));
    const std::string target = is_hermetic() ? root_ + mount.target : mount.target;
    if (is_hermetic() && !table_.resolve(target))
      RF_CHECK(
          make_mount_point(table_.host_path_of(normal_path(target)), table_.host_path_of(source)));
    const std::string point = RF_TRY(find("-m", target));
    if (point == "/" && source != "/") return bad_input("-m cannot be /; use -h for another root");
    if (point != "/") table_.bind(source, point);
    return Ok{};
  }

  Status make_writable(const std::string& named) {
    // With -h, the path may be meant as the action sees it, inside the new root. Try that first.
    const auto as_seen = table_.resolve(is_hermetic() ? root_ + named : named);
    const bool is_seen = as_seen && is_within(*as_seen, root_);
    const std::string point = is_seen ? *as_seen : RF_TRY(find("-w", named));
    writable_.insert(point);
    table_.pin(point);
    return Ok{};
  }

  /// Grants read access to the whole host except /dev, since each job has its own /dev.
  Status show_host() {
    const auto is_in_top = [](const auto& entry) {
      return parent_path(entry.first) == "/" && !is_among(entry.first, "/tmp /run");
    };
    Words paths{"/", "/tmp", "/run", "/dev/shm"};
    if (writable_.contains("/")) {
      paths.erase(paths.begin());
    } else if (std::ranges::any_of(table_.entries(), is_in_top)) {
      paths = {"/dev/shm"};
      for (const DirectoryEntry& entry : RF_TRY(list_directory(AT_FDCWD, "/"))) {
        if (!is_among(entry.name, "dev proc")) paths.push_back('/' + entry.name);
      }
    }
    for (const std::string& path : paths) {
      const auto found = table_.resolve(path);
      if (found && !table_.entries().contains(*found) && table_.host_path_of(*found) == *found)
        add({"--read", path});
    }
    return Ok{};
  }

  void show(const std::string& point, const std::string& shown) {
    if (shown.empty()) return add({"--mount-paths", "", inside(point), "scratch"});
    bool is_among_the_hosts = !is_hermetic() && shown == point;
    bool is_in_writable = false;
    for (auto above = parent_path(point); is_among_the_hosts && above != "/";
         above = parent_path(above)) {
      const auto entry = table_.entries().find(above);
      is_among_the_hosts = entry == table_.entries().end() || entry->second == above;
      is_in_writable |= writable_.contains(above);
    }
    const bool is_writable = writable_.contains(point);
    // A grant is cheaper than a mount, but cannot make part of a writable directory read-only.
    if (is_among_the_hosts && (is_writable || !is_in_writable))
      return add({is_writable ? "--write" : "--read", point});
    add({"--mount-paths", shown, inside(point), is_writable ? "write" : "read"});
  }

  const SandboxOptions& options_;
  Words& words_;
  MountTable table_;
  PathSet writable_;
  std::string root_ = "/";
};

/// Bazel does not say what an action makes, but its command does: an output is a path in bazel-out
/// that is not there yet. Failing that, a script or a file of parameters is named after the target.
std::string id_of_action(const SandboxOptions& options) {
  constexpr std::string_view kMark = "bazel-out/";
  if (auto target = environment_variable("TEST_TARGET")) return std::move(*target);
  std::string last;
  for (const std::string_view word : options.command) {
    for (std::size_t at = 0; (at = word.find(kMark, at)) != std::string_view::npos;
         at += last.size()) {
      last = word.substr(at, word.find_first_of(" \t\n'\"`;:,|&<>()", at) - at);
      const std::string path =
          join_path(options.working_directory.empty() ? "." : options.working_directory, last);
      if (struct stat status{}; lstat(path.c_str(), &status) != 0) return last;
    }
  }
  return last.empty() ? std::string(last_name(options.command[0])) : last;
}

}  // namespace

Result<Words> run_words_for(const SandboxOptions& options, const Words& users_options) {
  // These options match Bazel's linux-sandbox where Ringfence's defaults differ from it.
  constexpr std::string_view kAsTheOriginal =
      "--jail namespace --inherit-env --no-auto-env --env HOME --env TMPDIR --no-read-cwd "
      "--all-sockets --no-rescue --kill-leftovers --no-hints --no-jobserver --default-net host";
  const auto fixed = split(kAsTheOriginal, ' ');
  Words words(fixed.begin(), fixed.end());
  const auto add_unless_empty = [&](std::string_view option, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {std::string(option), value});
  };
  add_unless_empty("--user", user_for(options));
  add_unless_empty("--hostname", options.is_localhost ? "localhost" : "");
  add_unless_empty("--id", id_of_action(options));
  add_unless_empty("--grace", std::to_string(options.grace_seconds));
  for (const std::string& cgroup : options.cgroups) {
    RF_CHECK(
        checked(access(cgroup.c_str(), F_OK), Stage::cgroup, "find the cgroup of -C,", cgroup));
    add_unless_empty("--join-cgroup", cgroup);
  }
  // Bazel's linux-sandbox leaves each tmpfs at the kernel's default size, half of the host's RAM.
  if (struct sysinfo host{}; sysinfo(&host) == 0)
    add_unless_empty("--default-tmp-size",
                     std::to_string(std::uint64_t{host.totalram} * host.mem_unit / 2));
  RF_CHECK(ViewTranslator(options, words).translate());
  // A later option wins, so the user's override those above, and not those below.
  words.insert(words.end(), users_options.begin(), users_options.end());
  if (options.timeout_seconds > 0)
    add_unless_empty("--max-timeout", std::to_string(options.timeout_seconds));
  if (options.has_no_network) words.emplace_back("--no-loopback");
  if (options.has_only_loopback) words.emplace_back("--loopback");
  if (options.has_no_network || options.has_only_loopback) add_unless_empty("--net", "none");
  return words;
}

}  // namespace ringfence
