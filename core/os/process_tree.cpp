#include "core/os/process_tree.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <set>
#include <string>

#include <dirent.h>
#include <sys/wait.h>

#include "core/os/os.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

struct ProcessStatus {
  pid_t parent = 0;
  std::uint64_t flags = 0;
  std::uint64_t threads = 0;
  bool is_runnable = false;
  bool is_zombie = false;
  std::string name;
};

std::string proc_directory(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::optional<ProcessStatus> status_of(pid_t pid, int root = AT_FDCWD) {
  const auto text = read_file(root, proc_directory(pid).substr(root == AT_FDCWD ? 0 : 1) + "/stat");
  if (!text) return std::nullopt;
  const StatFields fields(*text);
  if (fields.text(20).empty()) return std::nullopt;
  const std::size_t name_at = text->find('(') + 1;
  return ProcessStatus{static_cast<pid_t>(fields.number(4)),
                       fields.number(9),
                       fields.number(20),
                       fields.text(3) == "R",
                       fields.text(3) == "Z",
                       text->substr(name_at, text->rfind(')') - name_at)};
}

std::vector<pid_t> numbered_entries(const std::string& directory, int parent = AT_FDCWD) {
  std::vector<pid_t> pids;
  if (const auto entries = list_directory(parent, directory)) {
    for (const DirectoryEntry& entry : *entries) {
      if (const auto pid = to_number<pid_t>(entry.name)) pids.push_back(*pid);
    }
  }
  return pids;
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  if (access("/proc/thread-self/children", R_OK) != 0) {
    children = numbered_entries("/proc");
    std::erase_if(children, [&](pid_t pid) {
      return status_of(pid).value_or(ProcessStatus{}).parent != parent;
    });
    return children;
  }
  const std::string tasks = proc_directory(parent) + "/task/";
  for (const pid_t thread : numbered_entries(tasks)) {
    if (const auto text = read_file(AT_FDCWD, tasks + std::to_string(thread) + "/children")) {
      std::ranges::copy(parse_pids(*text), std::back_inserter(children));
    }
  }
  return children;
}

/// The other processes of our PID namespace. Empty if there are too many for one short read, as in
/// a fork storm, where the signal must not wait for a listing.
std::optional<std::vector<pid_t>> few_others(int proc) {
  constexpr off_t kFirstProcessEntry = 256;
  alignas(dirent64) std::array<char, 1024> block;  // NOLINT(*-member-init): filled by getdents64
  if (lseek(proc, kFirstProcessEntry, SEEK_SET) < 0) return std::nullopt;
  const ssize_t size = getdents64(proc, block.data(), block.size());
  std::vector<pid_t> pids;
  for (ssize_t at = 0; at < size;) {
    const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
    at += entry->d_reclen;
    if (const auto pid = to_number<pid_t>(entry->d_name)) pids.push_back(*pid);
  }
  if (std::erase(pids, 1) == 0 || getdents64(proc, block.data(), block.size()) != 0)
    return std::nullopt;
  return pids;
}

/// All descendants of this process, each listed after its parent.
std::vector<pid_t> descendants(std::size_t enough = SIZE_MAX) {
  std::vector<pid_t> found;
  std::set<pid_t> known;
  const auto add_children = [&](pid_t parent) {
    for (const pid_t child : children_of(parent)) {
      if (known.insert(child).second) found.push_back(child);
    }
  };
  std::size_t next = 0;
  // The second round finds those that we have adopted during the first.
  for (int round = 0; round < 2; ++round) {
    add_children(getpid());
    while (next < found.size() && found.size() < enough) add_children(found[next++]);
  }
  return found;
}

void signal_descendants(int signal) {
  // List them all first: a parent that dies of the signal takes its list of children with it.
  const std::vector<pid_t> found = descendants();
  std::set<pid_t> known(found.begin(), found.end());
  known.insert(getpid());
  for (const pid_t pid : found) {
    // The pid may have been reused since, so pin the process with a pidfd and check its parent.
    const auto pidfd = open_pidfd(pid);
    const auto status = status_of(pid);
    if (pidfd && status && known.contains(status->parent)) signal_pidfd(pidfd->get(), signal);
  }
}

}  // namespace

// The name, in brackets, may itself hold brackets and spaces.
StatFields::StatFields(std::string_view stat)
    : fields_(split(stat.substr(stat.rfind(')') + 1), ' ')) {}

std::string_view StatFields::text(std::size_t field) const {
  constexpr std::size_t kFirst = 3;
  return field - kFirst < fields_.size() ? fields_[field - kFirst] : std::string_view();
}

std::uint64_t StatFields::number(std::size_t field) const {
  return to_number<std::uint64_t>(text(field)).value_or(0);
}

std::vector<pid_t> parse_pids(std::string_view text) {
  std::vector<pid_t> pids;
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view word : split(line, ' ')) {
      if (const auto pid = to_number<pid_t>(word)) pids.push_back(*pid);
    }
  }
  return pids;
}

bool descends(int root, pid_t pid, pid_t ancestor) {
  while (pid != ancestor && pid > 1) {
    const auto status = status_of(pid, root);
    if (!status) return true;
    pid = status->parent;
  }
  return pid == ancestor;
}

std::optional<pid_t> ancestor_named(pid_t pid, std::string_view name, pid_t top) {
  constexpr int kMostTries = 8;
  for (int tries = 0; tries < kMostTries; ++tries) {
    auto status = status_of(pid);
    if (!status) break;
    pid_t child = pid;
    while (status->parent != 0 && status->parent != top) {
      auto above = status_of(status->parent);
      if (!above) break;
      child = status->parent;
      if (above->name == name) return child;
      status = std::move(above);
    }
    if (status->parent == 0 || status->parent == top) return 0;
    // The parent has just ended, unless /proc hides it.
    if (const auto again = status_of(child); again && again->parent == status->parent) return 0;
  }
  return std::nullopt;
}

void kill_child(pid_t child) {
  // Each init leads a session, so any group but ours holds only processes of the child's job.
  const pid_t group = getpgid(child);
  if (group > 1 && group != getpgrp()) kill(-group, SIGKILL);
  kill(child, SIGKILL);
}

bool is_exiting(pid_t process, int root) {
  constexpr unsigned kExiting = 0x4;
  constexpr unsigned kDyingOfSignal = 0x200 | 0x400;
  const auto status = status_of(process, root);
  if (!status) return false;
  // The main thread may exit on its own while the other threads run on.
  return (status->flags & kDyingOfSignal) != 0 ||
         ((status->flags & kExiting) != 0 && status->threads == 1);
}

Fallible<pid_t> pid_in_proc(int pidfd) {
  const auto info = read_file(AT_FDCWD, "/proc/self/fdinfo/" + std::to_string(pidfd));
  if (!info) return info.error();
  for (const std::string_view line : split(*info, '\n')) {
    const auto pid = line.starts_with("Pid:") ? to_number<pid_t>(trim(line.substr(4))) : 0;
    if (pid > 0) return *pid;
  }
  return os_error(Stage::file, "find a process in", "/proc", ESRCH);
}

bool is_runnable(int pidfd) {
  const auto pid = pid_in_proc(pidfd);
  const auto status = pid ? status_of(*pid) : std::nullopt;
  return !status || status->is_runnable || std::ranges::any_of(children_of(*pid), [](pid_t child) {
    return status_of(child).value_or(ProcessStatus()).is_runnable;
  });
}

// Only PID 1 of a namespace that we made may signal "every process".
ProcessTree::ProcessTree(int own_proc) : is_init_(own_proc >= 0 && getpid() == 1), proc_(own_proc) {
  if (!is_init_) children_.reset(open("/proc/thread-self/children", O_RDONLY | O_CLOEXEC));
}

std::vector<pid_t> ProcessTree::children() const {
  if (!children_ || lseek(children_.get(), 0, SEEK_SET) != 0) return children_of(getpid());
  const auto text = read_all(children_.get());
  return text ? parse_pids(*text) : children_of(getpid());
}

std::vector<pid_t> ProcessTree::members(std::size_t enough) const {
  if (!is_init_) return descendants(enough);
  std::vector<pid_t> pids = numbered_entries(".", proc_);
  std::erase(pids, 1);
  return pids;
}

std::vector<pid_t> ProcessTree::living() {
  std::vector<pid_t> pids = descendants();
  std::erase_if(pids, [](pid_t pid) {
    const auto status = status_of(pid);
    return !status || (status->is_zombie && status->threads <= 1);
  });
  return pids;
}

void ProcessTree::signal_all(std::initializer_list<int> signals, pid_t group) const {
  if (!is_init_) return void(std::ranges::for_each(signals, signal_descendants));
  const auto send = [&](pid_t whom) {
    for (const int signal : signals) kill(whom, signal);
  };
  // Avoid kill(-1) where possible: it makes the kernel visit every process on the host.
  const auto others = few_others(proc_);
  const auto is_outside = [&](pid_t pid) { return getpgid(pid) != group; };
  if (!others || std::ranges::any_of(*others, is_outside)) return send(-1);
  send(-group);
  // A process may have left the group just before the signal.
  for (const pid_t pid : *others) {
    if (is_outside(pid)) send(pid);
  }
}

void ProcessTree::kill_all(pid_t group) const {
  if (is_init_) {
    signal_all({SIGKILL}, group);
  } else {
    std::ranges::for_each(children(), kill_child);
  }
}

std::size_t ProcessTree::count_others() const {
  const auto others = few_others(proc_);
  return others ? others->size() : SIZE_MAX;
}

void ProcessTree::clear() const {
  while (is_init_ && count_others() > 0) {
    kill(-1, SIGKILL);
    // A process whose parent is outside gives no sign when that parent reaps it.
    wait_for({}, std::chrono::microseconds(250));
    while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
    }
  }
}

}  // namespace ringfence
