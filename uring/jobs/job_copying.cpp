// How the job table moves a job's inputs to init, and its output into its record. A small job's are
// copied at once. A large job waits in `copying_`, and gets one slice in each iteration of the
// loop.
#include "core/os/os.hpp"
#include "core/record/stats.hpp"
#include "uring/jobs/job_table.hpp"

namespace ringfence {

void JobTable::prepare_inputs(Entry& entry) {
  if (input_bytes(entry.live.job) <= kSliceBytes) return;
  entry.inputs = std::make_unique<InputFiles>();
  scheduler_.set_held(entry.id, true);
  copying_.push_back(entry.id);
}

bool JobTable::write_inputs(Entry& entry, std::size_t& budget) {
  const auto is_done = entry.inputs->fill(entry.live.job, budget);
  if (is_done && !*is_done) return false;
  // The launch tries again, and then deals with the fault.
  if (!is_done) drop_inputs(entry);
  scheduler_.set_held(entry.id, false);
  return true;
}

void JobTable::drop_inputs(Entry& entry) {
  if (!entry.inputs) return;
  frees_.take(std::move(entry.inputs->input));
  frees_.take(std::move(entry.inputs->expected));
  frees_.take(std::move(entry.inputs->exchange));
  entry.inputs.reset();
}

void JobTable::conclude_soon(Entry& entry) {
  const JobId id = entry.id;
  drop_inputs(entry);
  frees_.take_inputs(entry.live.job);
  std::size_t budget = 2 * kSliceBytes;  // Enough for both streams, as they are kept by default.
  if (!conclude(entry, budget)) copying_.push_back(id);
}

/// If it returns true, the job has its record, and the entry is gone.
bool JobTable::conclude(Entry& entry, std::size_t& budget) {
  LiveJob& live = entry.live;
  if (live.report && !entry.collected.read(*live.report, live.job, entry.exchange.get(), budget))
    return false;
  if (!live.captures[0].assemble(budget) || !live.captures[1].assemble(budget)) return false;
  frees_.take(std::move(entry.exchange));
  Record record = live.conclude(jail_, host_.name(), clock_now());
  if (record.started_at && may_be_studied(live.job)) {
    machine_->look(clock_now());
    record.machine = machine_->describe(*live.admitted);
  }
  add_to_stats(totals_, record);
  emit(*entry.client, std::move(record));
  jobs_.erase(JobId(entry.id));
  return true;
}

bool JobTable::copy_a_slice() {
  if (!has_copying()) return false;
  std::size_t budget = 4 * kSliceBytes;  // Freeing is faster than copying.
  frees_.free_some(budget);
  if (copying_.empty()) return true;
  const JobId id = copying_.front();
  copying_.pop_front();
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return true;
  Entry& entry = found->second;
  budget = kSliceBytes;
  const bool is_done = entry.live.state.phase == JobPhase::done
                           ? conclude(entry, budget)
                           : !entry.inputs || write_inputs(entry, budget);
  if (!is_done) copying_.push_back(id);
  return true;
}

}  // namespace ringfence
