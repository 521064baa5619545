#include "tools/io/peer.hpp"

#include <sys/socket.h>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// SO_PEERPIDFD, from Linux 6.5. Defined here, because the headers we build with may be older.
constexpr int kPeerPidfd = 77;

struct Peer {
  ucred ids{};
  Fd pidfd;
  pid_t in_proc = 0;  ///< The number that /proc has for it.

  /// Call this after reading /proc/PID: if the peer still lives, its PID cannot have been reused.
  bool is_alive() const { return pidfd && !wait_for(pidfd.get(), POLLIN, std::chrono::seconds(0)); }
};

/// The number that /proc has for this process. It is not getpid() if we were put in a PID namespace
/// without a /proc of its own, as NativeLink's actions are.
pid_t self_in_proc() {
  static const pid_t pid = [] {
    const auto link = read_link(AT_FDCWD, "/proc/self");
    return link ? to_number<pid_t>(*link).value_or(0) : 0;
  }();
  return pid;
}

Result<Peer> peer_of(int socket) {
  Peer peer;
  socklen_t size = sizeof peer.ids;
  RF_CHECK(checked(getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer.ids, &size), Stage::submit,
                   "learn who is at the socket"));
  int pidfd = -1;
  size = sizeof pidfd;
  if (getsockopt(socket, SOL_SOCKET, kPeerPidfd, &pidfd, &size) == 0) {
    peer.pidfd.reset(pidfd);
  } else if (errno == ENOPROTOOPT) {
    if (auto opened = open_pidfd(peer.ids.pid)) peer.pidfd = std::move(*opened);
  }
  peer.in_proc = peer.ids.pid;
  if (peer.in_proc != 0 && self_in_proc() == getpid()) return peer;
  const auto in_proc = pid_in_proc(peer.pidfd.get());
  if (!in_proc) {
    return bad_input(
        "it lies in another PID namespace, where it cannot be checked. No job can use a server; "
        "for any other client, run both in one namespace, or share one /proc on Linux 6.5 or "
        "later");
  }
  peer.in_proc = *in_proc;
  return peer;
}

/// Refuses a peer that runs inside a sandbox, unless this process is inside the same one.
Status check_is_no_job(const Peer& peer) {
  // Stop the search at our parent: from there upwards, the peer's ancestors are ours too.
  const auto init =
      ancestor_named(peer.in_proc, kInitName, self_in_proc() == getpid() ? getppid() : 0);
  if (!init || !peer.is_alive())
    return Fault{Stage::input, ESRCH, "its process has ended, or cannot be looked at"};
  if (*init == 0 || init == ancestor_named(self_in_proc(), kInitName)) return Ok{};
  return bad_input("it is part of a job, which would thus leave its sandbox");
}

}  // namespace

Result<sockaddr_un> address_of_socket(const std::string& path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.size() >= sizeof address.sun_path)
    return bad_input("a socket's path can have at most 107 bytes; choose a shorter one");
  path.copy(std::data(address.sun_path), path.size());
  return address;
}

Result<Fd> new_unix_socket(int flags) {
  return checked_fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), Stage::input,
                    "make a socket");
}

Result<ClientProcess> check_client(int socket) {
  const Peer peer = RF_TRY(peer_of(socket));
  if (peer.ids.uid != geteuid())
    return bad_input("it is another user's; each user needs a server of their own");
  const std::string directory = "/proc/" + std::to_string(peer.in_proc);
  const bool sees_the_same =
      is_same_file(directory + "/ns/mnt", std::string("/proc/self/ns/mnt")) &&
      is_same_file(directory + "/root", std::string("/"));
  const ClientProcess client{peer.in_proc,
                             is_same_file(directory + "/ns/net", std::string("/proc/self/ns/net"))};
  RF_CHECK(check_is_no_job(peer));
  if (sees_the_same) return client;
  if (peer.ids.gid != getegid())
    return bad_input(
        "its group is not the server's, as after newgrp; start a server with that group");
  return bad_input(
      "its view of the file system is not the server's, so paths would mean other files; start a "
      "server in its own mount namespace and root");
}

Status check_server(int socket) {
  const Peer peer = RF_TRY(peer_of(socket));
  if (peer.ids.uid != geteuid() && peer.ids.uid != 0) return bad_input("it is another user's");
  return check_is_no_job(peer);
}

}  // namespace ringfence
