#pragma once

#include <string>

#include "core/os/fd.hpp"
#include "ringfence/result.hpp"

namespace ringfence {

/// `--result`. Open it before the job starts, since one with a write grant could put a symlink in
/// its place.
class ResultFile {
 public:
  static Result<ResultFile> open(const std::string& path);
  /// `record` is JSON.
  Status save(const std::string& record) const;

 private:
  std::string path_;
  Fd file_;
  bool is_shared_ = false;  // With our own output.
};

}  // namespace ringfence
