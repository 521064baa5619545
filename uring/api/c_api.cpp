#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "core/job/launch.hpp"
#include "core/os/os.hpp"
#include "core/support/json_writer.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "ringfence/ringfence.h"
#include "ringfence/supervisor.hpp"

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

Result<std::string> submit(Supervisor& supervisor, const char* json, unsigned flags,
                           const std::array<int, 3>& streams) {
  if ((flags & ~(RINGFENCE_STARTED | RINGFENCE_OUTPUT)) != 0) return bad_input("unknown flags");
  Job job = RF_TRY(parse_job(json != nullptr ? json : ""));
  job.report_start = (flags & RINGFENCE_STARTED) != 0;
  job.stream_output = (flags & RINGFENCE_OUTPUT) != 0;
  for (std::size_t stream = 0; stream < streams.size(); ++stream) {
    if (streams.at(stream) >= 0) job.descriptor_map[static_cast<int>(stream)] = streams.at(stream);
  }
  job.interactive |= job.tty && route_of(job, 0) == Route::null;
  return supervisor.submit(std::move(job));
}

/// Turns `bad_alloc` into an error, since no exception may reach a caller in C.
auto within_memory(auto work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return Error{"submit", ENOMEM, "out of memory"};
  }
}

int code_of(const char* id, auto work) {
  if (id == nullptr) return EINVAL;
  const Status done = within_memory(work);
  return done ? 0 : done.error().code;
}

std::optional<Event> next(Supervisor& supervisor, int timeout_ms) {
  const Duration end = clock_now() + std::chrono::milliseconds(timeout_ms);
  while (!supervisor.has_event()) {
    std::optional<Duration> max_wait = std::max(end - clock_now(), Duration::zero());
    if (timeout_ms < 0) max_wait.reset();
    // Poll once even with no live job, to expire idle sandboxes and clear the readable descriptor.
    if (supervisor.live() == 0) max_wait = Duration::zero();
    supervisor.poll(max_wait);
    if (max_wait == Duration::zero()) break;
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
  return ringfence_submit_with_streams(supervisor, job, flags, -1, -1, -1, answer);
}

int ringfence_submit_with_streams(ringfence_supervisor* supervisor, const char* job, unsigned flags,
                                  int in, int out, int err, char** answer) {
  const auto id = ringfence::within_memory([&] {
    return ringfence::submit(supervisor->inner, job, flags, {in, out, err});
  });
  ringfence::hand_over(answer, id ? *id : id.error().message);
  return id ? 0 : id.error().code;
}

int ringfence_write_input(ringfence_supervisor* supervisor, const char* id, const void* data,
                          size_t size) {
  const std::string_view bytes(static_cast<const char*>(data), size);
  return ringfence::code_of(id, [&] { return supervisor->inner.write_input(id, bytes); });
}

int ringfence_close_input(ringfence_supervisor* supervisor, const char* id) {
  return ringfence::code_of(id, [&] { return supervisor->inner.close_input(id); });
}

int ringfence_signal(ringfence_supervisor* supervisor, const char* id, int number) {
  return ringfence::code_of(id, [&] { return supervisor->inner.signal(id, number); });
}

int ringfence_resize(ringfence_supervisor* supervisor, const char* id, unsigned rows,
                     unsigned columns) {
  return ringfence::code_of(id, [&] { return supervisor->inner.resize(id, rows, columns); });
}

char* ringfence_stats(const ringfence_supervisor* supervisor) {
  return strdup(ringfence::to_json(supervisor->inner.stats()).c_str());
}

char* ringfence_jobs(const ringfence_supervisor* supervisor) {
  ringfence::JsonWriter json;
  json.open('[');
  for (const ringfence::JobStatus& job : supervisor->inner.jobs()) json.raw(to_json(job));
  return strdup(json.close(']').take().c_str());
}

void ringfence_drain(ringfence_supervisor* supervisor) { supervisor->inner.drain(); }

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
