// While one server replaces another, both have the same resources. The older one claims what its
// jobs hold or could start with, and the newer one may give out the rest. If the older one then
// claims more, as when a paused client goes on, it must learn what the newer one's jobs hold before
// it gives that out. A server in the middle of a chain speaks for those on either side of it.
#pragma once

#include "ringfence/supervisor.hpp"

namespace ringfence {

class ResourceSharing {
 public:
  /// `stats` must be from before any job or reservation, so that it shows everything as free.
  explicit ResourceSharing(const Stats& stats);

  /// Call with each claim of the predecessor, and with an empty one once it has gone.
  void set_earlier(Reservation claim) { earlier_ = std::move(claim); }
  /// Returns the claim to send to the successor, given what this server's own jobs want.
  const Reservation& claim(const Reservation& wanted);
  /// It rises whenever the claim changes.
  std::uint64_t claim_number() const { return claim_number_; }
  /// The successor has seen that claim, and its jobs hold `held`.
  void confirm(std::uint64_t claim_number, const Reservation& held);

  /// What to tell the predecessor that later servers hold, given what this one's own jobs do.
  Reservation held_with(const Reservation& held) const;
  /// What this server must not give out.
  Reservation unavailable() const;

 private:
  Reservation all_;
  Reservation earlier_;
  Reservation claim_;
  Reservation later_;  // All that the jobs of later servers may be holding.
  std::uint64_t claim_number_ = 0;
};

}  // namespace ringfence
