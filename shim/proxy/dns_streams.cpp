#include "shim/proxy/dns_streams.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

namespace ringfence {

void DnsStreams::add(Fd socket) {
  constexpr std::size_t kMostStreams = 64;
  if (streams_.size() == kMostStreams) streams_.pop_front();
  streams_.push_back({std::move(socket), {}});
}

void DnsStreams::add_to_poll(std::vector<pollfd>& fds) const {
  for (const DnsStream& stream : streams_) fds.push_back({stream.socket.get(), POLLIN, 0});
}

void DnsStreams::serve(NameTable& names) {
  for (auto stream = streams_.begin(); stream != streams_.end();)
    stream = serve(*stream, names) ? std::next(stream) : streams_.erase(stream);
}

bool DnsStreams::serve(DnsStream& stream, NameTable& names) {
  std::array<char, 4096> buffer;  // NOLINT(*-member-init): filled by recv
  const ssize_t count = recv(stream.socket.get(), buffer.data(), buffer.size(), 0);
  if (count <= 0) return count < 0 && errno == EAGAIN;
  std::string& unread = stream.unread.append(buffer.data(), static_cast<std::size_t>(count));
  while (unread.size() >= 2) {
    const std::size_t size =
        static_cast<unsigned char>(unread[0]) * 256U + static_cast<unsigned char>(unread[1]);
    if (unread.size() < 2 + size) break;
    auto reply = names.answer(std::string_view(unread).substr(2, size));
    if (!reply) return false;
    unread.erase(0, 2 + size);
    reply->insert(0, {static_cast<char>(reply->size() >> 8U), static_cast<char>(reply->size())});
    // Only a job that never reads its answers can fill the socket.
    if (std::cmp_not_equal(send(stream.socket.get(), reply->data(), reply->size(), MSG_NOSIGNAL),
                           reply->size()))
      return false;
  }
  return true;
}

}  // namespace ringfence
