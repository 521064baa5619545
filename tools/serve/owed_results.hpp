#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ringfence {

/// Follows an old server's events for one client, to know which results it has yet to send.
class OwedResults {
 public:
  /// `is_within_line` says that the first bytes will be the rest of a line.
  OwedResults(std::set<std::string> ids, bool is_within_line)
      : ids_(std::move(ids)), skips_line_(is_within_line) {}

  const std::set<std::string>& ids() const { return ids_; }
  /// Whether the events may end here.
  bool is_settled() const { return ids_.empty() && line_start_.empty() && !skips_line_; }
  /// Forgets each job whose `result` event begins in `bytes`, and returns the bytes to pass on.
  /// The start of a line is kept until its id is whole: if the client were handed over meanwhile,
  /// the next server would wait for a result whose start it never sees.
  std::string pass(std::string_view bytes);

 private:
  std::set<std::string> ids_;
  std::string line_start_;
  bool skips_line_;
};

}  // namespace ringfence
