#include "ringfence/supervisor.hpp"
#include "uring/api/loop.hpp"

namespace ringfence {

Client::Client(Supervisor::Loop& loop, std::shared_ptr<ClientState> state)
    : loop_(&loop), state_(std::move(state)) {}
Client::Client(Client&& other) noexcept = default;

Client& Client::operator=(Client&& other) noexcept {
  Client taken(std::move(other));
  std::swap(loop_, taken.loop_);
  std::swap(state_, taken.state_);
  return *this;
}

Client::~Client() {
  if (state_) loop_->remove_client(*state_);
}

Result<std::string> Client::submit(Job job) { return loop_->submit(state_, std::move(job)); }
bool Client::cancel(std::string_view id) { return loop_->cancel(*state_, id); }
void Client::cancel_all(bool at_once) { loop_->cancel_all_of(*state_, at_once); }
Status Client::close_input(std::string_view id) { return loop_->close_input(*state_, id); }
void Client::tell_of_resize() { loop_->send_to_all_of(*state_, Resize{}); }
bool Client::take_suspend_request() { return std::exchange(state_->suspend_is_asked, false); }
std::optional<Event> Client::next() { return loop_->next(*state_); }
bool Client::has_event() const { return !state_->events.empty(); }
std::size_t Client::live() const { return state_->ids.size(); }

void Client::set_suspended(bool suspended) {
  state_->is_suspended = suspended;
  loop_->send_to_all_of(*state_, Suspend{suspended});
  loop_->note_change_of(*state_);
}

void Client::set_stalled(bool stalled) {
  state_->is_stalled = stalled;
  loop_->note_change_of(*state_);
}

Status Client::write_input(std::string_view id, std::string_view bytes) {
  return loop_->write_input(*state_, id, bytes);
}

Status Client::move_input(std::string_view id, std::string& bytes) {
  return loop_->write_input(*state_, id, bytes, &bytes);
}

std::size_t Client::unread_input(std::string_view id) const {
  return loop_->unread_input(*state_, id);
}

void Client::close_all_inputs() {
  for (const auto& [id, job] : state_->ids) (void)close_input(id);
}

Status Client::signal(std::string_view id, int number) {
  return loop_->signal(*state_, id, number);
}

Status Client::resize(std::string_view id, unsigned rows, unsigned columns) {
  return loop_->resize(*state_, id, rows, columns);
}

}  // namespace ringfence
