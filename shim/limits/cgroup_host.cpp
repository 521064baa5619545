#include "shim/limits/cgroup_host.hpp"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/limits/systemd_scope.hpp"

namespace ringfence {
namespace {

constexpr std::array<std::string_view, 3> kV1Names{"memory", "pids", "cpuacct"};
constexpr std::array<std::string_view, 3> kKeyNames{"memory", "pids", "cpu_time"};
/// In v2, only a cgroup without processes can enable controllers for its children. So Ringfence's
/// own processes move to this child cgroup.
constexpr const char* kLeaf = "ringfence-supervisor";

bool lists(std::string_view list, char separator, std::string_view word) {
  const auto words = split(trim(list), separator);
  return std::ranges::find(words, word) != words.end();
}

std::string read_or_empty(int directory, const std::string& path) {
  auto text = read_file(directory, path);
  return text ? std::move(*text) : std::string();
}

void remove_cgroup_tree(int parent, const std::string& name) {
  const auto entries = list_directory(parent, name);
  if (!entries) return;
  for (const auto& [child, type] : *entries) {
    if (type != DT_DIR) continue;
    (void)write_setting(parent, join_path(name, child) + "/cgroup.kill", "1");
    remove_cgroup(parent, join_path(name, child));
  }
  remove_cgroup(parent, name);
}

std::vector<pid_t> members_of(int directory, const std::string& cgroup) {
  return parse_pids(read_or_empty(directory, cgroup + "/cgroup.procs"));
}

void move_all(int base, const std::string& from, const std::string& to) {
  for (const pid_t pid : members_of(base, from)) {
    (void)write_setting(base, to + "/cgroup.procs", std::to_string(pid));
  }
}

/// Another `ringfence` command counts as ours too, since a server shares its cgroup with the one
/// that it replaces.
bool all_descend(int root, std::span<const pid_t> members, pid_t supervisor) {
  std::vector ours{supervisor};
  std::ranges::copy_if(members, std::back_inserter(ours), [&](pid_t pid) {
    return read_or_empty(root, "proc/" + std::to_string(pid) + "/comm") == "ringfence\n";
  });
  return std::ranges::all_of(members, [&](pid_t pid) {
    return std::ranges::any_of(ours, [&](pid_t own) { return descends(root, pid, own); });
  });
}

Fallible<> move_to_leaf(int root, int base, pid_t supervisor) {
  const bool is_root_cgroup = faccessat(base, "cgroup.type", F_OK, 0) != 0;
  // A second round catches what was forked during the first.
  for (int round = 0; round < 3 && !is_root_cgroup; ++round) {
    const auto members = members_of(base, ".");
    if (members.empty()) break;
    if (!all_descend(root, members, supervisor)) {
      return Fault{Stage::cgroup, EBUSY, "other processes share our cgroup"};
    }
    if (mkdirat(base, kLeaf, 0755) != 0 && errno != EEXIST) {
      return os_error(Stage::cgroup, "make the cgroup", kLeaf);
    }
    move_all(base, ".", kLeaf);
  }
  return Ok{};
}

/// Puts our cgroup back as it was, if no other launcher still has a directory in it.
void leave_leaf(int root, const std::string& path) {
  const auto base = open_at(root, from_root(path), O_PATH | O_DIRECTORY);
  if (!base || faccessat(base->get(), kLeaf, F_OK, 0) != 0) return;
  const auto entries = list_directory(base->get(), ".");
  if (!entries || std::ranges::count(*entries, DT_DIR, &DirectoryEntry::type) != 1) return;
  for (const char* change : {"-memory", "-pids"}) {
    (void)write_setting(base->get(), "cgroup.subtree_control", change);
  }
  move_all(base->get(), kLeaf, ".");
  remove_cgroup(base->get(), kLeaf);
}

bool holds_cgroups(const struct statfs& system) {
  return system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC;
}

}  // namespace

std::string_view key_of(Controller controller) {
  return kKeyNames.at(static_cast<std::size_t>(controller));
}

std::string job_cgroup_name(std::uint64_t sandbox) { return "job-" + std::to_string(sandbox); }

bool remove_cgroup(int parent, const std::string& name) {
  constexpr int kTries = 200;
  for (int tries = 1; unlinkat(parent, name.c_str(), AT_REMOVEDIR) != 0; ++tries) {
    if (errno != EBUSY || tries == kTries) return errno == ENOENT;
    wait_for({}, std::chrono::microseconds(10 * tries));
  }
  return true;
}

CgroupHost::CgroupHost(const HostTree& host, const Configure& config)
    : host_(host),
      root_(host.root.get()),
      is_named_(!config.cgroup.empty()),
      may_ask_systemd_(config.systemd_scope),
      supervisor_(getppid()),
      own_(own_cgroups(root_)),
      inherited_(CgroupLimits::of(root_, own_)) {
  if (is_named_) {
    find_chosen(config.cgroup);
  } else {
    find_own();
  }
}

CgroupHost::~CgroupHost() {
  for (Hierarchy& hierarchy : hierarchies_) {
    if (!hierarchy.directory) continue;
    hierarchy.directory.reset();
    if (hierarchy.is_v2) leave_leaf(root_, hierarchy.base);
  }
}

/// Uses this hierarchy for each controller that it offers, and prefers v1. A controller that v1 has
/// is missing from v2; CPU time is in both, but a v1 cgroup is faster to join.
void CgroupHost::adopt(const std::string& base, bool is_v2, std::string_view controllers) {
  Hierarchy* adopted = nullptr;
  for (std::size_t index = 0; index < chosen_.size(); ++index) {
    Hierarchy*& slot = chosen_.at(index);
    const bool offers = is_v2 || lists(controllers, ',', kV1Names.at(index));
    if (!offers || (slot != nullptr && (is_v2 || !slot->is_v2))) continue;
    if (adopted == nullptr) adopted = &hierarchies_.emplace_back(Hierarchy{base, is_v2, {}});
    slot = adopted;
  }
}

void CgroupHost::find_own() {
  for (const OwnCgroup& own : own_) {
    const bool is_in_leaf = own.is_v2 && last_name(own.directory) == kLeaf;
    adopt(is_in_leaf ? std::string(parent_path(own.directory)) : own.directory, own.is_v2,
          own.options);
  }
}

/// v1 has one hierarchy per controller, so several directories may be named, with colons between.
void CgroupHost::find_chosen(const std::string& chosen) {
  const auto named = real_path(chosen) ? std::vector<std::string_view>{chosen} : split(chosen, ':');
  for (const std::string_view name : named) {
    const auto base = real_path(std::string(name));
    struct statfs system {};
    if (!base || statfs(base->c_str(), &system) != 0 || !holds_cgroups(system)) {
      is_misnamed_ = true;
      prepared_.fill(Fault{Stage::cgroup, ENOENT,
                           quote(name) + " is not a cgroup; give --cgroup a directory beneath "
                                         "/sys/fs/cgroup that you may write"});
      return;
    }
    std::string controllers;
    for (const char* file : {"memory.limit_in_bytes", "pids.max", "cpuacct.usage"}) {
      const std::string_view owner = split(file, '.')[0];
      if (access(join_path(*base, file).c_str(), F_OK) == 0) (controllers += owner) += ',';
    }
    adopt(*base, system.f_type == CGROUP2_SUPER_MAGIC, controllers);
  }
}

/// Whether one job that runs out of memory would make systemd end all the others, and us.
bool CgroupHost::would_be_stopped(const std::string& base) {
  if (!is_stopped_on_oom_) {
    const auto visit = host_.visit();
    is_stopped_on_oom_ = !visit || is_stopped_on_oom(base);
  }
  return *is_stopped_on_oom_;
}

/// Moves this launcher to a scope of its own, if it needs one and would escape no limit there.
void CgroupHost::leave_for_scope() {
  const Hierarchy* own = chosen_.at(static_cast<std::size_t>(Controller::memory));
  if (is_named_ || own == nullptr || !own->is_v2) return;
  const std::string base = own->base;
  if (faccessat(root_, from_root(base).c_str(), W_OK, 0) == 0 &&
      all_descend(root_, members_of(root_, from_root(base)), supervisor_) &&
      !would_be_stopped(base))
    return;
  const std::string point = std::ranges::find(own_, true, &OwnCgroup::is_v2)->point;
  const auto place = place_for_scope(moved_path(base, point, "/"), geteuid());
  if (!place || is_limited_below(root_, base, point + place->kept)) return;
  if (!may_ask_systemd_) {
    no_scope_ = Fault{Stage::cgroup, EPERM,
                      "systemd has delegated no cgroup to us alone; set the option systemd_scope"};
    return;
  }
  const auto visit = host_.visit();
  if (const auto entered = visit ? enter_new_scope(*place) : visit.error(); !entered) {
    no_scope_ = Fault{Stage::cgroup, EPERM,
                      entered.error().message +
                          "; run ringfence in a login session, with dbus-user-session installed"};
    return;
  }
  is_stopped_on_oom_ = false;
  own_ = own_cgroups(root_);
  inherited_ = CgroupLimits::of(root_, own_);
  chosen_ = {};
  hierarchies_.clear();
  find_own();
}

/// The one step that would give us a cgroup.
std::string CgroupHost::cure(const Hierarchy* hierarchy, int code) const {
  if (hierarchy == nullptr || code == EROFS)
    return "give this system or container a cgroup that you may write (see hosts.md in the manual)";
  if (is_named_) return "give --cgroup an empty cgroup that is delegated to you";
  if (hierarchy->is_v2) {
    const std::string_view unit = last_name(hierarchy->base);
    return unit.ends_with(".service")
               ? "set Delegate=yes in " + printable(unit) + ", and run only ringfence in it"
               : "name an empty cgroup that is delegated to you with --cgroup DIR";
  }
  std::vector<std::string> directories;
  for (const Hierarchy& each : hierarchies_) {
    if (std::ranges::count(chosen_, &each) > 0) directories.push_back(each.base + "/ringfence");
  }
  return "run sudo install -d -o " + std::to_string(geteuid()) + ' ' + shell_join(directories) +
         ", and pass --cgroup " + shell_quote(join(directories, ":"));
}

Fallible<> CgroupHost::enable(Hierarchy& hierarchy, const std::string& name) {
  if (name == "memory" && !is_named_ && would_be_stopped(hierarchy.base)) {
    return Fault{Stage::cgroup, EPERM,
                 "systemd has not delegated the cgroup of " + printable(last_name(hierarchy.base))};
  }
  const Fd base = RF_TRY(open_at(root_, from_root(hierarchy.base), O_PATH | O_DIRECTORY));
  if (!lists(RF_TRY(read_file(base.get(), "cgroup.controllers")), ' ', name)) {
    return Fault{Stage::cgroup, ENOTSUP, quote(hierarchy.base) + " has no " + name + " controller"};
  }
  if (!lists(read_or_empty(base.get(), "cgroup.subtree_control"), ' ', name)) {
    RF_CHECK(move_to_leaf(root_, base.get(), supervisor_));
    RF_CHECK(write_setting(base.get(), "cgroup.subtree_control", '+' + name));
  }
  return write_setting(hierarchy.directory->fd(), "cgroup.subtree_control", '+' + name);
}

Fallible<> CgroupHost::prepare(Controller controller) {
  const auto index = static_cast<std::size_t>(controller);
  Hierarchy* hierarchy = chosen_.at(index);
  if (hierarchy == nullptr)
    return Fault{Stage::cgroup, ENOTSUP, "no cgroup here has the controller"};
  if (!hierarchy->directory) {
    hierarchy->directory.emplace(
        RF_TRY(OwnedDirectory::create(root_, hierarchy->base, remove_cgroup_tree)));
  }
  if (!hierarchy->is_v2 || controller == Controller::cpu_time) return Ok{};
  return enable(*hierarchy, std::string(key_of(controller)));
}

void CgroupHost::prepare(const SandboxSpec& spec) {
  if (spec.joins_cgroup || spec.controllers.empty()) return;
  if (!std::exchange(has_considered_scope_, true)) leave_for_scope();
  for (const Controller controller : spec.controllers) {
    const auto index = static_cast<std::size_t>(controller);
    auto& prepared = prepared_.at(index);
    // Retry after a failure, since someone may have fixed its cause.
    if (is_misnamed_ || (prepared && *prepared)) continue;
    prepared = prepare(controller);
    if (*prepared || prepared->error().scope == Scope::host) continue;
    const Fault why = prepared->error();
    prepared = no_scope_.value_or(
        Fault{Stage::cgroup, why.code, why.message + "; " + cure(chosen_.at(index), why.code)});
  }
}

std::optional<std::string> CgroupHost::why_sampled(const SandboxSpec& spec,
                                                   Controller controller) const {
  if (!spec.controllers.contains(controller)) return std::nullopt;
  if (spec.joins_cgroup)
    return "the job joins a cgroup that is not its own; set the limits on that cgroup instead";
  const Fallible<>& prepared = prepared_.at(static_cast<std::size_t>(controller)).value();
  // A user who names a cgroup wants that one, and a shortage will pass.
  if (prepared || is_named_ || prepared.error().scope == Scope::host) return std::nullopt;
  return prepared.error().message;
}

Fallible<const Hierarchy*> CgroupHost::hierarchy(Controller controller) const {
  const auto index = static_cast<std::size_t>(controller);
  const Fallible<>& prepared = prepared_.at(index).value();
  if (prepared) return chosen_.at(index);
  return within("the " + std::string(key_of(controller)) + " limit cannot be enforced",
                prepared.error());
}

bool CgroupHost::touches(std::string_view path) const {
  return std::ranges::any_of(hierarchies_, [&](const Hierarchy& each) {
    return each.directory && (is_within(each.base, path) || is_within(path, each.base));
  });
}

bool CgroupHost::has_its_directories() const {
  return std::ranges::all_of(hierarchies_, [](const Hierarchy& each) {
    return !each.directory || each.directory->exists();
  });
}

void CgroupHost::sweep() const {
  for (const Hierarchy& hierarchy : hierarchies_) {
    OwnedDirectory::sweep(root_, hierarchy.base, remove_cgroup_tree);
  }
}

void CgroupHost::remove_job(std::uint64_t sandbox) const {
  for (const Hierarchy& hierarchy : hierarchies_) {
    if (hierarchy.directory) remove_cgroup(hierarchy.directory->fd(), job_cgroup_name(sandbox));
  }
}

bool CgroupHost::is_shown_in(const View& view) const {
  return view.any_layer([&](const std::string& path) { return touches(path); }) ||
         std::ranges::any_of(view.entries, [&](const auto& each) {
           return each.second.shows_host() && touches(each.second.source.path);
         });
}

Fallible<Fd> open_for_joining(int root, const std::string& directory) {
  const auto group = open_at(root, from_root(directory), O_PATH | O_DIRECTORY);
  if (struct statfs system{};
      group && (fstatfs(group->get(), &system) != 0 || !holds_cgroups(system))) {
    return Fault{Stage::cgroup, EINVAL,
                 quote(directory) + " is not a cgroup; name a directory in /sys/fs/cgroup"};
  }
  auto list = group ? open_at(group->get(), "cgroup.procs", O_WRONLY) : group.error();
  if (!list) return os_error(Stage::cgroup, "join the cgroup", directory, list.error().code);
  return list;
}

}  // namespace ringfence
