#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ringfence/result.hpp"
#include "shim/posix/fd.hpp"

namespace ringfence {

struct SocketPair {
  Fd near;
  Fd far;
};
/// Unix sockets that keep packets whole.
Result<SocketPair> make_socket_pair();

/// Sends one packet with up to four descriptors. Never raises SIGPIPE.
Status send_packet(int socket, std::string_view bytes, std::span<const int> fds = {},
                   int flags = 0);

struct Packet {
  std::string_view bytes;  ///< Empty at the end of the stream.
  std::vector<Fd> fds;
  bool fds_lost = false;  ///< This process had no room for them.
};
Result<Packet> receive_packet(int socket, std::span<char> buffer, int flags = 0);

}  // namespace ringfence
