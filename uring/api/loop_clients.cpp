// What the loop does for one client.
#include <algorithm>
#include <csignal>

#include "core/job/bounds.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "uring/api/host_facts.hpp"
#include "uring/api/loop.hpp"

namespace ringfence {

constexpr std::size_t kMostOutputOfAddedClient = 64U << 10U;

std::shared_ptr<ClientState> Supervisor::Loop::add_client(const ClientOptions& options) {
  LaunchPlanner planner(join_path(directory_, options.directory),
                        options.environment ? *options.environment : environment_);
  auto client =
      std::make_shared<ClientState>(ClientState{next_client_++, std::move(planner), options.umask,
                                                options.protect, options.pid, options.on_event});
  // There may be hundreds of added clients, and any of them may never read.
  if (client->id > 0) client->events.limit_output(kMostOutputOfAddedClient);
  client->wanted_hints.fill(true);
  std::fill_n(client->wanted_hints.begin(), kFirstNotice, options.hints);
  return client;
}

void Supervisor::Loop::remove_client(ClientState& client) {
  client.is_gone = true;
  client.on_event = nullptr;
  cancel_all_of(client, true);
  while (next(client)) {
  }
  scheduler_.set_client_paused(client.id, false);
}

Result<std::string> Supervisor::Loop::submit(const std::shared_ptr<ClientState>& client,
                                             Job&& job) {
  Result<std::string> id = accept(client, job);
  if (!id) jobs_.discard(job);
  note_work();
  return id;
}

/// Moves from `job` only if it succeeds.
Result<std::string> Supervisor::Loop::accept(const std::shared_ptr<ClientState>& client, Job& job) {
  if (is_draining_)
    return Fault{Stage::submit, ESHUTDOWN, "the supervisor is draining, and accepts no more jobs"};
  RF_CHECK(check_job(job));
  const std::uint64_t seq = job.seq > 0 ? job.seq : client->submitted + 1;
  const bool is_unnamed = job.id.empty();
  if (!is_unnamed && client->ids.contains(job.id)) {
    return Fault{Stage::submit, EEXIST, "the id " + quote(job.id) + " is in use; choose another"};
  }
  RF_CHECK(check_room(*client, job));
  if (job.key.empty()) job.key = job_key(job);
  if (is_unnamed) {
    // The caller may have given another job this number as its id.
    for (job.id = std::to_string(seq); client->ids.contains(job.id);) job.id += '+';
  }
  clamp_durations(job);
  job.seq = seq;
  std::string id = job.id;
  Amounts resources = RF_TRY(resources_for(job));
  const JobId added = RF_TRY(jobs_.add(client, std::move(job), std::move(resources)));
  client->ids.emplace(id, added);
  ++client->submitted;
  return id;
}

Result<Amounts> Supervisor::Loop::resources_for(const Job& job) {
  if (job.cpus && !std::exchange(knows_topology_, true))
    scheduler_.describe_cpus(with_topology(scheduler_.cpus()));
  Amounts amounts = RF_TRY(amounts_needed(job));
  if (has_memory_budget_ && job.memory) amounts[kMemoryResource] = *job.memory;
  return amounts;
}

Status Supervisor::Loop::check_room(const ClientState& client, const Job& job) const {
  if (client.ids.size() < concurrency_) return Ok{};
  if (client.ids.size() - concurrency_ >= queue_limit_) {
    return Fault{Stage::submit, EAGAIN, "busy: the queue is full; submit again after a result"};
  }
  if (client.queued_bytes + job_bytes(job) <= queue_bytes_) return Ok{};
  return Fault{Stage::submit, EAGAIN,
               "busy: the queue holds at most " + std::to_string(queue_bytes_) +
                   " bytes of jobs; submit again after a result"};
}

bool Supervisor::Loop::cancel(const ClientState& client, std::string_view id) {
  const auto found = client.ids.find(std::string(id));
  if (found == client.ids.end()) return false;
  jobs_.apply(found->second, JobEvent::cancel);
  note_work();
  return true;
}

void Supervisor::Loop::cancel_all_of(const ClientState& client, bool at_once) {
  std::vector<JobId> own;
  own.reserve(client.ids.size());
  for (const auto& [id, job] : client.ids) own.push_back(job);
  std::ranges::sort(own);
  for (const JobId job : own) {
    jobs_.apply(job, at_once ? JobEvent::kill : JobEvent::cancel);
    timers_.fire_due();  // There may be thousands, and other clients' deadlines cannot wait.
  }
  note_work();
}

void Supervisor::Loop::send_to_all_of(const ClientState& client, const Request& request) {
  for (const auto& [id, job] : client.ids) (void)jobs_.send_to(job, request);
}

void Supervisor::Loop::note_change_of(const ClientState& client) {
  scheduler_.set_client_paused(client.id, client.is_paused());
  for (const auto& [id, job] : client.ids) jobs_.update_blocked(job);
  note_work();
}

Result<JobId> Supervisor::Loop::find_job(const ClientState& client, std::string_view id) const {
  const auto found = client.ids.find(std::string(id));
  if (found != client.ids.end() && jobs_.contains(found->second)) return found->second;
  return Fault{Stage::submit, ESRCH, "no live job has this id"};
}

Status Supervisor::Loop::write_input(const ClientState& client, std::string_view id,
                                     std::string_view bytes, std::string* owner) {
  RF_CHECK(feeds_.append(RF_TRY(find_job(client, id)), bytes, owner));
  note_work();
  return Ok{};
}

std::size_t Supervisor::Loop::unread_input(const ClientState& client, std::string_view id) const {
  const auto job = find_job(client, id);
  return job ? feeds_.waiting_for(*job) : 0;
}

Status Supervisor::Loop::close_input(const ClientState& client, std::string_view id) {
  RF_CHECK(feeds_.close(RF_TRY(find_job(client, id))));
  note_work();
  return Ok{};
}

Status Supervisor::Loop::signal(const ClientState& client, std::string_view id, int number) {
  if (number < 1 || number >= NSIG) return bad_input(std::to_string(number) + " is not a signal");
  return jobs_.send_to(RF_TRY(find_job(client, id)), SendSignal{number});
}

Status Supervisor::Loop::resize(const ClientState& client, std::string_view id, unsigned rows,
                                unsigned columns) {
  if (std::min(rows, columns) == 0 || std::max(rows, columns) > UINT16_MAX)
    return bad_input("rows and columns must be from 1 to 65535");
  return jobs_.resize(RF_TRY(find_job(client, id)),
                      {static_cast<std::uint16_t>(rows), static_cast<std::uint16_t>(columns)});
}

std::optional<Event> Supervisor::Loop::next(ClientState& client) {
  const bool was_full = client.events.is_full();
  auto event = client.events.pop();
  if (const Record* record = event ? std::get_if<Record>(&*event) : nullptr)
    client.ids.erase(record->id);
  if (was_full && !client.events.is_full()) {
    scheduler_.set_client_paused(client.id, client.is_paused());
    note_work();
  }
  return event;
}

}  // namespace ringfence
