// How the job table reads the streams that it captures.
#include <sys/ioctl.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "uring/jobs/job_table.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kDefaultPipeSize = 64U << 10U;
constexpr int kWidePipeSize = 1 << 20;
/// Past 64 MiB of pipes, the kernel shrinks every new pipe of an ordinary user.
constexpr std::size_t kMostWidePipes = 8;
/// A job whose client has not read its output for this long gives up its slot to other clients.
constexpr Duration kStallTimeout = std::chrono::milliseconds(250);
constexpr unsigned kMostShrinks = 4;

}  // namespace

void JobTable::read_more(Entry& entry, std::size_t stream) {
  Reader& reader = entry.readers.at(stream);
  source_.read(
      reader.reading, reader.pipe.get(),
      [this, &entry, stream](const Completion& completion) { on_read(entry, stream, completion); });
}

void JobTable::on_read(Entry& entry, std::size_t stream, const Completion& completion) {
  Reader& reader = entry.readers.at(stream);
  if (completion.error == 0 && completion.bytes.empty()) return end_stream(entry, stream, false);
  consume(entry, stream, completion.bytes);
  if (entry.live.state.processes_gone()) return end_stream(entry, stream, true);

  // A job that fills its pipe gets a larger one, which takes fewer iterations of the loop to read.
  if (completion.bytes.size() >= kDefaultPipeSize && !reader.widened &&
      widened_pipes_ < kMostWidePipes) {
    fcntl(reader.pipe.get(), F_SETPIPE_SZ, kWidePipeSize);
    reader.widened = true;
    ++widened_pipes_;
  }
  if (entry.live.job.stream_output && entry.client->events.is_full()) {
    paused_.push_back({entry.id, stream, clock_now()});
  } else {
    read_more(entry, stream);
  }
}

/// The timeout shrinks with each job that has just stalled. Otherwise every one of a hundred
/// clients that never read would hold a slot for the whole timeout, one after the other.
Duration JobTable::stall_timeout(Instant now) {
  if (now - last_stall_ > 4 * kStallTimeout) recent_stalls_ = 0;
  return kStallTimeout / (1U << (2 * std::min(recent_stalls_, kMostShrinks)));
}

void JobTable::resume_streams() {
  if (paused_.empty()) return;
  const Instant now = clock_now();
  std::optional<Instant> next_stall;
  for (const PausedStream& paused : std::exchange(paused_, {})) {
    const auto found = jobs_.find(paused.job);
    if (found == jobs_.end()) continue;
    const bool stays = found->second.client->events.is_full();
    const Instant stall = paused.since + stall_timeout(now);
    const bool is_unread = stays && (stall <= now || found->second.is_unread);
    if (std::exchange(found->second.is_unread, is_unread) != is_unread) {
      update_blocked(paused.job);
      if (is_unread) ++recent_stalls_;
      if (is_unread) last_stall_ = now;
    }
    Reader& reader = found->second.readers.at(paused.stream);
    if (stays) {
      paused_.push_back(paused);
      if (!is_unread && !next_stall) next_stall = stall;
    } else if (reader.pipe && !reader.reading.in_flight()) {
      read_more(found->second, paused.stream);
    }
  }
  if (next_stall) stall_timer_.set(*next_stall, [] {});
}

void JobTable::consume(Entry& entry, std::size_t stream, std::string_view bytes) {
  if (bytes.empty()) return;
  // Output can arrive before init's `started` frame.
  announce(entry);
  Capture& capture = entry.live.captures.at(stream);
  const std::string_view allowed = capture.append(bytes);
  if (entry.live.job.stream_output && !allowed.empty()) {
    std::string& unfinished = entry.readers.at(stream).unfinished;
    std::string chunk = std::move(unfinished.append(allowed));
    unfinished = chunk.substr(chunk.size() - utf8_unfinished(chunk));
    chunk.resize(chunk.size() - unfinished.size());
    if (!chunk.empty()) {
      emit(*entry.client, Chunk{entry.live.job.id, static_cast<Stream>(stream), std::move(chunk)});
    }
  }
  // This stream is still open, so the event cannot finish the job and invalidate `entry`.
  if (capture.overflowed()) apply(entry.id, JobEvent::overflow);
}

void JobTable::end_stream(Entry& entry, std::size_t stream, bool read_the_rest) {
  Reader& reader = entry.readers.at(stream);
  int waiting = 0;
  if (read_the_rest && ioctl(reader.pipe.get(), FIONREAD, &waiting) != 0) waiting = kWidePipeSize;
  if (waiting > 0) {
    std::string rest(static_cast<std::size_t>(waiting), '\0');
    const ssize_t size = read(reader.pipe.get(), rest.data(), rest.size());
    rest.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    consume(entry, stream, rest);
  }
  if (!reader.unfinished.empty()) {
    emit(*entry.client, Chunk{entry.live.job.id, static_cast<Stream>(stream),
                              std::exchange(reader.unfinished, {})});
  }
  if (std::exchange(reader.widened, false)) --widened_pipes_;
  source_.close(std::move(reader.pipe));
  apply(entry.id, stream == 0 ? JobEvent::out_end : JobEvent::err_end);
}

}  // namespace ringfence
