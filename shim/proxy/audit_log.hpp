#pragma once

#include <mutex>
#include <string>

#include "core/egress/policy.hpp"
#include "core/os/fd.hpp"
#include "core/support/fault.hpp"

namespace ringfence {

/// One line of the audit log.
struct Decision {
  std::string host;
  std::uint16_t port = 0;
  Ruling ruling;
  std::string method;  ///< The HTTP method. It and `path` are empty if unknown.
  std::string path;
};

struct AuditedJob {
  std::string id;
  std::string key;  ///< The job's hash, since ids repeat between clients and between runs.
};

class AuditLog {
 public:
  /// Without a file, nothing is written.
  AuditLog(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// Thread-safe. Each line is a single write, so several supervisors can share a file.
  Fallible<> add(const AuditedJob& job, const Decision& decision);

 private:
  std::mutex mutex_;
  Fd file_;
  std::string path_;
  bool is_mid_line_ = false;
};

}  // namespace ringfence
