#pragma once

#include <mutex>

#include "core/support/fault.hpp"
#include "shim/posix/fd.hpp"
#include "shim/proxy/decision.hpp"

namespace ringfence {

class AuditLog {
 public:
  /// Without a file, nothing is written.
  AuditLog(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// From any thread. Each line is one write, so supervisors can share a file.
  Fallible<> add(std::string_view job, const Decision& decision);

 private:
  std::mutex mutex_;
  Fd file_;
  std::string path_;
  bool is_mid_line_ = false;
};

}  // namespace ringfence
