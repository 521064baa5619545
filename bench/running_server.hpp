#pragma once

#include <fmt/format.h>

#include <thread>

#include "bench/rig.hpp"
#include "tools/run/server_link.hpp"

namespace ringfence::rig {

/// `serve --socket` in the workspace.
class RunningServer {
 public:
  explicit RunningServer(std::size_t at_once, std::string_view options = {})
      : running_(fmt::format("{} serve --socket socket --read-cwd -j{} {} 2> log", kRingfence,
                             at_once, options)) {
    while (access("socket", F_OK) != 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer() {
    running_.kill_now();
    unlink("socket");
  }

  static Fd connect() { return must(connect_to_server("socket")); }
  double memory_mib() const { return running_.status("VmRSS") / 1024; }

 private:
  Background running_;
};

}  // namespace ringfence::rig
