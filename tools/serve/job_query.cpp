#include "tools/serve/job_query.hpp"

#include <algorithm>

#include "tools/io/console.hpp"
#include "tools/serve/events.hpp"

namespace ringfence {
namespace {

constexpr std::size_t kJobsPerStep = 64;
constexpr Duration kPredecessorTimeout = std::chrono::seconds(10);

}  // namespace

JobQuery::JobQuery(Service& service, const ClientRequest& request)
    : service_(service),
      cancels_(request.op == ClientRequest::Op::cancel),
      numbers_(request.numbers),
      labels_(request.labels),
      deadline_(clock_now() + kPredecessorTimeout),
      last_(service.supervisor().stats().submitted) {
  if (service.predecessor == nullptr) return;
  JsonWriter json;
  json.open('{').field("op", std::string_view(cancels_ ? "cancel" : "ps"));
  if (!numbers_.empty()) json.field("numbers", std::vector(numbers_.begin(), numbers_.end()));
  if (!labels_.empty()) json.field("labels", labels_);
  earlier_ = service.predecessor->ask(json.close('}').take());
}

bool JobQuery::is_chosen(const JobStatus& job) const {
  if (!numbers_.empty()) return numbers_.contains(job.number);
  return std::ranges::includes(job.labels, labels_);
}

void JobQuery::look_at_some() {
  std::vector<JobStatus> jobs = service_.supervisor().jobs(seen_, kJobsPerStep);
  has_seen_all_ = jobs.size() < kJobsPerStep || jobs.back().number >= last_;
  for (JobStatus& job : jobs) {
    seen_ = job.number;
    job.number += service_.earlier_numbers;
    if (seen_ > last_ || !is_chosen(job)) continue;
    if (cancels_) {
      to_cancel_.push_back(seen_);
    } else {
      (items_ += ',') += to_json(job);
    }
  }
}

/// The old server's answer has the same form, so its list is copied without being parsed.
std::string JobQuery::answer(std::string_view earlier) const {
  std::string line = start_event(cancels_ ? "cancelled" : "ps")
                         .key(cancels_ ? "numbers" : "jobs")
                         .open('[')
                         .take();
  if (!earlier.empty()) {
    if (!earlier.starts_with(line) || !earlier.ends_with("]}"))
      return error_event(std::nullopt, "unavailable",
                         "the server that was replaced said " + quote(earlier));
    earlier = earlier.substr(line.size(), earlier.size() - line.size() - 2);
  }
  (line += earlier) += std::string_view(items_).substr(earlier.empty() && !items_.empty() ? 1 : 0);
  return line += "]}\n";
}

std::optional<std::string> JobQuery::step() {
  if (!has_seen_all_) look_at_some();
  if (!has_seen_all_) return std::nullopt;
  // The newest go first, so that none of them starts in the slot of one that was cancelled.
  for (std::size_t count = 0; count < kJobsPerStep && !to_cancel_.empty(); ++count) {
    if (service_.supervisor().cancel_number(to_cancel_.back()))
      cancelled_.push_back(to_cancel_.back() + service_.earlier_numbers);
    to_cancel_.pop_back();
  }
  const bool lacks_earlier = earlier_ && !*earlier_;
  if (!to_cancel_.empty() || (lacks_earlier && clock_now() < deadline_)) return std::nullopt;
  for (auto number = cancelled_.rbegin(); number != cancelled_.rend(); ++number)
    (items_ += ',') += std::to_string(*number);
  if (!cancelled_.empty() && service_.settings()->listens) {
    service_.log("cancelled " + counted(cancelled_.size(), "job") +
                 " on request: " + shortened(items_.substr(1), 80));
  }
  if (lacks_earlier) {
    return error_event(
        std::nullopt, "unavailable",
        "the server that was replaced does not answer, so the request has reached only "
        "the new one; continue or kill the old one, whose process id is in the log");
  }
  return answer(earlier_ ? **earlier_ : std::string_view());
}

}  // namespace ringfence
