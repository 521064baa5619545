#include "shim/filesystem/staging.hpp"

#include <sys/stat.h>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/lookup.hpp"
#include "shim/posix/file_identity.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

Fallible<Staging> make_staging(int root, StagingPlaces& places, const Place& folder,
                               const View& view) {
  const Fd target = RF_TRY(open_again(root, folder));
  RF_CHECK(
      checked(faccessat(target.get(), ".", W_OK | X_OK, AT_EACCESS), Stage::file, "write there"));
  Staging staging{RF_TRY(places.take_for(folder.path, view))};
  const int berth = staging.berths.staging.fd();
  RF_CHECK(checked(mkdirat(berth, Staging::kNew, 0755), Stage::file, "make a folder"));
  staging.fresh = RF_TRY(open_at(berth, Staging::kNew, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  return staging;
}

/// A rename from another mount namespace would carry the host's mounts off, or detach them.
Fallible<> check_holds_no_mount(const HostTree& host, const std::string& output) {
  const auto old = host.files().find_direct(output);
  if (!old)
    return is_out_of_reach(old.error().code)
               ? Fallible<>(Ok{})
               : within("cannot produce " + quote(output), old.error());
  bool has_mount = is_mount_root(descriptor_of(*old));
  if (!has_mount && old->is_folder()) {
    const HostVisit visit = RF_TRY(host.visit());
    has_mount = has_mounts_inside(descriptor_of(*old));
  }
  if (!has_mount) return Ok{};
  return Fault{
      Stage::grant, EBUSY,
      "cannot produce " + quote(output) +
          ": something is mounted there or beneath it; unmount that, or produce a path inside it"};
}

}  // namespace

void Staging::close_berth() const { fchmod(berths.staging.fd(), S_IRUSR); }

Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, const View& view) {
  Stagings stagings;
  if (!view.own_base) return stagings;
  for (const auto& [destination, entry] : view.entries) {
    if (entry.kind != EntryKind::staging) continue;
    const std::string& folder = entry.source.path;
    if (!stagings.contains(folder)) {
      auto staging = make_staging(host.root.get(), places, entry.source, view);
      if (!staging) {
        const Fault& why = staging.error();
        return Fault{Stage::grant, why.code,
                     "cannot produce anything in " + quote(folder) + ": " + why.message +
                         (why.code == ENOSPC ? "; free some space" : "")};
      }
      stagings.emplace(folder, std::move(*staging));
    }
    stagings.at(folder).is_granted |= entry.is_writable();
  }
  for (const std::string& output : view.outputs) {
    RF_CHECK(check_holds_no_mount(host, output));
    stagings.at(std::string(parent_path(output))).outputs.emplace(last_name(output));
  }
  return stagings;
}

}  // namespace ringfence
