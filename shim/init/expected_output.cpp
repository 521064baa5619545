#include "shim/init/expected_output.hpp"

#include <algorithm>

#include "core/os/os.hpp"

namespace ringfence {

std::string_view ExpectedOutput::read_piece() {
  piece_.resize(32U << 10U);
  const ssize_t count = pread(file_.get(), piece_.data(), piece_.size(), offset_);
  if (count < 0) error_ = os_error(Stage::output, "read the expected output");
  piece_.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  offset_ += static_cast<off_t>(piece_.size());
  return piece_;
}

Fallible<std::optional<Mismatch>> ExpectedOutput::finish() {
  auto mismatch = comparison_.finish();
  if (error_) return *error_;
  return mismatch;
}

}  // namespace ringfence
