// Init's end of its socket to a template. protocol.h describes the packets.
#pragma once

#include <span>
#include <string>

#include "core/os/packet.hpp"
#include "shim/preload/protocol.h"
#include "shim/spawn/spawn.hpp"

namespace ringfence {

/// One packet from a process of the template's.
struct TemplateNews {
  TemplateSays what{};
  std::string text;
  Fd passed;
};

class TemplateLink {
 public:
  explicit TemplateLink(Fd socket) : socket_(std::move(socket)) {}

  /// Whether a job's command and variables fit in a request.
  static bool has_room_for(const SpawnPlan& plan);
  /// Sends the streams, cgroups, namespace, rules, CPUs, directory, command and variables of
  /// `plan`.
  Fallible<> request(const SpawnPlan& plan, const FilterProgram& filter,
                     std::span<const std::string> words) const;
  /// Answers a packet, and so lets its sender go on.
  Fallible<> release() const { return send_packet(socket_.get(), "g", {}, MSG_DONTWAIT); }

  int descriptor() const { return socket_.get(); }
  /// Does not wait. Empty if there is no packet.
  std::optional<TemplateNews> receive() const;

 private:
  Fd socket_;
};

}  // namespace ringfence
