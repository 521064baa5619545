#include "uring/sandboxes/helper_programs.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/os/spawn_settings.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"
#include "core/wire/proxy_messages.hpp"

namespace ringfence {
namespace {

constexpr std::string_view kShimName = "ringfence-shim";

Fallible<ShimCommand> open_shim(const std::string& path, ShimCommand::Role role = {}) {
  auto file = open_at(AT_FDCWD, path, O_PATH);
  struct stat status {};
  if (!file) return os_error(Stage::shim, "use the shim", path, file.error().code);
  if (fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      access(path.c_str(), X_OK) != 0) {
    return os_error(Stage::shim, "use the shim", path, EACCES);
  }
  return ShimCommand{role, path, std::move(*file)};
}

bool is_trusted_owner(uid_t owner) { return owner == 0 || owner == geteuid(); }

/// Whether only root or this user can replace `path`. A sticky directory such as /tmp is allowed
/// above the file's own directory, since no one can replace another user's entry there.
bool only_we_can_replace(const std::string& path) {
  std::string_view step = path;
  for (int height = 0;; ++height, step = parent_path(step)) {
    struct stat status {};
    if (lstat(std::string(step).c_str(), &status) != 0 || !is_trusted_owner(status.st_uid)) {
      return false;
    }
    const bool shared = !S_ISLNK(status.st_mode) && (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
    if (shared && (height < 2 || (status.st_mode & S_ISVTX) == 0)) return false;
    if (step == "/") return true;
  }
}

Fallible<ShimCommand> open_from_path(const std::string& path) {
  const Fd root = RF_TRY(open_at(AT_FDCWD, "/", O_PATH));
  const FoundFile place = RF_TRY(find_file({HostFiles(root.get())}, path));
  bool safe = only_we_can_replace(place.path);
  for (const auto& [link, target] : place.links) safe = safe && only_we_can_replace(link);
  if (!safe) return Fault{Stage::shim, EPERM, "another user could replace " + quote(path)};
  return open_shim(path);
}

/// Opens a program relative to `owner_file`. It must belong to root, to this user or to the owner
/// of `owner_file`, so that a stranger cannot plant one in a shared directory.
Fallible<ShimCommand> open_near(const std::string& owner_file, std::string_view relative,
                                std::string_view name = kShimName) {
  const std::string directory = join_path(parent_path(owner_file), relative);
  ShimCommand shim = RF_TRY(open_shim(join_path(normal_path(directory), name)));
  struct stat entry {};
  struct stat installer {};
  if (lstat(shim.path.c_str(), &entry) == 0 &&
      (is_trusted_owner(entry.st_uid) ||
       (stat(owner_file.c_str(), &installer) == 0 && installer.st_uid == entry.st_uid))) {
    return shim;
  }
  return Fault{Stage::shim, EPERM, quote(shim.path) + " belongs to another user"};
}

/// The shared library that holds this code, unless that is the executable itself.
std::optional<std::string> own_library(const std::string& executable) {
  Dl_info info{};
  if (dladdr(kShimName.data(), &info) == 0 || info.dli_fname == nullptr) return std::nullopt;
  const auto path = real_path(info.dli_fname);
  if (!path || *path == executable || !last_name(*path).starts_with("libringfence.so")) {
    return std::nullopt;
  }
  return *path;
}

constexpr int kProgramFileFd = kSupervisorFd + 1;

Fallible<pid_t> spawn_helper(const ShimCommand& program, const std::vector<std::string>& words,
                             int socket, const std::vector<std::string>& environment) {
  const Fd self = RF_TRY(open_pidfd(getpid()));
  SpawnSettings settings;
  // Duplicate above the targets first, so that one dup2 cannot overwrite another's source.
  std::vector<Fd> sources;
  for (const auto& [fd, target] : {std::pair{socket, kChannelFd},
                                   {self.get(), kSupervisorFd},
                                   {program.file.get(), kProgramFileFd}}) {
    sources.push_back(RF_TRY(checked_fd(fcntl(fd, F_DUPFD_CLOEXEC, kProgramFileFd + 1),
                                        Stage::launcher, "copy a descriptor")));
    settings.place(sources.back().get(), target);
  }
  // The helper must not hold the caller's pipes open, nor get signals from the caller's terminal.
  settings.detach();
  return settings.spawn(fd_path(kProgramFileFd), words, c_strings(environment).data());
}

}  // namespace

Fallible<ShimCommand> find_shim(const Options& options) {
  const auto named = options.shim.empty() ? environment_variable("RINGFENCE_SHIM") : options.shim;
  if (named) {
    auto shim = open_shim(*named);
    if (shim) return shim;
    return Fault{Stage::shim, shim.error().code,
                 shim.error().message + "; correct or remove " +
                     (options.shim.empty() ? "RINGFENCE_SHIM" : "--shim")};
  }
  const auto executable = read_link(AT_FDCWD, "/proc/self/exe");
  if (executable) {
    if (auto shim = open_near(*executable, ".")) return shim;
  }
  if (const auto library = own_library(executable ? *executable : std::string())) {
    for (const char* relative : {RINGFENCE_LIBDIR_TO_BINDIR, "../bin"}) {
      if (auto shim = open_near(*library, relative)) return shim;
    }
  }
  std::string passed_over;
  const std::string directories = environment_variable("PATH").value_or("");
  for (const std::string_view directory : split(directories, ':')) {
    if (!directory.starts_with('/')) continue;
    auto shim = open_from_path(join_path(directory, kShimName));
    if (shim) return shim;
    if (shim.error().code == EPERM) passed_over = " (" + shim.error().message + ')';
  }
  if (options.self_exec) {
    auto shim = open_shim("/proc/self/exe", ShimCommand::Role::self_exec);
    if (shim && executable) shim->path = *executable;
    return shim;
  }
  return Fault{Stage::shim, ENOENT,
               "cannot find ringfence-shim beside this program, in its installation or on PATH" +
                   passed_over +
                   "; install it, set RINGFENCE_SHIM, or call run_shim_if_asked first in main and "
                   "set self_exec"};
}

Fallible<ShimCommand> find_proxy(const std::string& shim_path) {
  const auto real = real_path(shim_path);
  const std::string& shim = real ? *real : shim_path;
  auto proxy = open_near(shim, ".", kProxyName);
  if (proxy || is_shortage(proxy.error().code) || proxy.error().code == EPERM) return proxy;
  return Fault{Stage::proxy, proxy.error().code,
               "allow needs ringfence-proxy beside " + quote(shim) + "; install it there"};
}

Fallible<Fd> start_helper(const ShimCommand& program, const std::vector<std::string>& words,
                          int socket, const std::vector<std::string>& environment) {
  const pid_t pid = RF_TRY(spawn_helper(program, words, socket, environment));
  auto pidfd = open_pidfd(pid);
  // ESRCH means that the helper has already ended, and the application has reaped it.
  if (!pidfd && pidfd.error().code != ESRCH && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  return pidfd;
}

void reap_helper(const Fd& pidfd) {
  constexpr auto kByPidfd = static_cast<idtype_t>(3);
  siginfo_t ignored{};
  waitid(kByPidfd, static_cast<id_t>(pidfd.get()), &ignored, WEXITED | WNOHANG);
}

}  // namespace ringfence
