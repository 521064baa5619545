// Who is at the other end of a Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// Names the server for `ringfence-client`.
inline constexpr const char* kServerVariable = "RINGFENCE_SERVER";

Result<sockaddr_un> address_of_socket(const std::string& path);
Result<Fd> new_unix_socket(int flags = 0);

// NOLINTBEGIN(*-reinterpret-cast): as the socket calls demand
inline sockaddr* as_general(sockaddr_un& address) { return reinterpret_cast<sockaddr*>(&address); }
inline const sockaddr* as_general(const sockaddr_un& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}
// NOLINTEND(*-reinterpret-cast)

/// A client must be our own user's, no job's, and see the file system as we do.
Status check_client(int socket);
/// A server must be our own user's or root's, and no job's.
Status check_server(int socket);

}  // namespace ringfence
