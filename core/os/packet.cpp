#include "core/os/packet.hpp"

#include <sys/socket.h>

#include <array>
#include <cassert>
#include <cstring>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kMaxFds = 40;
constexpr std::size_t kLongestInlineMessage = 8U << 10U;
constexpr char kInline = 'i';
constexpr char kInFile = 'f';

struct Envelope {
  Envelope(char* data, std::size_t size) : vector{data, size} {
    header.msg_iov = &vector;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  iovec vector;
  msghdr header{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
};

}  // namespace

Fallible<SocketPair> make_socket_pair() {
  std::array<int, 2> ends{};
  RF_CHECK(checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
                   Stage::launcher, "make a socket pair"));
  return SocketPair{Fd(ends[0]), Fd(ends[1])};
}

Fallible<> send_packet(int socket, std::string_view bytes, std::span<const int> fds, int flags) {
  assert(fds.size() <= kMaxFds);
  Envelope envelope(const_cast<char*>(bytes.data()), bytes.size());
  if (!fds.empty()) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size_bytes());
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
  }
  envelope.header.msg_controllen = fds.empty() ? 0 : CMSG_SPACE(fds.size_bytes());
  ssize_t sent = 0;
  do {
    sent = sendmsg(socket, &envelope.header, flags | MSG_NOSIGNAL);
  } while (sent < 0 && errno == EINTR);
  return checked(sent, Stage::launcher, "send to the shim's socket");
}

Fallible<Packet> receive_packet(int socket, std::span<char> buffer, int flags) {
  Envelope envelope(buffer.data(), buffer.size());
  ssize_t size = 0;
  // ECONNRESET only says that the peer closed with data unread. What it sent can still be read.
  do {
    size = recvmsg(socket, &envelope.header, flags | MSG_CMSG_CLOEXEC);
  } while (size < 0 && (errno == EINTR || errno == ECONNRESET));
  RF_CHECK(checked(size, Stage::launcher, "receive from the shim's socket"));

  Packet packet;
  packet.bytes = {buffer.data(), static_cast<std::size_t>(size)};
  packet.fds_lost = (envelope.header.msg_flags & MSG_CTRUNC) != 0;
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
      packet.fds.emplace_back(fd);
    }
  }
  return packet;
}

Fallible<> send_message(int socket, std::string_view bytes, std::vector<int> fds, int flags) {
  if (bytes.size() <= kLongestInlineMessage)
    return send_packet(socket, kInline + std::string(bytes), fds, flags);
  const Fd file = RF_TRY(memory_file(bytes));
  fds.push_back(file.get());
  return send_packet(socket, {&kInFile, 1}, fds, flags);
}

Fallible<Message> receive_message(int socket) {
  constexpr std::size_t kLongestMessage = 256U << 20U;
  std::array<char, kLongestInlineMessage + 1> buffer;  // NOLINT(*-member-init): filled by recvmsg
  Packet packet = RF_TRY(receive_packet(socket, buffer));
  if (packet.bytes.empty() || packet.fds_lost)
    return os_error(Stage::launcher, "receive a message", {}, packet.fds_lost ? EMFILE : EPIPE);
  Message received{std::string(packet.bytes.substr(1)), std::move(packet.fds)};
  if (packet.bytes[0] == kInFile && !received.fds.empty()) {
    received.bytes = RF_TRY(read_all(received.fds.back().get(), kLongestMessage));
    received.fds.pop_back();
  }
  return received;
}

}  // namespace ringfence
