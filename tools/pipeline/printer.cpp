#include "tools/pipeline/printer.hpp"

#include <csignal>

#include "core/os/os.hpp"
#include "tools/io/console.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kBufferSize = 64U << 10U;
constexpr std::string_view kEraseLine = "\r\033[K";
constexpr int kWakeSignal = SIGURG;

}  // namespace

Status Printer::start(std::function<void()> wake) {
  const auto handle = [this](std::vector<Item>& items) -> Result<std::optional<Duration>> {
    if (thread_.exchange(pthread_self()) == pthread_t{}) {
      sigset_t wake_signal;
      sigemptyset(&wake_signal);
      sigaddset(&wake_signal, kWakeSignal);
      pthread_sigmask(SIG_UNBLOCK, &wake_signal, nullptr);
    }
    RF_CHECK(write_batch(items));
    return kOnlyWithItems;
  };
  return worker_.start(handle, std::move(wake));
}

void Printer::write(Stream stream, HeldText text, std::string tag) {
  const std::size_t size = text.size();
  if (size > 0) worker_.push({stream, std::move(text), std::move(tag)}, size);
}

void Printer::call_when_written(std::function<void()> done) {
  worker_.push({.done = std::move(done)}, 0);
}

void Printer::say(std::string_view message) { write(Stream::err, HeldText(own_line(message))); }

void Printer::show_status(std::string line) { worker_.push({{}, {}, std::move(line)}, 0); }

void Printer::abandon_if_stalled(bool urgent) {
  const Duration since = writing_since_;
  const Duration max_wait = urgent ? kStallCheckInterval : std::chrono::seconds(3);
  if (since == Duration::zero() || clock_now() - since < max_wait) return;
  // Without waiting, since stderr may be what has stalled.
  if (!is_abandoned_.exchange(true) && wait_for(STDERR_FILENO, POLLOUT, Duration::zero()))
    (void)write_all(STDERR_FILENO,
                    own_line("stdout is not being read, so the rest of the output is dropped; the "
                             "records keep up to output_keep of each job's"));
  const auto null = open_at(AT_FDCWD, "/dev/null", O_WRONLY);
  if (!null) return;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) dup2(null->get(), fd);
  // Interrupt the blocked write with a signal, so that it is retried on /dev/null.
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(kWakeSignal, &action, nullptr);
  pthread_kill(thread_, kWakeSignal);
}

Status Printer::write_batch(std::vector<Item>& items) {
  // If stdout is a pipe, as in `| tee`, its text may reach the same terminal a moment later. The
  // status line is then not drawn in this batch.
  bool may_be_echoed = false;
  std::vector<std::function<void()>> to_call;
  for (Item& item : items) {
    if (item.done) {
      to_call.push_back(std::move(item.done));
      continue;
    }
    may_be_echoed = may_be_echoed || (item.stream == Stream::out && stdout_is_pipe_);
    const bool on_terminal = item.stream != Stream::out || stdout_is_terminal_ || stdout_is_pipe_;
    if (on_terminal && std::exchange(status_is_drawn_, false)) {
      RF_CHECK(put(Stream::err, kEraseLine));
      terminal_is_mid_line_ = false;
    }
    if (item.stream) {
      RF_CHECK(write_item(item));
    } else {
      status_ = std::move(item.tag);
      if (status_.empty() && terminal_is_mid_line_) RF_CHECK(put(Stream::err, "\n"));
    }
    item = {};
  }
  // Drawing over a job's unfinished line would erase it.
  if (!status_.empty() && !status_is_drawn_ && !terminal_is_mid_line_ && !may_be_echoed) {
    RF_CHECK(put(Stream::err, status_));
    status_is_drawn_ = true;
  }
  RF_CHECK(flush());
  if (is_abandoned_) return Ok{};
  for (const auto& done : to_call) done();
  return Ok{};
}

Status Printer::write_item(const Item& item) {
  const Stream stream = *item.stream;
  if (item.tag.empty()) {
    return item.text.read([&](std::string_view bytes) { return put(stream, bytes); });
  }
  bool mid_line = false;
  RF_CHECK(item.text.read([&](std::string_view bytes) -> Status {
    while (!bytes.empty()) {
      if (!mid_line) RF_CHECK(put(stream, item.tag + '\t'));
      const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size()) + 1);
      RF_CHECK(put(stream, line));
      mid_line = !line.ends_with('\n');
      bytes.remove_prefix(line.size());
    }
    return Ok{};
  }));
  return mid_line ? put(stream, "\n") : Ok{};
}

Status Printer::put(Stream stream, std::string_view bytes) {
  if (stream != buffered_stream_ || buffer_.size() + bytes.size() > kBufferSize) RF_CHECK(flush());
  buffered_stream_ = stream;
  if (stream == Stream::err || stdout_is_terminal_) terminal_is_mid_line_ = !bytes.ends_with('\n');
  if (bytes.size() >= kBufferSize) return send(bytes);
  buffer_ += bytes;
  return Ok{};
}

Status Printer::flush() {
  Status sent = send(buffer_);
  buffer_.clear();
  return sent;
}

Status Printer::send(std::string_view bytes) {
  const bool is_out = buffered_stream_ == Stream::out;
  writing_since_ = clock_now();
  const Status written = write_all(is_out ? STDOUT_FILENO : STDERR_FILENO, bytes);
  writing_since_ = Duration::zero();
  if (written) return Ok{};
  return os_error(Stage::output, is_out ? "write to stdout" : "write to stderr", {},
                  written.error().code);
}

}  // namespace ringfence
