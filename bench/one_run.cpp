// What a single `ringfence run` costs from a cold start, compared with bubblewrap.
#include "bench/rig.hpp"

namespace ringfence::rig {
namespace {

/// Switches from root to an ordinary user in this process, so that no `setpriv` is timed too.
class BorrowedIds {
 public:
  explicit BorrowedIds(unsigned id) {
    if (setresgid(id, id, 0) != 0 || setresuid(id, id, 0) != 0)
      throw std::runtime_error("cannot become another user");
  }
  BorrowedIds(const BorrowedIds&) = delete;
  BorrowedIds& operator=(const BorrowedIds&) = delete;
  ~BorrowedIds() {
    if (setresuid(0, 0, 0) != 0 || setresgid(0, 0, 0) != 0) std::abort();
  }
};

void one_run(benchmark::State& state) {
  const Workspace workspace;
  std::string ringfence = kRingfence;
  std::optional<BorrowedIds> ids;
  if (state.range(0) != 0) {
    if (!OrdinaryUser::if_root()) return state.SkipWithError("only root can become another user");
    ringfence = "./ringfence";
    ids.emplace(OrdinaryUser::kId);
  }
  Contest contest;
  contest.add("ringfence", [&] { return milliseconds_for(ringfence + " run -- true"); });
  contest.add("bwrap", [] { return milliseconds_for(kBubblewrap + " true"); });
  contest.run(state);
  state.counters["ringfence_ms"] = contest.median_of("ringfence");
  state.counters["time/bwrap"] = contest.ratio("ringfence", "bwrap");
}
BENCHMARK(one_run)->ArgName("as_user")->Arg(0)->Arg(1)->Iterations(100)->Unit(
    benchmark::kMillisecond);

}  // namespace
}  // namespace ringfence::rig
