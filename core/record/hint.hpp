// A hint is evidence that the sandbox misled a job. Init finds the facts, and the supervisor puts
// them into words, as a notice.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace ringfence {

/// What a hint is about. A client gets at most one notice on each topic.
enum HintTopic : std::size_t {
  kProgramHint,
  kOutputHint,
  kFailureHint,
  kPreloadNotice,
  kLimitsNotice,  ///< This one is about the host, so only the supervisor's own client gets it.
  kHintTopics
};
/// This topic and the later ones tell of a fallback, so even a client that wants no hints gets
/// them.
inline constexpr HintTopic kFirstNotice = kPreloadNotice;
using WantedHints = std::array<bool, kHintTopics>;

struct Hint {
  enum class Fact : std::uint8_t {
    program_hidden,      ///< Outside the sandbox, the job would have run the program `subject`.
    program_incomplete,  ///< The job ran `subject`, but could not read all its installation.
    left_in_scratch,     ///< The job left `subject` in its private `detail`, such as /tmp.
    left_in_start,       ///< The job started in its private home, not `detail`, and left `subject`.
    unreadable,          ///< The job's command names `subject`, which the job may not read.
    unwritable,          ///< The job redirects to `subject`, which it may not write.
    start_closed,        ///< The job's working directory, `subject`, was too broad to grant.
    refused,             ///< The proxy refused access to `subject`, for the reason `detail`.
    unreached,           ///< The proxy could not reach an allowed host, as `detail` says.
    started_cold,        ///< The job has `preload`, but was not forked, because of `detail`.
    template_wasted,     ///< Each job needs a new template, because of `detail`.
    limits_sampled,      ///< The limits `subject` have no cgroup, because of `detail`.
  };
  Fact fact{};
  std::string subject;
  std::string detail;
  std::vector<std::string> cures;  ///< Alternatives, each in the form of a denial's `cure`.
  bool started_at_home = false;    ///< The job's directory was not granted, which may be the cause.
  std::uint64_t unlisted = 0;      ///< How many refusals `explain` would list in all.

  HintTopic topic() const {
    if (fact <= Fact::program_incomplete) return kProgramHint;
    if (fact == Fact::limits_sampled) return kLimitsNotice;
    if (fact >= Fact::started_cold) return kPreloadNotice;
    return fact <= Fact::left_in_start ? kOutputHint : kFailureHint;
  }
};

/// The text of the notice for one job's hints on `topic`. Empty if there are none.
std::string describe_hints(const std::vector<Hint>& hints, HintTopic topic);

}  // namespace ringfence
