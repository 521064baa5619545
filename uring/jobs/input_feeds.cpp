#include "uring/jobs/input_feeds.hpp"

#include "core/job/bounds.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {

void InputFeeds::add(JobId job, std::shared_ptr<ClientState> client) {
  feeds_[job].client = std::move(client);
}

Result<InputFeeds::Feed*> InputFeeds::find(JobId job) {
  const auto found = feeds_.find(job);
  if (found != feeds_.end()) return &found->second;
  return bad_input("the job takes no input; submit it with 'interactive'");
}

Status InputFeeds::append(JobId job, std::string_view bytes, std::string* owner) {
  constexpr std::size_t kPieceSize = 64U << 10U;
  Feed& feed = *RF_TRY(find(job));
  if (bytes.empty()) return Ok{};
  if (feed.is_closed) return bad_input("the job's input is closed already");
  // A job with no input waiting is exempt from the client's limit, so other jobs cannot starve it.
  if (feed.bytes >= kMostInputOfJob ||
      (feed.bytes > 0 && feed.client->input_bytes >= kMostInputOfClient))
    return Fault{Stage::submit, EAGAIN, "busy: the job has not read its earlier input"};
  if (feed.waiting.empty() || feed.waiting.back().size() + bytes.size() > kPieceSize) {
    feed.waiting.push_back(owner != nullptr ? std::move(*owner) : std::string(bytes));
  } else {
    feed.waiting.back() += bytes;
  }
  feed.bytes += bytes.size();
  feed.client->input_bytes += bytes.size();
  changed_.insert(job);
  return Ok{};
}

Status InputFeeds::close(JobId job) {
  RF_TRY(find(job))->is_closed = true;
  changed_.insert(job);
  return Ok{};
}

void InputFeeds::keep_open(JobId job) {
  if (const auto found = feeds_.find(job); found != feeds_.end()) found->second.stays_open = true;
}

void InputFeeds::drop(JobId job) {
  const auto found = feeds_.find(job);
  if (found == feeds_.end()) return;
  Feed& feed = found->second;
  feed.is_dropped = true;
  feed.client->input_bytes -= std::exchange(feed.bytes, 0);
  changed_.insert(job);
}

Fallible<int> InputFeeds::read_end(JobId job) {
  Feed& feed = feeds_.at(job);
  if (!feed.pipe.read) {
    Pipe pipe = RF_TRY(make_pipe());
    RF_CHECK(checked(fcntl(pipe.write.get(), F_SETFL, O_NONBLOCK), Stage::streams, "set up stdin"));
    feed.pipe = std::move(pipe);
    advance(job);
  }
  return feed.pipe.read.get();
}

bool InputFeeds::flush() {
  if (changed_.empty()) return false;
  for (const JobId job : std::exchange(changed_, {})) advance(job);
  return true;
}

void InputFeeds::write_what_fits(Feed& feed) {
  while (!feed.waiting.empty()) {
    const auto rest = std::string_view(feed.waiting.front()).substr(feed.written_of_first);
    const ssize_t written = write(feed.pipe.write.get(), rest.data(), rest.size());
    if (written <= 0) return;
    const auto size = static_cast<std::size_t>(written);
    feed.bytes -= size;
    feed.client->input_bytes -= size;
    feed.written_of_first = size == rest.size() ? 0 : feed.written_of_first + size;
    if (size == rest.size()) feed.waiting.pop_front();
  }
}

void InputFeeds::advance(JobId job) {
  const auto found = feeds_.find(job);
  if (found == feeds_.end()) return;
  Feed& feed = found->second;
  if (feed.writing.in_flight()) {
    if (feed.is_dropped) source_.cancel(feed.writing);
  } else if (feed.is_dropped) {
    if (feed.pipe.write) source_.close(std::move(feed.pipe.write));
    feeds_.erase(found);
  } else if (feed.pipe.write) {
    write_what_fits(feed);
    if (!feed.waiting.empty()) {
      source_.await_writable(feed.writing, feed.pipe.write.get(),
                             [this, job](const Completion&) { advance(job); });
    } else if (feed.is_closed && !feed.stays_open) {
      source_.close(std::move(feed.pipe.write));
    }
  }
}

}  // namespace ringfence
