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
  std::string method;  ///< With `path`, where they are known.
  std::string path;
};

struct AuditedJob {
  std::string id;
  std::string key;  ///< Ids repeat from one client or run to the next.
};

class AuditLog {
 public:
  /// Without a file, nothing is written.
  AuditLog(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  /// From any thread. Each line is one write, so supervisors can share a file.
  Fallible<> add(const AuditedJob& job, const Decision& decision);

 private:
  std::mutex mutex_;
  Fd file_;
  std::string path_;
  bool is_mid_line_ = false;
};

}  // namespace ringfence
