#include "shim/explain/examiner.hpp"

#include <fcntl.h>
#include <algorithm>
#include <array>
#include "core/os/os.hpp"
#include "core/policy/breadth.hpp"
#include "core/policy/draft.hpp"
#include "core/support/text.hpp"

namespace ringfence {

namespace {

/// Programs try these as a matter of course, and do as well without them.
constexpr std::array kTriedInPassing{
    "/sys/fs/cgroup", "/sys/fs/selinux", "/sys/kernel/mm",      "/sys/devices/system/node",
    "/run/nscd",      "/var/run/nscd",   "/run/systemd/userdb", "/dev/tty"};

const char* access_name(Want want) {
  if (want >= Want::retouch) return "write";
  return want == Want::execute ? "execute" : want == Want::connect ? "connect" : "read";
}

std::string whole_path(const Wish& wish) { return join_path(wish.folder, wish.path); }

std::size_t count_entries(int folder, const std::string& path) {
  const auto entries = list_folder(folder, path);
  return entries ? entries->size() : 0;
}

}  // namespace

bool Examiner::is_too_much(std::string_view folder) const {
  return is_too_much_to_offer(folder, scene_.launch.home);
}

bool Examiner::is_of_no_account(const std::string& path, Want want) const {
  const auto holds_it = [&](std::string_view folder) { return is_within(path, folder); };
  if (std::ranges::any_of(kTriedInPassing, holds_it) ||
      std::ranges::any_of(scene_.view.outputs, holds_it))
    return true;
  if (want >= Want::retouch && path.find("/__pycache__") != std::string::npos) return true;
  return path.starts_with("/tmp/hsperfdata_") ||
         (!scene_.launch.job.root.empty() && scene_.host.tree.base.shows(path));
}

std::vector<Examiner::HostName> Examiner::host_names(const Wish& wish, const Sighting& seen) const {
  using Via = HostName::Via;
  const std::string& home = scene_.entrance.home;
  const std::string& directory = scene_.launch.job.cwd;
  const std::string& user_home = scene_.launch.home;
  const bool is_displaced = scene_.is_displaced();
  if (is_displaced && wish.is_relative() && is_within(wish.folder, home))
    return {{normal_path(join_path(moved_path(wish.folder, home, directory), wish.path)),
             Via::directory}};

  if (is_within(seen.path, kClosedStart)) return {{moved_path(seen.path, kClosedStart, directory)}};

  std::vector<HostName> names;
  const ViewEntry* cover = scene_.view.covering(seen.path);
  if (cover != nullptr) {
    if (!cover->source.path.empty() && cover->kind != EntryKind::restated)
      names.push_back({cover->host_path_of(seen.path)});
  } else if (is_beneath(seen.path, home)) {
    if (is_displaced && directory != user_home)
      names.push_back({moved_path(seen.path, home, directory), Via::directory});
    // A cache is made anew.
    if (!user_home.empty() && !is_within(seen.path, home + "/.cache"))
      names.push_back({moved_path(seen.path, home, user_home), Via::home});
  } else {
    names.push_back({seen.path});
  }
  return names;
}

/// A folder that exists only to hold a grant, or that stands in for the caller's directory.
bool Examiner::lists_less_than_host(const Wish& wish, const Sighting& seen) const {
  if (wish.want != Want::read || !seen.mode || !S_ISDIR(*seen.mode)) return false;
  const ViewEntry* cover = scene_.covering(seen.path);
  const bool stands_in =
      scene_.is_displaced() && wish.is_relative() && seen.path == scene_.entrance.home;
  const bool only_holds = cover == nullptr ||
                          (cover->kind == EntryKind::staging && cover->access == Access::none) ||
                          (cover->kind == EntryKind::scratch && cover->destination != seen.path &&
                           has_beneath(scene_.view.entries, seen.path));
  if (!stands_in && !(only_holds && scene_.host.has_namespaces())) return false;
  const auto place =
      find_place({scene_.host.tree.files()}, stands_in ? scene_.launch.job.cwd : seen.path);
  return place && count_entries(descriptor_of(*place), ".") > count_entries(AT_FDCWD, seen.path);
}

/// Init's own files stand for the job's: they have the same modes, on the same mount.
std::optional<Finding> Examiner::examine_in_proc(const Wish& wish) const {
  const std::string path = normal_path(whole_path(wish));
  const auto names = split(path, '/');
  if ((wish.want != Want::change && wish.want != Want::save) || names.size() < 3 ||
      names[0] != "proc")
    return std::nullopt;
  if (names.back() == "coredump_filter") return std::nullopt;  // Java tries it in passing.
  const bool is_own = names[1].ends_with("self") || to_number<pid_t>(names[1]);
  const std::string like = is_own ? join_path("self", names.back()) : path;
  struct stat status {};
  if (fstatat(scene_.proc, like.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode) || (status.st_mode & S_IWUSR) == 0 || (!is_own && geteuid() != 0))
    return std::nullopt;
  const bool has_mounts = scene_.host.has_namespaces();
  if (is_own && has_mounts && !is_on_read_only_mount("/proc")) return std::nullopt;
  return Finding{
      "write", is_own ? "/proc/" + like : path, {is_own && !has_mounts ? "--jail namespace" : ""}};
}

std::optional<Finding> Examiner::examine(const Wish& wish) {
  constexpr std::size_t kMostFoldersKept = 1024;
  const auto seen = scene_.find(whole_path(wish), wish.follows);
  if (!seen) return examine_in_proc(wish);
  if (scene_.allows(wish.want, *seen) && !lists_less_than_host(wish, *seen)) {
    if (!scene_.host.has_namespaces() && seen->mode && S_ISDIR(*seen->mode) &&
        folders_looked_at_.size() < kMostFoldersKept)
      folders_looked_at_.insert(seen->path);
    return std::nullopt;
  }
  for (const HostName& name : host_names(wish, *seen)) {
    if (is_of_no_account(name.path, wish.want)) continue;
    const auto needed = host_allows(scene_.host, wish.want, name.path, wish.follows);
    if (!needed) continue;
    // It is only on the way to something, and that is what counts.
    if (wish.want == Want::look && needed->is_folder() && is_too_much(needed->path)) continue;
    const bool is_secret = is_among_secrets(name.path, scene_.launch.home);
    return Finding{access_name(wish.want), name.path,
                   is_secret ? Cure() : cure_for(wish.want, name, *seen, *needed),
                   wish.want == Want::look && needed->is_folder()};
  }
  return examine_beside_mounts(wish, *seen);
}

std::optional<Finding> Examiner::examine_upwards(std::string_view folder, std::string_view name) {
  for (; folder != "/"; folder = parent_path(folder)) {
    const std::string path = join_path(folder, name);
    if (host_allows(scene_.host, Want::look, path, true)) return examine({Want::read, path});
  }
  return std::nullopt;
}

/// Landlock refuses a link through which a job could do more to a file than it can already.
std::optional<Finding> Examiner::examine_link_by_rules(const Sighting& source,
                                                       const ViewEntry* from,
                                                       const ViewEntry* to) const {
  if (to == nullptr || (from != nullptr && from->is_writable()) || scene_.is_scratch(source.path))
    return std::nullopt;
  const auto file = host_allows(scene_.host, Want::change, source.path, false);
  if (!file || file->identity.device != to->source.identity.device) return std::nullopt;
  const std::string folder(parent_path(source.path));
  return Finding{"write", source.path, is_too_much(folder) ? Cure() : Cure{"", "--write", folder}};
}

std::optional<Finding> Examiner::examine_new_folder(const std::string& folder,
                                                    std::span<const std::string> arguments) {
  for (const std::string& argument : arguments) {
    if (!argument.starts_with('/') || !is_within(normal_path(argument), folder)) continue;
    for (std::string path = normal_path(argument); path != folder; path = parent_path(path)) {
      if (auto finding = examine({Want::add, path})) return finding;
    }
    return std::nullopt;
  }
  return examine({Want::read, folder});
}

/// An overlay or a staging is a file system of its own, and cannot rename a folder of the host's.
std::optional<Finding> Examiner::examine_move_into_layer(const Sighting& source,
                                                         const ViewEntry* from,
                                                         const std::string& target,
                                                         bool is_same_mount) const {
  if (from == nullptr || from->source.path.empty()) return std::nullopt;
  const std::string on_host = from->host_path_of(source.path);
  const auto place = host_allows(scene_.host, Want::look, on_host, false);
  if (!place || (is_same_mount && !place->is_folder())) return std::nullopt;
  std::string_view shared = parent_path(on_host);
  while (!is_within(target, shared)) shared = parent_path(shared);
  return Finding{"write", is_same_mount ? on_host : target,
                 is_too_much(shared) ? Cure() : Cure{"", "--write", std::string(shared)}};
}

/// Where files are mounted one by one, the job may miss one that lies beside them on the host.
std::optional<Finding> Examiner::examine_beside_mounts(const Wish& wish,
                                                       const Sighting& seen) const {
  const std::string folder(parent_path(seen.path));
  if (seen.mode || wish.want >= Want::retouch || scene_.view.covering(folder) != nullptr)
    return std::nullopt;
  for (const auto& [path, entry] : range_beneath(scene_.view.entries, folder)) {
    if (entry.origin != Origin::mount || !entry.shows_host() || parent_path(path) != folder)
      continue;
    const std::string beside = join_path(parent_path(entry.source.path), last_name(seen.path));
    if (!host_allows(scene_.host, wish.want, beside, wish.follows)) return std::nullopt;
    const bool is_offered = !is_too_much(beside) && !names_credentials(last_name(beside));
    return Finding{access_name(wish.want),
                   beside,
                   {is_offered ? "--mount " + shell_quote(beside + ':' + seen.path) : ""}};
  }
  return std::nullopt;
}

std::optional<Finding> Examiner::examine_crossing(const Wish& from, const Wish& to) const {
  const auto source = scene_.find(whole_path(from), false);
  const auto target = scene_.find(whole_path(to), false);
  if (!source || !target || !source->mode) return std::nullopt;
  const ViewEntry* one = scene_.view.covering(source->path);
  const ViewEntry* other = scene_.view.covering(target->path);
  if (!scene_.host.has_namespaces()) return examine_link_by_rules(*source, one, other);
  const auto is_layered = [](const ViewEntry* entry) {
    return entry != nullptr &&
           (entry->kind == EntryKind::overlay || entry->kind == EntryKind::staging);
  };
  if (is_layered(other))
    return examine_move_into_layer(*source, one, other->host_path_of(target->path), one == other);
  if (one == other || one == nullptr || other == nullptr || !one->shows_host() ||
      !other->shows_host())
    return std::nullopt;
  if (one->source.identity.device != other->source.identity.device) return std::nullopt;

  std::string_view shared = parent_path(source->path);
  while (!is_within(target->path, shared)) shared = parent_path(shared);
  Finding finding{"write", other->host_path_of(target->path), {}};
  if (one->origin == Origin::grant && other->origin == Origin::grant && !is_too_much(shared))
    finding.cure = {"", "--write", std::string(shared)};
  return finding;
}

Cure Examiner::cure_for(Want want, const HostName& name, const Sighting& seen,
                        const Place& needed) {
  const bool writes = want >= Want::retouch;
  const bool has_mounts = scene_.host.has_namespaces();
  // What is hidden is meant to be. What is granted already takes a power that no job has.
  if (const ViewEntry* cover =
          name.via == HostName::Via::itself ? scene_.covering(seen.path) : nullptr) {
    const bool opens_no_devices = needed.type == FileType::device && !cover->opens_devices();
    const bool is_shown = cover->kind == EntryKind::host && !opens_no_devices;
    const bool is_private_setting = cover->origin == Origin::base && is_within(seen.path, "/etc");
    if (cover->is_withheld() ||
        (!cover->is_scratch() && (cover->origin == Origin::mount || cover->origin == Origin::root)))
      return {};
    if (is_shown && want == Want::connect && !has_mounts) return {"--jail namespace"};
    if (is_shown &&
        (cover->is_writable() || (!writes && !is_private_setting && want != Want::connect)))
      return {};
  }
  if (!has_mounts && is_within(needed.path, "/dev") && needed.path.find("/pt") != std::string::npos)
    return {"--jail namespace"};

  Cure cure =
      writes ? cure_for_writing(want, name.path, needed) : cure_for_reading(want, name.path);
  if (cure.text().empty() || cure.options == "--tools") return cure;
  if (want == Want::connect && !has_mounts) cure.options = "--jail namespace";
  if (name.via == HostName::Via::directory) {
    cure.options +=
        (cure.options.empty() ? "--cwd " : " --cwd ") + shell_quote(scene_.launch.job.cwd);
  } else if (name.via == HostName::Via::home) {
    const bool can_be_mounted =
        has_mounts && !cure.grant.empty() && cure.path.find(':') == std::string::npos;
    if (!can_be_mounted)
      return {cure.options + (cure.options.empty() ? "--env HOME" : " --env HOME"), cure.grant,
              cure.path};
    const std::string point = moved_path(cure.path, scene_.launch.home, kPrivateHome);
    return {"--mount " + shell_quote(cure.path + ':' + point + (writes ? ":write" : ""))};
  }
  return cure;
}

Cure Examiner::cure_for_reading(Want want, const std::string& path) {
  if (tools_would_grant(path)) return {"--tools"};
  std::string_view grant = path;
  const std::string installation = installation_of(path);
  const std::string folder(parent_path(path));
  if (const std::size_t at = path.find("/.git");
      at != std::string::npos && at > 0 && is_within(path, path.substr(0, at + 5))) {
    grant = grant.substr(0, at);
  } else if (want == Want::execute || last_name(path) == "pyvenv.cfg") {
    grant = want == Want::execute ? installation : folder;
  } else if (folders_looked_at_.contains(folder) && !has_beneath(scene_.view.entries, folder)) {
    // With mounts it is the folder that would have been missed. Here each round would find one
    // file.
    grant = folder;
  }
  if (is_too_much(grant)) grant = path;
  return is_too_much(grant) ? Cure() : Cure{"", "--read", std::string(grant)};
}

Cure Examiner::cure_for_writing(Want want, const std::string& path, const Place& needed) const {
  const bool has_mounts = scene_.host.has_namespaces();
  // Without mounts, the job has none of its own at these names.
  const bool is_shared_scratch = !has_mounts && is_among(needed.path, "/tmp /var/tmp /dev/shm");
  if (!is_too_much(needed.path) || is_shared_scratch) {
    const bool is_folder_above = want >= Want::add || (want == Want::save && needed.is_folder());
    return {"", "--write", std::string(is_folder_above ? parent_path(path) : path)};
  }
  const bool makes_it = want == Want::save || want == Want::add || want == Want::replace;
  if (!makes_it || is_within(path, "/dev") || is_within(path, "/sys")) return {};
  return {(has_mounts ? "--produce " : "--jail namespace --produce ") + shell_quote(path)};
}

bool Examiner::tools_would_grant(const std::string& path) {
  const Host& host = scene_.host;
  if (scene_.launch.job.tools || host.tree.base.shows(path)) return false;
  if (!toolchains_) {
    const HostFiles files = host.tree.files();
    toolchains_ = find_toolchains({files, scene_.view.untrusted, &host.write_history},
                                  host.tree.base, scene_.launch, scene_.launch.home);
  }
  return member_at_or_above(toolchains_->paths, path) != nullptr;
}

std::string Examiner::installation_of(const std::string& program) const {
  const std::string_view folder = parent_path(program);
  const bool has_one =
      is_among(last_name(folder), "bin shims") && !is_too_much(parent_path(folder));
  return has_one ? std::string(parent_path(folder)) : program;
}

}  // namespace ringfence
