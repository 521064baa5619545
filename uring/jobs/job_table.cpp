#include "uring/jobs/job_table.hpp"

#include <sys/ioctl.h>

#include <algorithm>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kDefaultPipeSize = 64U << 10U;
constexpr int kWidePipeSize = 1 << 20;
/// Past 64 MiB of pipes, the kernel shrinks every new pipe of an ordinary user.
constexpr std::size_t kMostWidePipes = 8;

Token stream_token(std::uint64_t job, std::size_t stream) {
  return {stream == 0 ? Token::Kind::out : Token::Kind::err, job};
}
std::size_t stream_of(Token token) { return token.kind == Token::Kind::out ? 0 : 1; }
Token timer_token(std::uint64_t job) { return {Token::Kind::out, job}; }
JobEvent end_event(std::size_t stream) {
  return stream == 0 ? JobEvent::out_end : JobEvent::err_end;
}

}  // namespace

JobTable::JobTable(EventSource& source, Timers& timers, CellPool& cells, EventQueue& events,
                   LaunchPlanner planner, Jail jail, Requeue requeue)
    : source_(source),
      timers_(timers),
      cells_(cells),
      events_(events),
      planner_(std::move(planner)),
      jail_(jail),
      requeue_(std::move(requeue)),
      host_(host_name()) {}

std::uint64_t JobTable::add(Job job) {
  jobs_.emplace(++last_number_, LiveJob(std::move(job), clock_now()));
  return last_number_;
}

LiveJob* JobTable::find(std::uint64_t number) {
  const auto found = jobs_.find(number);
  return found == jobs_.end() ? nullptr : &found->second.live;
}

std::vector<std::uint64_t> JobTable::numbers() const {
  std::vector<std::uint64_t> all;
  all.reserve(jobs_.size());
  for (const auto& [number, entry] : jobs_) all.push_back(number);
  std::ranges::sort(all);
  return all;
}

Fallible<> JobTable::launch(std::uint64_t number) {
  Entry& entry = jobs_.at(number);
  const Job& job = entry.live.job;
  Launch request = planner_.plan(job);
  std::vector<int> passed;
  Fd input;
  if (job.stdin_text) input = RF_TRY(memory_file(*job.stdin_text));
  if (request.routes[0] == Route::descriptor) passed.push_back(input ? input.get() : STDIN_FILENO);
  std::array<Pipe, 2> pipes;
  for (const std::size_t stream : {0U, 1U}) {
    const Route route = request.routes.at(stream + 1);
    if (route == Route::descriptor) passed.push_back(static_cast<int>(stream + 1));
    if (route != Route::capture) continue;
    pipes.at(stream) = RF_TRY(make_pipe(O_NONBLOCK));
    passed.push_back(pipes.at(stream).write.get());
  }
  entry.cell =
      RF_TRY(cells_.lend(CellSpec::of(job), number, std::move(request), std::move(passed)));
  ++running_;
  apply(number, JobEvent::launched);
  for (const std::size_t stream : {0U, 1U}) {
    Reader& reader = entry.readers.at(stream);
    reader.pipe = std::move(pipes.at(stream).read);
    source_.close(std::move(pipes.at(stream).write));
    if (reader.pipe) {
      arm_read(number, reader, stream);
    } else {
      apply(number, end_event(stream));
    }
  }
  return Ok{};
}

void JobTable::reject(std::uint64_t number, Fault why) {
  jobs_.at(number).live.trouble = std::move(why);
  apply(number, JobEvent::rejected);
}

void JobTable::apply(std::uint64_t number, JobEvent event) {
  const auto found = jobs_.find(number);
  if (found != jobs_.end()) carry_out(number, found->second, step(found->second.live.state, event));
}

void JobTable::carry_out(std::uint64_t number, Entry& entry, const JobCommands& commands) {
  LiveJob& live = entry.live;
  const Duration grace = live.state.killed ? Duration::zero() : live.job.grace;
  if (commands.arm_deadline && live.job.timeout) {
    timers_.set(timer_token(number), entry.started + *live.job.timeout);
  }
  if (commands.send_stop) cells_.send(entry.cell, Stop{live.state.stop, grace});
  // Init may rightly take any time to pass a finished job's last bytes to a slow reader.
  const bool may_be_relaying = live.state.stop == StopCause::deadline && !live.state.killed &&
                               live.job.output_max && !(live.is_captured(0) && live.is_captured(1));
  if (commands.arm_backstop && !may_be_relaying) {
    timers_.set(timer_token(number), clock_now() + grace + kShimPatience);
  }
  if (commands.kill_shim) cells_.kill(entry.cell);
  if (commands.drain) {
    // Ending one stream may end the job, so the entry is looked up anew for each.
    for (const std::size_t stream : {0U, 1U}) {
      if (!jobs_.contains(number)) return;
      const Reader& reader = entry.readers.at(stream);
      if (reader.in_flight) {
        source_.cancel(reader.pipe.get(), stream_token(number, stream));
      } else if (reader.pipe) {
        end_stream(number, stream, true);
      }
    }
  } else if (commands.requeue) {
    release(number, entry);
    requeue_(number, *std::exchange(live.report, std::nullopt)->fault);
  } else if (commands.finish) {
    release(number, entry);
    events_.push(live.conclude(jail_, host_, clock_now()));
    jobs_.erase(number);
  }
}

void JobTable::release(std::uint64_t number, Entry& entry) {
  if (entry.cell == 0) return;
  timers_.erase(timer_token(number));
  --running_;
  cells_.take_back(std::exchange(entry.cell, 0), entry.live.report && entry.live.report->reusable);
}

void JobTable::send_to_running(const Request& request) {
  for (const auto& [number, entry] : jobs_) {
    if (entry.cell != 0) cells_.send(entry.cell, request);
  }
}

void JobTable::announce(Entry& entry) {
  if (entry.live.job.report_start && !std::exchange(entry.announced, true)) {
    events_.push(Started{entry.live.job.id});
  }
}

void JobTable::on_frame(std::uint64_t number, Frame frame) {
  Entry& entry = jobs_.at(number);
  if (entry.live.report) return;
  if (frame.kind == FrameKind::started) {
    entry.started = *frame.report.started;
    announce(entry);
    apply(number, JobEvent::started);
  } else if (frame.kind == FrameKind::report) {
    const bool bounced = frame.report.bounced();
    entry.live.report = std::move(frame.report);
    apply(number, bounced ? JobEvent::bounced : JobEvent::report);
  }
}

void JobTable::on_channel_end(std::uint64_t number, const Fault& why) {
  LiveJob& live = jobs_.at(number).live;
  if (!live.trouble) live.trouble = why;
  apply(number, JobEvent::channel_end);
}

void JobTable::arm_read(std::uint64_t number, Reader& reader, std::size_t stream) {
  reader.in_flight = true;
  source_.read(reader.pipe.get(), stream_token(number, stream));
}

void JobTable::on_read(const Completion& completion) {
  const std::uint64_t number = completion.token.number;
  const std::size_t stream = stream_of(completion.token);
  Entry& entry = jobs_.at(number);
  Reader& reader = entry.readers.at(stream);
  reader.in_flight = false;
  if (completion.error == 0 && completion.bytes.empty()) return end_stream(number, stream, false);
  consume(number, entry, stream, completion.bytes);
  if (entry.live.state.processes_gone()) return end_stream(number, stream, true);

  // A job that fills its pipe gets a larger one, and so fewer turns of the loop.
  if (completion.bytes.size() >= kDefaultPipeSize && !reader.widened &&
      widened_pipes_ < kMostWidePipes) {
    fcntl(reader.pipe.get(), F_SETPIPE_SZ, kWidePipeSize);
    reader.widened = true;
    ++widened_pipes_;
  }
  if (entry.live.job.stream_output && events_.is_full()) {
    paused_.push_back(completion.token);
  } else {
    arm_read(number, reader, stream);
  }
}

void JobTable::resume_streams() {
  if (events_.is_full()) return;
  for (const Token token : std::exchange(paused_, {})) {
    const auto found = jobs_.find(token.number);
    if (found == jobs_.end()) continue;
    Reader& reader = found->second.readers.at(stream_of(token));
    if (reader.pipe && !reader.in_flight) arm_read(token.number, reader, stream_of(token));
  }
}

void JobTable::consume(std::uint64_t number, Entry& entry, std::size_t stream,
                       std::string_view bytes) {
  if (bytes.empty()) return;
  // Output can overtake the frame that tells of the start.
  announce(entry);
  Capture& capture = entry.live.captures.at(stream);
  const std::string_view allowed = capture.append(bytes);
  if (entry.live.job.stream_output && !allowed.empty()) {
    std::string& unfinished = entry.readers.at(stream).unfinished;
    std::string chunk = std::move(unfinished.append(allowed));
    unfinished = chunk.substr(chunk.size() - utf8_unfinished(chunk));
    chunk.resize(chunk.size() - unfinished.size());
    if (!chunk.empty()) {
      events_.push(Chunk{entry.live.job.id, static_cast<Stream>(stream), std::move(chunk)});
    }
  }
  // This stream is still open, so the step cannot end the job.
  if (capture.overflowed()) apply(number, JobEvent::overflow);
}

void JobTable::end_stream(std::uint64_t number, std::size_t stream, bool read_the_rest) {
  Entry& entry = jobs_.at(number);
  Reader& reader = entry.readers.at(stream);
  int waiting = 0;
  if (read_the_rest && ioctl(reader.pipe.get(), FIONREAD, &waiting) != 0) waiting = kWidePipeSize;
  if (waiting > 0) {
    std::string rest(static_cast<std::size_t>(waiting), '\0');
    const ssize_t size = read(reader.pipe.get(), rest.data(), rest.size());
    rest.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    consume(number, entry, stream, rest);
  }
  if (!reader.unfinished.empty()) {
    events_.push(
        Chunk{entry.live.job.id, static_cast<Stream>(stream), std::move(reader.unfinished)});
  }
  if (reader.widened) --widened_pipes_;
  source_.close(std::move(reader.pipe));
  reader = {};
  apply(number, end_event(stream));
}

}  // namespace ringfence
