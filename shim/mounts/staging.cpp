#include "shim/mounts/staging.hpp"

#include <sys/stat.h>

#include <cstdio>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/lookup.hpp"
#include "shim/mounts/replacement.hpp"

namespace ringfence {
namespace {

Fallible<Staging> new_staging(Berths berths) {
  const int berth = berths.staging.fd();
  RF_CHECK(checked(mkdirat(berth, Staging::kNew, 0755), Stage::file, "make a folder"));
  Fd fresh = RF_TRY(open_at(berth, Staging::kNew, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  return Staging{std::move(berths), std::move(fresh)};
}

/// A folder that is made beside the outputs gets the group, ACL and label that they would. It keeps
/// them when it moves to where no other job can see it, if the two places share a mount.
Fallible<Staging> new_staging_beside(int root, StagingPlaces& places, const std::string& folder) {
  Staging beside = RF_TRY(new_staging(RF_TRY(places.take_beside(folder))));
  auto hidden = Berth::take(root, places.private_place());
  if (!hidden || is_within(places.private_place(), folder) ||
      renameat(beside.berths.staging.fd(), Staging::kNew, hidden->fd(), Staging::kNew) != 0)
    return beside;
  return Staging{{{}, std::move(*hidden)}, std::move(beside.fresh)};
}

Fallible<Staging> make_staging(int root, StagingPlaces& places, SpareStaging& spare,
                               const Place& folder, const View& view) {
  std::unique_ptr<Staging> kept;
  std::unique_ptr<Berth> berth;
  places.try_usual(folder.path, view, [&](const std::string& place) {
    kept = spare.take(place);
    if (kept) return true;
    if (auto taken = Berth::take(root, place)) berth = std::make_unique<Berth>(std::move(*taken));
    return berth != nullptr;
  });
  if (kept) return std::move(*kept);
  if (!berth) return new_staging_beside(root, places, folder.path);
  Staging staging = RF_TRY(new_staging({{}, std::move(*berth)}));
  staging.as_new = FolderTraits::of(staging.fresh.get());
  return staging;
}

/// A rename from another mount namespace would carry the host's mounts off, or detach them.
Fallible<> check_holds_no_mount(const HostTree& host, const Place& old) {
  bool has_mount = is_mount_root(descriptor_of(old));
  if (!has_mount && old.is_folder()) {
    const HostVisit visit = RF_TRY(host.visit());
    has_mount = has_mounts_inside(descriptor_of(old));
  }
  if (!has_mount) return Ok{};
  return Fault{
      Stage::grant, EBUSY,
      "something is mounted there or beneath it; unmount that, or produce a path inside it"};
}

}  // namespace

Fallible<> check_output_path(const HostTree& host, const std::string& output,
                             bool replaces_folders) {
  const Fd folder = RF_TRY(open_again(host.root.get(), {.path = std::string(parent_path(output))}));
  if (faccessat(folder.get(), ".", W_OK | X_OK, 0) != 0)
    return os_error(Stage::grant, "write in its folder");
  const auto old = host.files().find_direct(output);
  if (!old) return is_out_of_reach(old.error().code) ? Fallible<>(Ok{}) : old.error();
  RF_CHECK(check_holds_no_mount(host, *old));
  return replaces_folders ? Ok{} : check_may_replace(descriptor_of(*old));
}

Fallible<> Staging::forbid_listing() const {
  struct stat status {};
  RF_CHECK(checked(fstat(fresh.get(), &status), Stage::file, "inspect a staging"));
  return checked(fchmod(fresh.get(), (status.st_mode & S_ISGID) | 0311), Stage::file,
                 "close a staging");
}

void Staging::close_berth() {
  fchmod(berths.staging.fd(), S_IRUSR);
  closed = Stamp::of_last_change(berths.staging.fd(), ".");
}

bool Staging::was_opened() const {
  return closed && !Stamp::of_last_change(berths.staging.fd(), ".").matches(*closed);
}

void SpareStaging::keep(Staging used) {
  const int fresh = used.fresh.get();
  if (staging_ || !used.as_new || !empty_folder(fresh, [](const std::string&) { return false; }) ||
      FolderTraits::of(fresh) != used.as_new || futimens(fresh, nullptr) != 0)
    return;
  stamp_ = Stamp::of_last_change(fresh, ".");
  used.berths.staging.folder().unlock();
  staging_ = std::make_unique<Staging>(Staging{
      .berths = std::move(used.berths), .fresh = std::move(used.fresh), .as_new = used.as_new});
}

std::unique_ptr<Staging> SpareStaging::take(const std::string& place) {
  if (!staging_ || parent_path(staging_->berths.staging.folder().path()) != place) return nullptr;
  std::unique_ptr<Staging> taken = std::move(staging_);
  const OwnedFolder& berth = taken->berths.staging.folder();
  if (!berth.lock_again() || !Stamp::of_last_change(berth.fd(), Staging::kNew).matches(stamp_))
    taken.reset();
  return taken;
}

Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view) {
  places.sweep_for(view);
  Stagings stagings;
  for (const auto& [destination, entry] : view.entries) {
    if (entry.kind != EntryKind::staging) continue;
    const std::string& folder = entry.source.path;
    if (!stagings.contains(folder)) {
      auto staging = make_staging(host.root.get(), places, spare, entry.source, view);
      if (!staging) {
        const Fault& why = staging.error();
        return Fault{Stage::grant, why.code,
                     "cannot produce anything in " + quote(folder) + ": " + why.message +
                         (why.code == ENOSPC ? "; free some space" : "")};
      }
      stagings.emplace(folder, std::move(*staging));
    }
    if (view.start_is_closed && destination == view.start)
      RF_CHECK(stagings.at(folder).forbid_listing());
  }
  for (const std::string& output : view.outputs) {
    if (const auto staged = stagings.find(std::string(parent_path(output)));
        staged != stagings.end())
      staged->second.outputs.emplace(last_name(output));
  }
  return stagings;
}

}  // namespace ringfence
