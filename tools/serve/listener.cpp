#include "tools/serve/listener.hpp"

#include <sys/file.h>
#include <sys/socket.h>

#include <cstdlib>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "tools/io/peer.hpp"

namespace ringfence {
namespace {

Status check_is_free(const std::string& path) {
  const sockaddr_un address = RF_TRY(address_of_socket(path));
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return Ok{};
  if (!S_ISSOCK(status.st_mode))
    return bad_input(quote(path) + " exists and is not a socket; remove it, or name another path");
  // The socket of a server that was killed stays open until the kernel has torn down its ring.
  constexpr int kMostTries = 200;
  for (int tries = 0; tries < kMostTries; ++tries, wait_for({}, std::chrono::milliseconds(10))) {
    const Fd trial = RF_TRY(new_unix_socket(SOCK_NONBLOCK));
    if (connect(trial.get(), as_general(address), sizeof address) != 0) {
      if (errno == ECONNREFUSED) return Ok{};
      break;
    }
    if (const Status lives = check_server(trial.get()); lives || lives.error().code != ESRCH) break;
  }
  return bad_input(
      quote(path) +
      " is in use by another server; add --replace to take over from it, or name another path");
}

/// Keeps two servers that start at once from both taking the path.
void lock_briefly(int directory) {
  constexpr int kMostTries = 1000;
  for (int tries = 0;
       tries < kMostTries && flock(directory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries)
    wait_for({}, std::chrono::milliseconds(1));
}

}  // namespace

Listener::~Listener() { close(); }

void Listener::adopt(Fd socket, std::string path, bool is_socket_activated) {
  socket_ = std::move(socket);
  path_ = std::move(path);
  is_socket_activated_ = is_socket_activated;
}

void Listener::claim() {
  if (is_socket_activated_) return;
  made_ = identity_of(path_);
  // Clients check the process that last called listen(), and the old server will exit.
  listen(socket_.get(), SOMAXCONN);
}

void Listener::give_away() {
  socket_.reset();
  made_.reset();
}

std::vector<Fd> Listener::close() {
  std::vector<Fd> waiting;
  if (made_) {
    if (identity_of(path_) == made_) unlink(path_.c_str());
    shutdown(socket_.get(), SHUT_RD);
    while (Fd client{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
      waiting.push_back(std::move(client));
  }
  give_away();
  return waiting;
}

Status Listener::take_activated() {
  constexpr int kFirstPassed = 3;
  if (environment_variable("LISTEN_PID") != std::to_string(getpid())) return Ok{};
  sockaddr_un address{};
  socklen_t size = sizeof address - 1;
  int listens = 0;
  socklen_t flag_size = sizeof listens;
  if (environment_variable("LISTEN_FDS") != "1" ||
      getsockname(kFirstPassed, as_general(address), &size) != 0 || address.sun_family != AF_UNIX ||
      getsockopt(kFirstPassed, SOL_SOCKET, SO_ACCEPTCONN, &listens, &flag_size) != 0 ||
      listens == 0)
    return bad_input("systemd must pass one Unix socket: set ListenStream=PATH, and Accept=no");
  for (const char* name : {"LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"})
    unsetenv(name);  // NOLINT(concurrency-mt-unsafe): before any thread
  adopt(Fd(kFirstPassed), std::data(address.sun_path), true);
  fcntl(kFirstPassed, F_SETFD, FD_CLOEXEC);
  return checked(fcntl(kFirstPassed, F_SETFL, O_NONBLOCK), Stage::input, "use systemd's socket");
}

Status Listener::make(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  const std::string above = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  const auto directory = open_at(AT_FDCWD, above, O_RDONLY | O_DIRECTORY);
  if (!directory) return os_error(Stage::input, "make the socket", path, directory.error().code);
  lock_briefly(directory->get());
  RF_CHECK(check_is_free(path));

  // Bind to a temporary name and rename after listen(), so whoever sees the path can connect.
  const std::string early = fd_path(directory->get()) + "/.ringfence-" + std::to_string(getpid());
  const sockaddr_un address = RF_TRY(address_of_socket(early));
  socket_ = RF_TRY(new_unix_socket(SOCK_NONBLOCK));
  if (fchmod(socket_.get(), S_IRUSR | S_IWUSR) != 0 ||
      bind(socket_.get(), as_general(address), sizeof address) != 0)
    return os_error(Stage::input, "make the socket", path);
  if (listen(socket_.get(), SOMAXCONN) != 0 || rename(early.c_str(), path.c_str()) != 0) {
    const Fault fault = os_error(Stage::input, "make the socket", path);
    unlink(early.c_str());
    return fault;
  }
  const auto real = real_path(path);
  path_ = real ? *real : path;
  made_ = identity_of(path);
  return Ok{};
}

}  // namespace ringfence
