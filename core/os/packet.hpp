#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

struct SocketPair {
  Fd near;
  Fd far;
};
/// Unix sockets that keep packets whole.
Fallible<SocketPair> make_socket_pair();

/// Sends one packet with up to 40 descriptors. Never raises SIGPIPE.
Fallible<> send_packet(int socket, std::string_view bytes, std::span<const int> fds = {},
                       int flags = 0);

struct Packet {
  std::string_view bytes;  ///< Empty at the end of the stream.
  std::vector<Fd> fds;
  bool fds_lost = false;  ///< Descriptors were dropped, as this process had no room for them.
};
Fallible<Packet> receive_packet(int socket, std::span<char> buffer, int flags = 0);

/// A message of any length. A long one travels in a memfd.
struct Message {
  std::string bytes;
  std::vector<Fd> fds;
};
Fallible<> send_message(int socket, std::string_view bytes, std::vector<int> fds = {},
                        int flags = 0);
/// The fault's code is EPIPE at the end of the stream.
Fallible<Message> receive_message(int socket);

/// Returns what setsockopt returns.
int set_socket_option(int socket, int level, int name, const auto& value) {
  return setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace ringfence
