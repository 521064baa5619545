#include "tools/run/server_link.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/os/packet.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/try.hpp"
#include "tools/io/peer.hpp"

namespace ringfence {
namespace {

Result<std::string> line_for(const RunRequest& request) {
  const auto directory = real_path(".");
  if (!directory)
    return os_error(Stage::cwd, "find the working directory", {}, directory.error().code);
  std::vector<std::string> environment = current_environment();
  // A job cannot reach the server, so do not pass it the socket's path.
  std::erase_if(environment, [](const std::string& entry) {
    return entry.starts_with(std::string(kServerVariable) + '=');
  });
  const mode_t mask = umask(0);
  umask(mask);
  JsonWriter json;
  json.open('{').field("op", std::string_view("run"));
  json.field("arguments_base64", words_in_base64(request.arguments));
  json.field("command_base64", words_in_base64(request.command));
  json.field("environment_base64", words_in_base64(environment));
  json.field("directory_base64", to_base64(*directory));
  json.field("umask", request.umask.value_or(mask)).field("descriptors", request.descriptors);
  json.field("joins_cgroup", request.joins_cgroup);
  return json.field("kill_on_close", request.kill_on_close).close('}').take() + '\n';
}

}  // namespace

std::string words_in_base64(std::span<const std::string> words) {
  std::string bytes;
  for (const std::string& word : words) (bytes += word) += '\0';
  return to_base64(bytes);
}

Result<Fd> connect_to_server(const std::string& server) {
  const sockaddr_un address = RF_TRY(address_of_socket(server));
  Fd socket = RF_TRY(new_unix_socket());
  if (connect(socket.get(), as_general(address), sizeof address) != 0) {
    Error error = os_error(Stage::submit, "reach the server at", server);
    error.message += error.code == EACCES
                         ? "; no job can use a server, and each user needs one of their own"
                         : "; start ringfence serve --socket there, or unset RINGFENCE_SERVER";
    return error;
  }
  if (const Status sound = check_server(socket.get()); !sound)
    return within("the server at " + quote(server) + " is refused", sound.error());
  return socket;
}

Result<RunEnd> follow_at_server(const std::string& server,
                                const std::function<Result<RunEnd>(Fd)>& follow) {
  constexpr Duration kRestartTime = std::chrono::seconds(5);
  constexpr Duration kLongestPause = std::chrono::milliseconds(200);
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  // Only the pauses count, since a server that restarts may keep a client until it exits.
  Duration pause = std::chrono::milliseconds(1);
  for (Duration waited{};; pause = std::min(2 * pause, kLongestPause)) {
    auto socket = connect_to_server(server);
    Result<RunEnd> end = socket ? follow(std::move(*socket)) : socket.error();
    if (end || waited > kRestartTime) return end;
    const int code = end.error().code;
    const bool may_restart = socket ? code == ESHUTDOWN && failed_at(end.error(), Stage::submit)
                                    : code == ENOENT || code == ECONNREFUSED || code == ESRCH;
    if (!may_restart) return end;
    // There is no job, so a signal may simply end this process.
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    wait_for({}, pause);
    waited += pause;
  }
}

Status ServerLink::begin() {
  (void)signal(SIGPIPE, SIG_IGN);
  const std::string line = RF_TRY(line_for(request_));
  constexpr std::size_t kFirstPiece = 32U << 10U;
  const auto sent = send_packet(socket_.get(), std::string_view(line).substr(0, kFirstPiece),
                                request_.descriptors);
  // Ignore EPIPE: a server that refuses us has sent its reason, which `receive` will read.
  if (!sent && sent.error().code != EPIPE)
    return os_error(Stage::submit, "send the job to the server", {}, sent.error().code);
  if (line.size() > kFirstPiece)
    (void)write_all(socket_.get(), std::string_view(line).substr(kFirstPiece));
  return Ok{};
}

Status ServerLink::send(Control control) {
  const std::string name(kControlNames.at(static_cast<std::size_t>(control)));
  // If the server is gone, the next `receive` reports that.
  (void)send_packet(socket_.get(), R"({"op":"control","action":")" + name + "\"}\n");
  return Ok{};
}

Result<std::string> ServerLink::receive(int wake, std::optional<Duration> max_wait) {
  std::array fds{pollfd{socket_.get(), POLLIN, 0}, pollfd{parent_, POLLIN, 0},
                 pollfd{wake, POLLIN, 0}};
  if (wait_for(fds, max_wait.value_or(stall_interval_)) == 0) {
    RF_CHECK(report_stall());
    stall_interval_ = std::min(2 * stall_interval_, kLongestStallInterval);
  }
  if (fds[1].revents != 0) (void)raise(SIGKILL);
  if (fds[0].revents == 0) return std::string();
  stall_interval_ = std::chrono::milliseconds(4);  // The news may be that the job has started.
  std::array<char, 16U << 10U> buffer;             // NOLINT(*-member-init): filled by recvmsg
  const auto packet = receive_packet(socket_.get(), buffer);
  if (packet && !packet->bytes.empty()) return std::string(packet->bytes);
  return Fault{Stage::submit, EPIPE,
               "the server went away before the job's end, which is thus unknown"};
}

/// Tells the server when our stdout or stderr becomes full or drains, so that a job that is blocked
/// on its output does not keep other clients' jobs from starting.
Status ServerLink::report_stall() {
  std::array outputs{pollfd{STDOUT_FILENO, POLLOUT, 0}, pollfd{STDERR_FILENO, POLLOUT, 0}};
  const bool is_full = wait_for(outputs, Duration::zero()) < 2;
  if (std::exchange(is_stalled_, is_full) == is_full) return Ok{};
  return send(is_full ? Control::stalled : Control::flowing);
}

}  // namespace ringfence
