#include "shim/limits/systemd_scope.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/os/os.hpp"
#include "core/os/spawn_settings.hpp"
#include "core/support/instant.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// For each of up to three waits. Together they must be shorter than the supervisor's wait for us.
constexpr auto kSystemdTimeout = std::chrono::seconds(8);

std::string runtime_directory(uid_t user) { return "/run/user/" + std::to_string(user); }

bool is_unit_name(std::string_view name) {
  return name.ends_with(".service") || name.ends_with(".scope");
}

/// In another PID namespace than the bus, our process id would name some other process.
Fallible<> check_bus(const std::string& path) {
  const Fd link = RF_TRY(checked_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                                    Stage::cgroup, "make a socket"));
  sockaddr_un address{AF_UNIX, {}};
  path.copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  RF_CHECK(checked(connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
                   Stage::cgroup, "reach systemd at", path));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid > 0)
    return Ok{};
  return Fault{Stage::cgroup, ESRCH, "systemd is outside our PID namespace"};
}

/// Runs one of systemd's commands, since the shim is static and cannot load sd-bus. Returns what it
/// printed. PATH is not searched, since a job may be able to write one of its directories.
Fallible<std::string> run_command(const std::vector<std::string>& argv) {
  std::string program = "/usr/bin/" + argv[0];
  if (access(program.c_str(), X_OK) != 0) program = "/run/current-system/sw/bin/" + argv[0];
  const std::vector<std::string> environment{"XDG_RUNTIME_DIR=" + runtime_directory(geteuid())};
  Pipe output = RF_TRY(make_pipe());
  SpawnSettings settings;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    settings.place(output.write.get(), stream);
  const pid_t child = RF_TRY(settings.spawn(program, argv, c_strings(environment).data()));
  output.write.reset();
  if (!wait_for(output.read.get(), POLLIN, kSystemdTimeout)) kill(child, SIGKILL);
  const auto text = read_all(output.read.get());
  const std::string said = text ? printable(trim(*text)) : "";
  if (int status = 0; waitpid(child, &status, 0) == child && status == 0) return said;
  if (said.empty()) return Fault{Stage::cgroup, ETIMEDOUT, "systemd did not answer"};
  return Fault{Stage::cgroup, EPERM, "systemd refused: " + said};
}

}  // namespace

bool is_stopped_on_oom(std::string_view directory) {
  const std::string unit(last_name(directory));
  if (!is_unit_name(unit)) return false;
  const bool is_users = parent_path(directory).find("/user@") != std::string_view::npos;
  const auto policy = run_command({"systemctl", "show", is_users ? "--user" : "--system", "--value",
                                   "--property=OOMPolicy", "--", unit});
  // Any other failure means that there is no systemd to ask, as in a container.
  return policy ? is_among(*policy, "stop kill") : policy.error().code == ETIMEDOUT;
}

std::optional<ScopePlace> place_for_scope(std::string_view path, uid_t user) {
  // As /user.slice/user-1000.slice/session-3.scope, or .../user@1000.service/app.slice/a.service.
  const auto names = split(path, '/');
  const auto is_slice = [](std::string_view name) { return name.ends_with(".slice"); };
  if (names.size() < 3 || names[0] != "user.slice" || !is_slice(names[1])) return std::nullopt;
  const bool is_session = names.size() == 3 && names[2].starts_with("session-");
  const bool is_own_unit = names.size() > 4 && names[2].starts_with("user@") &&
                           std::all_of(names.begin() + 3, names.end() - 1, is_slice);
  if (!(is_session || is_own_unit) || !is_unit_name(names.back())) return std::nullopt;
  const std::string owner(names[1]);
  if (user == 0) return ScopePlace{"/run/dbus/system_bus_socket", owner, "/user.slice/" + owner};
  if (owner != "user-" + std::to_string(user) + ".slice") return std::nullopt;
  const std::string_view kept = parent_path(path);
  return ScopePlace{runtime_directory(user) + "/bus",
                    std::string(is_session ? "app.slice" : last_name(kept)), std::string(kept)};
}

Fallible<> enter_new_scope(const ScopePlace& place) {
  RF_CHECK(check_bus(place.bus));
  const std::string pid = std::to_string(getpid());
  const std::string name =
      "ringfence-" + pid + '-' + std::to_string(clock_now() / std::chrono::seconds(1)) + ".scope";
  // clang-format off
  RF_CHECK(run_command({"busctl", "--address=unix:path=" + place.bus, "call", "--",
                        "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                        "org.freedesktop.systemd1.Manager",
                        "StartTransientUnit", "ssa(sv)a(sa(sv))", name, "fail", "6",
                        "Description", "s", "Jobs of Ringfence",
                        "Slice", "s", place.slice,
                        "PIDs", "au", "1", pid,
                        "Delegate", "b", "true",
                        "TasksMax", "t", std::to_string(UINT64_MAX),
                        "CollectMode", "s", "inactive-or-failed",
                        "0"}));
  // clang-format on
  // The call only queues the move.
  for (const Instant due = clock_now() + kSystemdTimeout; clock_now() < due;) {
    if (RF_TRY(read_file(AT_FDCWD, "/proc/self/cgroup")).find(name) != std::string::npos)
      return Ok{};
    wait_for({}, std::chrono::milliseconds(1));
  }
  return Fault{Stage::cgroup, ETIMEDOUT, "systemd did not start " + name};
}

}  // namespace ringfence
