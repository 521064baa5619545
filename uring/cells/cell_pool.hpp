#pragma once

#include <array>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "uring/cells/launcher_client.hpp"
#include "uring/io/timers.hpp"

namespace ringfence {

/// How long an init or a launcher gets to do what should take it a moment.
inline constexpr Duration kShimPatience = std::chrono::seconds(30);

class CellListener {
 public:
  virtual ~CellListener() = default;
  virtual void on_cell_ready(Features missing_layers) = 0;
  /// A cell that was asked for will not come.
  virtual void on_cell_failed(const CellSpec& spec, const Fault& error) = 0;
  virtual void on_frame(std::uint64_t job, Frame frame) = 0;
  virtual void on_channel_end(std::uint64_t job, const Fault& why) = 0;
  virtual void on_shim_gone(std::uint64_t job) = 0;
};

/// The launchers and the cells that they made. It lends idle cells to jobs.
class CellPool {
 public:
  CellPool(EventSource& source, Timers& timers, CellListener& listener, const ShimCommand& shim,
           Configure config, std::size_t most_launchers);

  /// The answer comes through the listener, perhaps before this returns.
  void request(const CellSpec& spec);
  bool has_idle(const CellSpec& spec) { return !idle_[spec].empty(); }
  std::size_t coming(const CellSpec& spec) { return coming_[spec]; }
  /// Whether the launchers have all the requests that they can work on.
  bool is_saturated() const;
  /// All cells, with those that are ending.
  std::size_t size() const { return cells_.size(); }
  std::size_t ending() const { return ending_; }

  /// Sends a job to an idle cell, and returns the cell's number. On an error nothing has started.
  Fallible<std::uint64_t> lend(const CellSpec& spec, std::uint64_t job, const Request& launch,
                               std::vector<int> fds);
  void send(std::uint64_t cell, const Request& request);
  void kill(std::uint64_t cell);
  void take_back(std::uint64_t cell, bool reusable);
  /// False if none is idle.
  bool retire_one_idle();

  /// Asks every process to end. Completions must still be fed in until `is_empty`.
  void shut_down();
  bool is_empty() const { return cells_.empty() && launchers_.empty(); }

  void on_completion(const Completion& completion);
  void on_timer(Token owner);

 private:
  struct LauncherLink {
    LauncherClient client;
    std::size_t requests = 0;
    bool ended = false;
  };
  struct Cell {
    enum class Phase : std::uint8_t { requested, starting, idle, lent, ending };
    std::uint64_t number = 0;
    std::uint64_t launcher = 0;
    CellSpec spec;
    Phase phase = Phase::requested;
    std::uint64_t job = 0;
    Instant idle_since{};
    Fd channel;
    Fd pidfd;
    FrameStream frames;
    bool garbled = false;
    bool awaits_sweep = false;  // Without a PID namespace, init's death may leave processes.
    bool spent = false;         // It was killed, or its launcher is gone.
  };

  Fallible<std::uint64_t> choose_launcher();
  void read_launcher(std::uint64_t number);
  void on_launcher_message(LauncherLink& launcher, LauncherClient::Message message);
  void end_launcher(std::uint64_t number, const Fault& why);

  void read_channel(Cell& cell, const Completion& completion);
  void on_cell_frame(Cell& cell, Frame frame);
  void lose_channel(Cell& cell, const Fault& why);
  void note_death(std::uint64_t number);
  void make_idle(Cell& cell);
  void retire(Cell& cell);
  void fail(Cell& cell, const Fault& error);
  void expire_idle();

  EventSource& source_;
  Timers& timers_;
  CellListener& listener_;
  const ShimCommand& shim_;
  Configure config_;
  std::size_t most_launchers_;
  Fd write_history_;
  JsonReader reader_;
  std::map<std::uint64_t, LauncherLink> launchers_;
  std::unordered_map<std::uint64_t, Cell> cells_;
  std::unordered_map<CellSpec, std::vector<std::uint64_t>> idle_;  // The warmest last.
  std::unordered_map<CellSpec, std::size_t> coming_;
  std::size_t ending_ = 0;
  std::uint64_t last_number_ = 0;
  bool expiry_is_set_ = false;
  bool shutting_down_ = false;
};

}  // namespace ringfence
