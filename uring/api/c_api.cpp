#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "ringfence/ringfence.h"
#include "ringfence/supervisor.hpp"
#include "shim/posix/os.hpp"

struct ringfence_supervisor {
  ringfence::Supervisor inner;
};

namespace ringfence {
namespace {

void hand_over(char** target, const std::string& text) {
  if (target != nullptr) *target = strdup(text.c_str());
}

Result<Supervisor> create(const char* options) {
  return Supervisor::create(options != nullptr ? RF_TRY(parse_options(options)) : Options());
}

Result<std::string> submit(Supervisor& supervisor, const char* json, unsigned flags) {
  if ((flags & ~(RINGFENCE_STARTED | RINGFENCE_OUTPUT)) != 0) return bad_input("unknown flags");
  Job job = RF_TRY(parse_job(json != nullptr ? json : ""));
  job.report_start = (flags & RINGFENCE_STARTED) != 0;
  job.stream_output = (flags & RINGFENCE_OUTPUT) != 0;
  return supervisor.submit(std::move(job));
}

/// No exception may reach a caller in C.
auto within_memory(auto work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return Error{"submit", ENOMEM, "out of memory"};
  }
}

std::optional<Event> next(Supervisor& supervisor, int timeout_ms) {
  const Duration end = clock_now() + std::chrono::milliseconds(timeout_ms);
  while (!supervisor.has_event()) {
    std::optional<Duration> patience = std::max(end - clock_now(), Duration::zero());
    if (timeout_ms < 0) patience.reset();
    // Even with no job live, idle sandboxes expire, and the descriptor must stop being readable.
    if (supervisor.live() == 0) patience = Duration::zero();
    supervisor.poll(patience);
    if (patience == Duration::zero()) break;
  }
  return supervisor.next();
}

}  // namespace
}  // namespace ringfence

const char* ringfence_version() { return RINGFENCE_VERSION; }

void ringfence_run_shim_if_asked(int argc, char** argv) {
  ringfence::run_shim_if_asked(argc, argv);
}

ringfence_supervisor* ringfence_create(const char* options, char** error) {
  auto made = ringfence::within_memory([&] { return ringfence::create(options); });
  if (error != nullptr) *error = nullptr;
  if (made) return new ringfence_supervisor{std::move(*made)};
  ringfence::hand_over(error, made.error().message);
  return nullptr;
}

void ringfence_destroy(ringfence_supervisor* supervisor) { delete supervisor; }

int ringfence_submit(ringfence_supervisor* supervisor, const char* job, unsigned flags,
                     char** answer) {
  const auto id =
      ringfence::within_memory([&] { return ringfence::submit(supervisor->inner, job, flags); });
  ringfence::hand_over(answer, id ? *id : id.error().message);
  return id ? 0 : id.error().code;
}

int ringfence_cancel(ringfence_supervisor* supervisor, const char* id) {
  if (id != nullptr) return supervisor->inner.cancel(id) ? 0 : ESRCH;
  supervisor->inner.cancel_all();
  return 0;
}

char* ringfence_next(ringfence_supervisor* supervisor, int timeout_ms) {
  const auto event = ringfence::next(supervisor->inner, timeout_ms);
  return event ? strdup(ringfence::to_json(*event).c_str()) : nullptr;
}

int ringfence_descriptor(ringfence_supervisor* supervisor) {
  return supervisor->inner.descriptor();
}

size_t ringfence_live(const ringfence_supervisor* supervisor) { return supervisor->inner.live(); }

void ringfence_free(char* text) { std::free(text); }
