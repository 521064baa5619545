#pragma once

#include <poll.h>

#include <deque>
#include <string>
#include <vector>

#include "core/os/fd.hpp"
#include "shim/proxy/name_table.hpp"

namespace ringfence {

/// A job's DNS connections over TCP, on which each message has two bytes of length before it.
class DnsStreams {
 public:
  /// `socket` does not block. If the job has too many, the oldest is closed.
  void add(Fd socket);
  void add_to_poll(std::vector<pollfd>& fds) const;
  /// Answers the queries that have arrived, without waiting.
  void serve(NameTable& names);

 private:
  struct DnsStream {
    Fd socket;
    std::string unread;
  };
  /// False if the connection is over.
  static bool serve(DnsStream& stream, NameTable& names);

  std::deque<DnsStream> streams_;
};

}  // namespace ringfence
