#include "core/record/hint.hpp"

#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::string describe_hint(const Hint& hint) {
  const std::string subject = quote(hint.subject);
  const std::string cures = join(hint.cures, ", or ");
  switch (hint.fact) {
    case Hint::Fact::program_hidden:
      return "the job could not see " + subject +
             ", so another program ran in its place, or none; try " + cures;
    case Hint::Fact::program_incomplete:
      return subject + " ran without the rest of its installation; try " + cures;
    case Hint::Fact::left_in_scratch:
      return subject + " vanished with the job, which has a private " + hint.detail +
             "; to keep it, try " + cures;
    case Hint::Fact::left_in_start:
      return subject + " vanished with the job: it started in its private home, because " +
             quote(hint.detail) + " is not granted; to keep it, try " + cures;
    case Hint::Fact::unreadable:
    case Hint::Fact::unwritable:
      return (hint.fact == Hint::Fact::unreadable ? "the sandbox hides "
                                                  : "the job may not write ") +
             subject + (hint.started_at_home ? ", and the job started in its private home" : "") +
             "; try " + cures;
    case Hint::Fact::start_closed:
      return "the job could neither list nor write its directory, because " + subject +
             " is too broad to open to a job; run it from a subdirectory, or name what it needs "
             "with --read or --write";
    case Hint::Fact::refused:
      return "the job was refused " + hint.subject + ": " + hint.detail +
             (cures.empty() ? "" : "; to allow it, add: " + cures) +
             (hint.unlisted > 1 ? " (--explain lists all " + std::to_string(hint.unlisted) + ')'
                                : "");
    case Hint::Fact::started_cold:
      return "a job with 'preload' started cold, because " + hint.detail;
    case Hint::Fact::template_wasted:
      return "'preload' is slowing jobs down: each has to import anew, because " + hint.detail;
    case Hint::Fact::limits_sampled:
      return "sampling " + hint.subject +
             " instead of using a cgroup, so the figures are estimates, and a job can briefly "
             "exceed its limit. The cause: " +
             hint.detail;
    case Hint::Fact::unreached:
      break;
  }
  return hint.detail;
}

}  // namespace

std::string describe_hints(const std::vector<Hint>& hints, HintTopic topic) {
  std::vector<std::string> texts;
  for (const Hint& hint : hints) {
    if (hint.topic() == topic) texts.push_back(describe_hint(hint));
  }
  return join(texts, ". Also, ");
}

}  // namespace ringfence
