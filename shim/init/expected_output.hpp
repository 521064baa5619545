#pragma once

#include <string>
#include <string_view>

#include "core/os/fd.hpp"
#include "core/record/output_comparison.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// Compares a job's stdout with the file that holds its `expect` or is its `expect_file`. The file
/// is read a piece at a time, since init's memory counts in the `max_rss_bytes` of later jobs.
class ExpectedOutput {
 public:
  explicit ExpectedOutput(Fd file)
      : file_(std::move(file)), comparison_([this] { return read_piece(); }) {}
  ExpectedOutput(const ExpectedOutput&) = delete;
  ExpectedOutput& operator=(const ExpectedOutput&) = delete;
  ~ExpectedOutput() = default;

  void add(std::string_view printed) { comparison_.add(printed); }
  Fallible<std::optional<Mismatch>> finish();

 private:
  std::string_view read_piece();

  Fd file_;
  off_t offset_ = 0;
  std::string piece_;
  std::optional<Fault> error_;
  OutputComparison comparison_;
};

}  // namespace ringfence
