#pragma once

#include <sys/socket.h>

namespace ringfence {

/// Returns as the system call does.
int set_socket_option(int socket, int level, int name, const auto& value) {
  return setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace ringfence
