#pragma once

#include <unordered_map>
#include <vector>

#include "core/schedule/demand.hpp"
#include "uring/sandboxes/launcher_pool.hpp"

namespace ringfence {

/// Hears of each cell's life: ready or failed, then idle after each job, then ending, then gone.
class CellListener {
 public:
  virtual ~CellListener() = default;
  virtual void on_cell_ready(CellId cell, Features missing_layers) = 0;
  virtual void on_cell_failed(CellId cell, const Fault& why) = 0;
  virtual void on_cell_idle(CellId cell) = 0;
  virtual void on_cell_ending(CellId cell) = 0;
  virtual void on_cell_gone(CellId cell) = 0;
};

/// Hears from the cell that a job has, until it gives that back.
class CellTenant {
 public:
  virtual ~CellTenant() = default;
  virtual void on_frame(JobId job, Frame&& frame) = 0;
  virtual void on_channel_end(JobId job, const Fault& why) = 0;
  virtual void on_shim_gone(JobId job) = 0;
};

/// The supervisor's end of each cell. It decides nothing: the scheduler says which cells to build,
/// lend and retire. The phases here are those of the process, and the listener's calls keep the
/// scheduler's ledger in step. Only in retiring a cell is the ledger ahead, until `retire` is
/// called.
class CellPool final : LauncherListener {
 public:
  CellPool(EventSource& source, Timers& timers, CellListener& listener,
           LauncherPool::Settings settings);

  /// The answer comes through the listener, perhaps before this returns.
  void build(CellId id, const CellSpec& spec);
  /// Sends a job to an idle cell. On an error nothing has started, and the cell is retired.
  Fallible<> lend(CellId id, CellTenant& tenant, JobId job, const Request& launch,
                  std::vector<int> fds);
  void send(CellId id, const Request& request);
  /// Whether further requests could leave no room for a stop.
  bool lags(CellId id) const;
  void kill(CellId id);
  /// The job has no more use for the cell, whether or not it was lent.
  void take_back(CellId id, bool reusable);
  /// Does nothing if it is ending already.
  void retire(CellId id) { retire(cells_.at(id)); }

  /// No cell that exists or was asked for gets another job.
  void renew();
  /// Asks every process to end. The source must still be dispatched until this is `empty`.
  void shut_down();
  bool empty() const { return cells_.empty() && launchers_.empty(); }

 private:
  struct Link {
    enum class Phase : std::uint8_t { requested, starting, idle, lent, ending };

    Link(CellId own_id, Timers& timers) : id(own_id), overdue(timers) {}

    CellId id;
    LauncherId launcher = 0;
    Phase phase = Phase::requested;
    CellTenant* tenant = nullptr;
    JobId job = 0;
    Fd channel;
    Fd pidfd;
    Operation reading;
    Operation awaiting_exit;
    Timer overdue;  // For being ready, for taking its job, and for ending.
    FrameStream frames;
    bool has_only_its_launch = false;  // Nothing was sent after that, and nothing has come back.
    bool died_with_unread_request = false;
    bool outdated = false;
    bool garbled = false;
    bool awaits_sweep = false;  // Without a PID namespace, init's death may leave processes.
    bool spent = false;         // It was killed, or its launcher is gone.
  };

  void on_launcher_message(LauncherClient::Message message) override;
  void on_launcher_end(LauncherId launcher, const Fault& why) override;

  void read_channel(Link& cell);
  void await_exit(Link& cell);
  void expect_progress(Link& cell);
  void expect_pick_up(Link& cell);
  void on_bytes(Link& cell, const Completion& completion);
  void on_frame(Link& cell, Frame&& frame);
  void lose_channel(Link& cell, const Fault& why);
  void note_death(CellId id);
  void retire(Link& cell);
  void fail(Link& cell, const Fault& why);

  EventSource& source_;
  Timers& timers_;
  CellListener& listener_;
  bool has_namespaces_;
  LauncherPool launchers_;
  JsonReader reader_;
  std::unordered_map<CellId, Link> cells_;
  bool shutting_down_ = false;
};

}  // namespace ringfence
