#pragma once

#include "tools/serve/request_decoder.hpp"
#include "tools/serve/service.hpp"

namespace ringfence {

/// Carries out `ps`, or a `cancel` by numbers or labels, on the jobs of every client and of the
/// servers that this one replaced. It works in steps, since there may be a great many jobs.
class JobQuery {
 public:
  JobQuery(Service& service, const ClientRequest& request);

  /// Returns the answer once it is complete.
  std::optional<std::string> step();
  /// Whether only the old server's answer is missing.
  bool is_waiting() const { return has_seen_all_ && to_cancel_.empty(); }

 private:
  void look_at_some();
  bool is_chosen(const JobStatus& job) const;
  std::string answer(std::string_view earlier) const;

  Service& service_;
  bool cancels_;
  std::set<std::uint64_t> numbers_;
  std::map<std::string, std::string> labels_;
  Predecessor::Answer earlier_;
  Duration deadline_;  // For the old server's answer.
  std::uint64_t seen_ = 0;
  std::uint64_t last_;  // Jobs that arrive meanwhile are left out.
  bool has_seen_all_ = false;
  std::vector<std::uint64_t> to_cancel_;
  std::vector<std::uint64_t> cancelled_;
  std::string items_;  // The answer's list, with a comma before each item.
};

}  // namespace ringfence
