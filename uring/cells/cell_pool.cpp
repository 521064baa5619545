#include "uring/cells/cell_pool.hpp"

#include <sys/socket.h>

#include <csignal>
#include <numeric>

#include "core/support/try.hpp"
#include "shim/filesystem/write_history.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

using Kind = Token::Kind;

/// An idle cell keeps its last grants mounted, and so should not stay for long.
constexpr Duration kIdleLifetime = std::chrono::seconds(5);
constexpr Token kIdleExpiry{Kind::channel, 0};
constexpr std::size_t kCellsUnderWayPerLauncher = 8;

}  // namespace

CellPool::CellPool(EventSource& source, Timers& timers, CellListener& listener,
                   const ShimCommand& shim, Configure config, std::size_t most_launchers)
    : source_(source),
      timers_(timers),
      listener_(listener),
      shim_(shim),
      config_(std::move(config)),
      most_launchers_(most_launchers) {}

bool CellPool::is_saturated() const {
  std::size_t coming = 0;
  for (const auto& [spec, count] : coming_) coming += count;
  return coming >= kCellsUnderWayPerLauncher * most_launchers_;
}

Fallible<std::uint64_t> CellPool::choose_launcher() {
  std::optional<std::uint64_t> best;
  std::size_t working = 0;
  for (const auto& [number, launcher] : launchers_) {
    if (launcher.ended) continue;
    ++working;
    if (!best || launcher.requests < launchers_.at(*best).requests) best = number;
  }
  if (best && (working >= most_launchers_ || launchers_.at(*best).requests < 2)) return *best;
  if (!write_history_) write_history_ = RF_TRY(WriteHistory::create_file());
  auto client = LauncherClient::start(shim_, config_, write_history_.get());
  if (!client) return best ? Fallible<std::uint64_t>(*best) : client.error();
  const std::uint64_t number = ++last_number_;
  source_.await_readable(client->socket.get(), {Kind::launcher, number});
  launchers_.emplace(number, LauncherLink{std::move(*client)});
  return number;
}

void CellPool::request(const CellSpec& spec) {
  const auto chosen = choose_launcher();
  if (!chosen) return listener_.on_cell_failed(spec, chosen.error());
  LauncherLink& launcher = launchers_.at(*chosen);
  const std::uint64_t number = ++last_number_;
  // If it has died, the end of its socket fails the request, with the launcher's own words.
  const Fallible<> sent = send_request(launcher.client.socket.get(), MakeCell{number, spec});
  if (!sent && sent.error().code != EPIPE && sent.error().code != ECONNRESET) {
    return listener_.on_cell_failed(spec, sent.error());
  }
  Cell& cell = cells_[number];
  cell.number = number;
  cell.launcher = *chosen;
  cell.spec = spec;
  ++launcher.requests;
  ++coming_[spec];
  timers_.set({Kind::init_exit, number}, clock_now() + kShimPatience);
}

void CellPool::read_launcher(std::uint64_t number) {
  LauncherLink& launcher = launchers_.at(number);
  while (true) {
    auto message = launcher.client.receive(reader_);
    if (!message) return end_launcher(number, message.error());
    if (!*message)
      return source_.await_readable(launcher.client.socket.get(), {Kind::launcher, number});
    on_launcher_message(launcher, std::move(**message));
  }
}

void CellPool::on_launcher_message(LauncherLink& launcher, LauncherClient::Message message) {
  const auto found = cells_.find(message.frame.number);
  if (found == cells_.end()) return;
  Cell& cell = found->second;
  if (message.frame.kind == FrameKind::gone) {
    cell.awaits_sweep = false;
    return note_death(cell.number);
  }
  if (cell.phase != Cell::Phase::requested) return;
  --launcher.requests;
  if (message.fds.size() != 2 || fcntl(message.fds[0].get(), F_SETFL, O_NONBLOCK) != 0) {
    fail(cell, message.frame.report.fault.value_or(
                   os_error(Stage::launcher, "receive a sandbox's descriptors", {}, EMFILE)));
    return note_death(message.frame.number);
  }
  cell.phase = Cell::Phase::starting;
  cell.awaits_sweep = config_.jail != Jail::namespaces;
  cell.channel = std::move(message.fds[0]);
  cell.pidfd = std::move(message.fds[1]);
  source_.read(cell.channel.get(), {Kind::channel, cell.number});
  source_.await_readable(cell.pidfd.get(), {Kind::init_exit, cell.number});
  if (shutting_down_) retire(cell);
}

void CellPool::end_launcher(std::uint64_t number, const Fault& why) {
  LauncherLink& launcher = launchers_.at(number);
  launcher.ended = true;
  // One that is no shim of ours may never end by itself.
  if (why.stage == Stage::shim) signal_pidfd(launcher.client.pidfd.get(), SIGKILL);
  source_.close(std::move(launcher.client.socket));
  source_.await_readable(launcher.client.pidfd.get(), {Kind::launcher_exit, number});
  timers_.set({Kind::launcher_exit, number}, clock_now() + kShimPatience);

  std::vector<std::uint64_t> orphans;
  for (const auto& [cell_number, cell] : cells_) {
    if (cell.launcher == number) orphans.push_back(cell_number);
  }
  // Their jobs run on, since they report to us and not through the launcher.
  for (const std::uint64_t orphan : orphans) {
    const auto found = cells_.find(orphan);
    if (found == cells_.end()) continue;
    Cell& cell = found->second;
    cell.spent = true;
    cell.awaits_sweep = false;
    if (cell.phase == Cell::Phase::requested) fail(cell, why);
    if (cell.phase == Cell::Phase::idle) retire(cell);
    note_death(orphan);
  }
}

void CellPool::on_completion(const Completion& completion) {
  const auto [kind, number] = completion.token;
  if (kind == Kind::launcher) return read_launcher(number);
  if (kind == Kind::channel) return read_channel(cells_.at(number), completion);
  Fd& pidfd =
      kind == Kind::init_exit ? cells_.at(number).pidfd : launchers_.at(number).client.pidfd;
  if (completion.error != 0) return source_.await_readable(pidfd.get(), completion.token);
  if (kind == Kind::init_exit) {
    source_.close(std::move(pidfd));
    return note_death(number);
  }
  launchers_.at(number).client.reap();
  source_.close(std::move(pidfd));
  timers_.erase(completion.token);
  launchers_.erase(number);
}

void CellPool::read_channel(Cell& cell, const Completion& completion) {
  if (completion.error == 0 && completion.bytes.empty()) {
    const std::uint64_t number = cell.number;
    lose_channel(
        cell, {Stage::report, EPIPE, "the job's shim died without a report; something killed it"});
    source_.close(std::move(cell.channel));
    return note_death(number);
  }
  std::vector<Frame> frames;
  const Fallible<> parsed =
      cell.garbled ? Ok{} : cell.frames.feed(completion.bytes, reader_, frames);
  source_.read(cell.channel.get(), completion.token);
  for (Frame& frame : frames) on_cell_frame(cell, std::move(frame));
  if (parsed) return;
  cell.garbled = true;
  kill(cell.number);
  lose_channel(cell, parsed.error());
}

void CellPool::on_cell_frame(Cell& cell, Frame frame) {
  if (cell.phase == Cell::Phase::lent) return listener_.on_frame(cell.job, std::move(frame));
  if (cell.phase != Cell::Phase::starting) return;
  if (frame.kind == FrameKind::failed) return fail(cell, *frame.report.fault);
  if (frame.kind != FrameKind::ready) return;
  --coming_[cell.spec];
  timers_.erase({Kind::init_exit, cell.number});
  make_idle(cell);
  listener_.on_cell_ready(frame.report.unenforced);
}

void CellPool::lose_channel(Cell& cell, const Fault& why) {
  if (cell.phase == Cell::Phase::lent) {
    cell.spent = true;
    listener_.on_channel_end(cell.job, why);
  } else if (cell.phase == Cell::Phase::starting) {
    fail(cell, why);
  } else {
    retire(cell);
  }
}

/// Call when any of the signs of a cell's end arrives. It may forget the cell.
void CellPool::note_death(std::uint64_t number) {
  const auto found = cells_.find(number);
  if (found == cells_.end()) return;
  Cell& cell = found->second;
  if (cell.pidfd || cell.channel || cell.awaits_sweep) return;
  if (cell.phase == Cell::Phase::lent) return listener_.on_shim_gone(cell.job);
  retire(cell);
  timers_.erase({Kind::init_exit, number});
  --ending_;
  cells_.erase(found);
}

void CellPool::make_idle(Cell& cell) {
  cell.phase = Cell::Phase::idle;
  cell.idle_since = clock_now();
  idle_[cell.spec].push_back(cell.number);
  if (!std::exchange(expiry_is_set_, true))
    timers_.set(kIdleExpiry, cell.idle_since + kIdleLifetime);
}

void CellPool::retire(Cell& cell) {
  const Cell::Phase phase = std::exchange(cell.phase, Cell::Phase::ending);
  if (phase == Cell::Phase::ending) return;
  if (phase == Cell::Phase::idle) std::erase(idle_[cell.spec], cell.number);
  if (phase == Cell::Phase::requested || phase == Cell::Phase::starting) {
    --coming_[cell.spec];
  }
  ++ending_;
  if (cell.channel) shutdown(cell.channel.get(), SHUT_WR);
  timers_.set({Kind::init_exit, cell.number}, clock_now() + kShimPatience);
}

void CellPool::fail(Cell& cell, const Fault& error) {
  retire(cell);
  if (!shutting_down_) listener_.on_cell_failed(cell.spec, error);
}

Fallible<std::uint64_t> CellPool::lend(const CellSpec& spec, std::uint64_t job,
                                       const Request& launch, std::vector<int> fds) {
  Cell& cell = cells_.at(idle_[spec].back());
  if (auto sent = send_request(cell.channel.get(), launch, std::move(fds)); !sent) {
    retire(cell);
    return sent.error();
  }
  idle_[spec].pop_back();
  cell.phase = Cell::Phase::lent;
  cell.job = job;
  return cell.number;
}

void CellPool::send(std::uint64_t number, const Request& request) {
  const Cell& cell = cells_.at(number);
  // Outside the namespace jail, a job can stop its init.
  if (config_.jail != Jail::namespaces && cell.pidfd) signal_pidfd(cell.pidfd.get(), SIGCONT);
  // A failure means that init is dead or stuck, and either is dealt with in time.
  if (cell.channel) (void)send_request(cell.channel.get(), request);
}

void CellPool::kill(std::uint64_t number) {
  Cell& cell = cells_.at(number);
  cell.spent = true;
  if (cell.pidfd) signal_pidfd(cell.pidfd.get(), SIGKILL);
}

void CellPool::take_back(std::uint64_t number, bool reusable) {
  Cell& cell = cells_.at(number);
  if (reusable && !cell.spent && !shutting_down_) return make_idle(cell);
  retire(cell);
  note_death(number);
}

bool CellPool::retire_one_idle() {
  for (const auto& [spec, cells] : idle_) {
    if (cells.empty()) continue;
    retire(cells_.at(cells.front()));
    return true;
  }
  return false;
}

void CellPool::expire_idle() {
  const Instant now = clock_now();
  expiry_is_set_ = false;
  for (const auto& [spec, cells] : idle_) {
    while (!cells.empty() && cells_.at(cells.front()).idle_since + kIdleLifetime <= now) {
      retire(cells_.at(cells.front()));
    }
    expiry_is_set_ = expiry_is_set_ || !cells.empty();
  }
  if (expiry_is_set_) timers_.set(kIdleExpiry, now + kIdleLifetime / 5);
}

void CellPool::on_timer(Token owner) {
  if (owner.kind == Kind::channel) return expire_idle();
  std::uint64_t launcher = owner.number;
  if (owner.kind == Kind::init_exit) {
    const Cell& cell = cells_.at(owner.number);
    if (cell.pidfd) {
      kill(owner.number);
      return timers_.set(owner, clock_now() + kShimPatience);
    }
    launcher = cell.launcher;  // It is the launcher that has not answered.
  }
  if (const auto found = launchers_.find(launcher); found != launchers_.end()) {
    signal_pidfd(found->second.client.pidfd.get(), SIGKILL);
  }
}

void CellPool::shut_down() {
  shutting_down_ = true;
  for (auto& [number, cell] : cells_) {
    if (cell.phase == Cell::Phase::idle || cell.phase == Cell::Phase::starting) retire(cell);
  }
  for (const auto& [number, launcher] : launchers_) {
    if (launcher.ended) continue;
    shutdown(launcher.client.socket.get(), SHUT_WR);
    signal_pidfd(launcher.client.pidfd.get(), SIGCONT);
    timers_.set({Kind::launcher_exit, number}, clock_now() + 2 * kShimPatience);
  }
}

}  // namespace ringfence
