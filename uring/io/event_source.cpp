#include "uring/io/event_source.hpp"

namespace ringfence {

void EventSource::start(Operation& operation, Operation::Kind kind, int fd, short events,
                        Operation::Handler handler) {
  assert(!operation.in_flight() && fd >= 0 && handler);
  operation.handler_ = std::move(handler);
  operation.fd_ = fd;
  operation.events_ = events;
  operation.kind_ = kind;
  submit(operation);
}

bool EventSource::dispatch_one() {
  const auto completed = take();
  if (!completed) return false;
  assert(completed->operation->in_flight());
  std::exchange(completed->operation->handler_, nullptr)(completed->completion);
  return true;
}

}  // namespace ringfence
