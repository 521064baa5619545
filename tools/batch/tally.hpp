#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ringfence/record.hpp"
#include "tools/io/console.hpp"

namespace ringfence {

/// The counts of a batch, and their wording for a person at a terminal.
class Tally {
 public:
  explicit Tally(std::optional<std::uint64_t> total);

  void add(const Record& record);
  void add_earlier(bool succeeded);

  /// In this run, without the cancelled.
  std::uint64_t failed_now() const { return failed_ - failed_earlier_; }
  std::uint64_t succeeded() const { return succeeded_; }
  std::uint64_t failed_earlier() const { return failed_earlier_; }
  bool all_succeeded() const { return failed_ + cancelled_ == 0; }

  std::string progress(std::size_t running) const;
  std::string failures_in_one_line() const;
  std::string summary(const std::string& results_path) const;

 private:
  std::uint64_t done() const { return succeeded_ + failed_ + cancelled_; }

  std::optional<std::uint64_t> total_;
  Duration began_;
  Colours colours_;
  std::uint64_t succeeded_ = 0;
  std::uint64_t failed_ = 0;
  std::uint64_t cancelled_ = 0;
  std::uint64_t earlier_ = 0;
  std::uint64_t failed_earlier_ = 0;
  std::string first_failures_;
  std::vector<std::string> first_failed_ids_;
};

}  // namespace ringfence
