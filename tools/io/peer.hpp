// Unix sockets, and checks on the process at the other end.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// The environment variable that holds the path of the server's socket.
inline constexpr const char* kServerVariable = "RINGFENCE_SERVER";

Result<sockaddr_un> address_of_socket(const std::string& path);
Result<Fd> new_unix_socket(int flags = 0);

// NOLINTBEGIN(*-reinterpret-cast): as the socket calls demand
inline sockaddr* as_general(sockaddr_un& address) { return reinterpret_cast<sockaddr*>(&address); }
inline const sockaddr* as_general(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}
// NOLINTEND(*-reinterpret-cast)

struct ClientProcess {
  pid_t pid = 0;  ///< As /proc numbers it. 0 for a client that did not come through the listener.
  bool has_our_network = true;
};

/// A client must run as our user, outside any other job, and share our mount namespace and root.
Result<ClientProcess> check_client(int socket);
/// A server must run as our user or as root, and outside any other job.
Status check_server(int socket);

}  // namespace ringfence
