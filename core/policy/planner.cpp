#include "core/policy/planner.hpp"

#include <cerrno>

#include "core/job/keys.hpp"
#include "core/policy/draft.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<> check_jail_has_keys(const Job& job, Jail jail) {
  static const Job kUnset;
  std::string_view lacking;
  for_each_key([&](const auto& key) {
    if (key.traits.needs_namespaces && job.*key.member != kUnset.*key.member)
      lacking = key.option.key;
  });
  if (lacking.empty()) return Ok{};
  return cannot_enforce(lacking, jail);
}

}  // namespace

Fault cannot_enforce(std::string_view what, Jail jail) {
  return {Stage::jail, ENOTSUP,
          std::string(what) + " cannot be enforced with --jail " +
              (jail == Jail::none ? "none" : "landlock") + "; drop it, or use --jail namespace"};
}

Fallible<View> plan_view(const PlanInputs& inputs, const Launch& launch) {
  const bool has_mounts = inputs.jail == Jail::namespaces;
  if (!has_mounts) RF_CHECK(check_jail_has_keys(launch.job, inputs.jail));
  ViewDraft draft(inputs, launch);
  RF_CHECK(grant_writes(draft));
  // This comes early, since a directory made for an output may also be granted or mounted.
  RF_CHECK(find_outputs(draft));
  RF_CHECK(grant_reads(draft));
  RF_CHECK(place_mounts(draft));
  RF_CHECK(choose_start(draft));
  RF_CHECK(grant_tools(draft));
  RF_CHECK(place_files(draft));
  // A missing program fails the job only later, once its output files are emptied as for any run.
  draft.view.program = choose_program(draft);
  if (launch.job.net == Network::host) RF_CHECK(grant_network_files(draft));
  if (has_mounts) keep_directory_alias(draft);
  RF_CHECK(check_outputs(draft));
  drop_repeats(draft);
  RF_CHECK(withhold_all(draft));
  RF_CHECK(find_collected(draft));
  RF_CHECK(add_staging(draft));
  move_ungranted_cwd(draft);
  link_grants_from_home(draft);
  write_files_in_scratch(draft);
  list_mount_points(draft);
  return draft.finish();
}

}  // namespace ringfence
