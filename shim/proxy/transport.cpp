#include "shim/proxy/transport.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"

namespace ringfence {

Transport::Transport(Fd socket) : socket_(std::move(socket)) {
  set_socket_option(socket_.get(), SOL_SOCKET, SO_LINGER, linger{1, 0});
  // The job and the server have already chosen when to send, so add no delay.
  set_socket_option(socket_.get(), IPPROTO_TCP, TCP_NODELAY, 1);
}

void Transport::use_tls(TlsSession session) {
  tls_ = std::move(session);
  SSL_set_fd(tls(), socket());
  SSL_set_mode(tls(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_options(tls(), SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_set_read_ahead(tls(), 1);
}

Transport::TransferResult Transport::plain_step(long count, short awaits) {
  if (count > 0) return {TransferResult::Kind::done, static_cast<std::size_t>(count)};
  if (count < 0 && errno == EAGAIN) return {TransferResult::Kind::blocked, 0, awaits};
  // The kernel reports a reset only once. If a write gets the error, a later read sees a plain EOF.
  was_reset_ |= count < 0 && errno != EPIPE;
  return {count == 0 && !was_reset_ ? TransferResult::Kind::ended : TransferResult::Kind::failed};
}

Transport::TransferResult Transport::tls_step(int returned, std::size_t bytes) {
  if (returned > 0) return {TransferResult::Kind::done, bytes};
  switch (SSL_get_error(tls(), returned)) {
    case SSL_ERROR_WANT_READ:
      return {TransferResult::Kind::blocked, 0, POLLIN};
    case SSL_ERROR_WANT_WRITE:
      return {TransferResult::Kind::blocked, 0, POLLOUT};
    case SSL_ERROR_ZERO_RETURN:
      return {was_reset_ ? TransferResult::Kind::failed : TransferResult::Kind::ended};
    default:
      was_reset_ |= errno == ECONNRESET;
      return {TransferResult::Kind::failed};
  }
}

Transport::TransferResult Transport::handshake() {
  ERR_clear_error();
  return tls_step(SSL_do_handshake(tls()));
}

Transport::TransferResult Transport::read(std::span<char> room) {
  if (!tls_) return plain_step(recv(socket(), room.data(), room.size(), 0), POLLIN);
  ERR_clear_error();
  std::size_t count = 0;
  const int returned = SSL_read_ex(tls(), room.data(), room.size(), &count);
  return tls_step(returned, count);
}

Transport::TransferResult Transport::write(std::string_view bytes) {
  if (!tls_) return plain_step(send(socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL), POLLOUT);
  ERR_clear_error();
  std::size_t count = 0;
  const int returned = SSL_write_ex(tls(), bytes.data(), bytes.size(), &count);
  return tls_step(returned, count);
}

Transport::TransferResult Transport::read_into(int pipe, std::size_t most) {
  return plain_step(splice(socket(), nullptr, pipe, nullptr, most, SPLICE_F_NONBLOCK), POLLIN);
}

Transport::TransferResult Transport::write_from(int pipe, std::size_t count) {
  return plain_step(splice(pipe, nullptr, socket(), nullptr, count, SPLICE_F_NONBLOCK), POLLOUT);
}

Transport::TransferResult Transport::flush() {
  set_socket_option(socket(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
  if (wait_for(socket(), POLLOUT, std::chrono::seconds(0))) return {};
  return {TransferResult::Kind::blocked, 0, POLLOUT};
}

Transport::TransferResult Transport::finish(bool with_close_notify) {
  if (tls_ && with_close_notify && !has_sent_close_notify_) {
    ERR_clear_error();
    const int returned = SSL_shutdown(tls());
    if (returned < 0) return tls_step(returned);
    has_sent_close_notify_ = true;
  }
  if (const TransferResult flushed = flush(); flushed.kind != TransferResult::Kind::done)
    return flushed;
  shutdown(socket(), SHUT_WR);
  set_socket_option(socket(), SOL_SOCKET, SO_LINGER, linger{0, 0});
  return {};
}

bool Transport::ended_cleanly() const { return !tls_ || BIO_eof(SSL_get_rbio(tls())) == 0; }

}  // namespace ringfence
