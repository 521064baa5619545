#include "uring/sandboxes/cell_pool.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <csignal>

#include "core/os/os.hpp"
#include "core/os/process_tree.hpp"

namespace ringfence {
namespace {

constexpr Duration kPickUpPatience = std::chrono::seconds(2);

/// With the kernel's overhead for each.
int unread_bytes(const Fd& channel) {
  int bytes = 0;
  return ioctl(channel.get(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

}  // namespace

CellPool::CellPool(EventSource& source, Timers& timers, CellListener& listener,
                   LauncherPool::Settings settings)
    : source_(source),
      timers_(timers),
      listener_(listener),
      has_namespaces_(settings.config.jail == Jail::namespaces),
      launchers_(source, timers, *this, std::move(settings)) {}

void CellPool::build(CellId id, const CellSpec& spec) {
  assert(!cells_.contains(id) && !shutting_down_);
  Link& cell = cells_.try_emplace(id, id, timers_).first->second;
  const auto launcher = launchers_.ask({id, spec});
  if (!launcher) {
    fail(cell, launcher.error());
    return note_death(id);
  }
  cell.launcher = *launcher;
  expect_progress(cell);
}

void CellPool::expect_progress(Link& cell) {
  cell.overdue.set(clock_now() + kShimPatience, [this, &cell] {
    // With no init to wait for, it is the launcher that has not answered.
    if (!cell.pidfd) return launchers_.kill(cell.launcher);
    kill(cell.id);
    expect_progress(cell);
  });
}

void CellPool::expect_pick_up(Link& cell) {
  cell.overdue.set(clock_now() + kPickUpPatience, [this, &cell] {
    if (!cell.has_only_its_launch || !cell.pidfd || unread_bytes(cell.channel) == 0) return;
    // On a crowded machine it may only be waiting for a CPU.
    if (is_runnable(cell.pidfd.get())) return expect_pick_up(cell);
    kill(cell.id);
  });
}

void CellPool::on_launcher_message(LauncherClient::Message message) {
  const CellId id = message.frame.number;
  const auto found = cells_.find(id);
  if (found == cells_.end()) return;
  Link& cell = found->second;
  if (message.frame.kind == FrameKind::gone) {
    cell.awaits_sweep = false;
    return note_death(id);
  }
  if (cell.phase != Link::Phase::requested) return;
  if (message.fds.size() != 2 || fcntl(message.fds[0].get(), F_SETFL, O_NONBLOCK) != 0) {
    fail(cell, message.frame.report.fault.value_or(
                   os_error(Stage::launcher, "receive a sandbox's descriptors", {}, EMFILE)));
    return note_death(id);
  }
  cell.phase = Link::Phase::starting;
  cell.awaits_sweep = !has_namespaces_;
  cell.channel = std::move(message.fds[0]);
  cell.pidfd = std::move(message.fds[1]);
  read_channel(cell);
  await_exit(cell);
  if (shutting_down_) retire(cell);
}

void CellPool::on_launcher_end(LauncherId launcher, const Fault& why) {
  std::vector<CellId> orphans;
  for (const auto& [id, cell] : cells_) {
    if (cell.launcher == launcher) orphans.push_back(id);
  }
  // Their jobs run on, since they report to us and not through the launcher.
  for (const CellId orphan : orphans) {
    Link& cell = cells_.at(orphan);
    cell.spent = true;
    cell.awaits_sweep = false;
    if (cell.phase == Link::Phase::requested) fail(cell, why);
    if (cell.phase == Link::Phase::idle) retire(cell);
    note_death(orphan);
  }
}

void CellPool::await_exit(Link& cell) {
  source_.await_readable(cell.awaiting_exit, cell.pidfd.get(),
                         [this, &cell](const Completion& completion) {
                           if (completion.error != 0) return await_exit(cell);
                           source_.close(std::move(cell.pidfd));
                           note_death(cell.id);
                         });
}

void CellPool::read_channel(Link& cell) {
  source_.read(cell.reading, cell.channel.get(),
               [this, &cell](const Completion& completion) { on_bytes(cell, completion); });
}

void CellPool::on_bytes(Link& cell, const Completion& completion) {
  // The cell outlives all of these calls, since it is not forgotten while its channel is open.
  if (completion.error == 0 && completion.bytes.empty()) {
    lose_channel(
        cell, {Stage::report, EPIPE, "the job's shim died without a report; something killed it"});
    source_.close(std::move(cell.channel));
    return note_death(cell.id);
  }
  if (completion.error == ECONNRESET) cell.died_with_unread_request = true;
  std::vector<Frame> frames;
  const Fallible<> parsed =
      cell.garbled ? Ok{} : cell.frames.feed(completion.bytes, reader_, frames);
  read_channel(cell);
  for (Frame& frame : frames) on_frame(cell, std::move(frame));
  if (parsed) return;
  cell.garbled = true;
  kill(cell.id);
  lose_channel(cell, parsed.error());
}

void CellPool::on_frame(Link& cell, Frame&& frame) {
  cell.has_only_its_launch = false;
  if (cell.phase == Link::Phase::lent) return cell.tenant->on_frame(cell.job, std::move(frame));
  if (cell.phase != Link::Phase::starting) return;
  if (frame.kind == FrameKind::failed) return fail(cell, *frame.report.fault);
  if (frame.kind != FrameKind::ready) return;
  if (cell.outdated) return retire(cell);
  cell.overdue.cancel();
  cell.phase = Link::Phase::idle;
  listener_.on_cell_ready(cell.id, frame.report.unenforced);
}

void CellPool::lose_channel(Link& cell, const Fault& why) {
  if (cell.phase == Link::Phase::lent) {
    cell.spent = true;
    // It never took the job, which can therefore run elsewhere.
    if (cell.has_only_its_launch && cell.died_with_unread_request) {
      return cell.tenant->on_frame(cell.job, {FrameKind::report, 0, {.fault = why.of_cell()}});
    }
    cell.tenant->on_channel_end(cell.job, why);
  } else if (cell.phase == Link::Phase::starting) {
    fail(cell, why);
  } else {
    retire(cell);
  }
}

/// Call when any of the signs of a cell's end arrives. It may forget the cell.
void CellPool::note_death(CellId id) {
  Link& cell = cells_.at(id);
  if (cell.pidfd || cell.channel || cell.awaits_sweep) return;
  if (cell.phase == Link::Phase::lent) return cell.tenant->on_shim_gone(cell.job);
  retire(cell);
  cells_.erase(id);
  listener_.on_cell_gone(id);
}

void CellPool::retire(Link& cell) {
  if (std::exchange(cell.phase, Link::Phase::ending) == Link::Phase::ending) return;
  if (cell.channel) shutdown(cell.channel.get(), SHUT_WR);
  expect_progress(cell);
  listener_.on_cell_ending(cell.id);
}

void CellPool::fail(Link& cell, const Fault& why) {
  retire(cell);
  if (!shutting_down_) listener_.on_cell_failed(cell.id, why);
}

Fallible<> CellPool::lend(CellId id, CellTenant& tenant, JobId job, const Request& launch,
                          std::vector<int> fds) {
  Link& cell = cells_.at(id);
  assert(cell.phase == Link::Phase::idle && cell.channel);
  if (auto sent = send_request(cell.channel.get(), launch, std::move(fds)); !sent) {
    retire(cell);
    return sent;
  }
  cell.phase = Link::Phase::lent;
  cell.tenant = &tenant;
  cell.job = job;
  cell.has_only_its_launch = true;
  expect_pick_up(cell);
  return Ok{};
}

void CellPool::send(CellId id, const Request& request) {
  Link& cell = cells_.at(id);
  assert(cell.phase == Link::Phase::lent);
  cell.has_only_its_launch = false;
  // Its launcher wakes an init that was stopped, but may be gone or stopped itself.
  if (cell.pidfd) signal_pidfd(cell.pidfd.get(), SIGCONT);
  // A failure means that init is dead or stuck, and either is dealt with in time.
  if (cell.channel) (void)send_request(cell.channel.get(), request);
}

bool CellPool::lags(CellId id) const {
  constexpr int kHalfOfUsualBuffer = 100 << 10;
  return unread_bytes(cells_.at(id).channel) > kHalfOfUsualBuffer;
}

void CellPool::kill(CellId id) {
  Link& cell = cells_.at(id);
  cell.spent = true;
  if (cell.pidfd) signal_pidfd(cell.pidfd.get(), SIGKILL);
}

void CellPool::take_back(CellId id, bool reusable) {
  Link& cell = cells_.at(id);
  if (reusable && cell.phase != Link::Phase::ending && !cell.spent && !cell.outdated &&
      !shutting_down_) {
    cell.overdue.cancel();
    cell.phase = Link::Phase::idle;
    return listener_.on_cell_idle(id);
  }
  retire(cell);
  note_death(id);
}

void CellPool::renew() {
  for (auto& [id, cell] : cells_) {
    cell.outdated = true;
    if (cell.phase == Link::Phase::idle) retire(cell);
  }
  launchers_.dismiss_all();
}

void CellPool::shut_down() {
  shutting_down_ = true;
  for (auto& [id, cell] : cells_) {
    if (cell.phase == Link::Phase::idle || cell.phase == Link::Phase::starting) retire(cell);
  }
  launchers_.shut_down();
}

}  // namespace ringfence
