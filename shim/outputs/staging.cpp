#include "shim/outputs/staging.hpp"

#include <sys/stat.h>

#include <cstdio>

#include "core/os/file_identity.hpp"
#include "core/os/os.hpp"
#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "shim/outputs/replacement.hpp"

namespace ringfence {
namespace {

Fallible<Staging> new_staging(StagingDirectories directories) {
  const int staging_directory = directories.staging.fd();
  RF_CHECK(
      checked(mkdirat(staging_directory, Staging::kNew, 0755), Stage::file, "make a directory"));
  Fd fresh = RF_TRY(open_at(staging_directory, Staging::kNew, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  return Staging{std::move(directories), std::move(fresh)};
}

/// Stages beside the outputs, so that the directory inherits their group, ACL and label. If the
/// private directory is on the same mount, the directory then moves there, where no job sees it.
Fallible<Staging> new_staging_beside(int root, StagingPlaces& places,
                                     const std::string& directory) {
  Staging beside = RF_TRY(new_staging(RF_TRY(places.take_beside(directory))));
  auto hidden = StagingDirectory::take(root, places.private_place());
  if (!hidden || is_within(places.private_place(), directory) ||
      renameat(beside.directories.staging.fd(), Staging::kNew, hidden->fd(), Staging::kNew) != 0)
    return beside;
  return Staging{{{}, std::move(*hidden)}, std::move(beside.fresh)};
}

Fallible<Staging> make_staging(int root, StagingPlaces& places, SpareStaging& spare,
                               const FoundFile& directory, const View& view) {
  std::unique_ptr<Staging> kept;
  std::unique_ptr<StagingDirectory> staging_directory;
  places.try_usual(directory.path, view, [&](const std::string& place) {
    kept = spare.take(place);
    if (kept) return true;
    if (auto taken = StagingDirectory::take(root, place))
      staging_directory = std::make_unique<StagingDirectory>(std::move(*taken));
    return staging_directory != nullptr;
  });
  if (kept) return std::move(*kept);
  if (!staging_directory) return new_staging_beside(root, places, directory.path);
  Staging staging = RF_TRY(new_staging({{}, std::move(*staging_directory)}));
  staging.as_new = DirectoryTraits::of(staging.fresh.get());
  return staging;
}

/// Refuses an old output that is or contains a mount. A rename from another mount namespace would
/// move the host's mounts away, or detach them.
Fallible<> check_holds_no_mount(const HostTree& host, const FoundFile& old) {
  bool has_mount = is_mount_root(descriptor_of(old));
  if (!has_mount && old.is_directory()) {
    const InHostNamespace visit = RF_TRY(host.visit());
    has_mount = has_mounts_inside(descriptor_of(old));
  }
  if (!has_mount) return Ok{};
  return Fault{
      Stage::grant, EBUSY,
      "something is mounted there or beneath it; unmount that, or produce a path inside it"};
}

}  // namespace

Fallible<> check_output_path(const HostTree& host, const std::string& output,
                             bool replaces_directories) {
  const Fd directory =
      RF_TRY(open_again(host.root.get(), {.path = std::string(parent_path(output))}));
  if (faccessat(directory.get(), ".", W_OK | X_OK, 0) != 0)
    return os_error(Stage::grant, "write in its directory");
  const auto old = host.files().find_direct(output);
  if (!old) return is_out_of_reach(old.error().code) ? Fallible<>(Ok{}) : old.error();
  RF_CHECK(check_holds_no_mount(host, *old));
  return replaces_directories ? Ok{} : check_may_replace(descriptor_of(*old));
}

std::set<std::string> Staging::names_to_hide() const {
  std::set<std::string> names = outputs;
  names.insert(StagingDirectory::shared_name());
  return names;
}

Fallible<> Staging::forbid_listing() const {
  struct stat status {};
  RF_CHECK(checked(fstat(fresh.get(), &status), Stage::file, "inspect a staging directory"));
  return checked(fchmod(fresh.get(), (status.st_mode & S_ISGID) | 0311), Stage::file,
                 "close a staging directory");
}

void Staging::close_to_others() {
  fchmod(directories.staging.fd(), S_IRUSR);
  closed = MetadataSnapshot::of_last_change(directories.staging.fd(), ".");
}

bool Staging::was_opened() const {
  return closed &&
         !MetadataSnapshot::of_last_change(directories.staging.fd(), ".").matches(*closed);
}

void SpareStaging::keep(Staging used) {
  const int fresh = used.fresh.get();
  if (staging_ || !used.as_new ||
      !empty_directory(fresh, [](const std::string&) { return false; }) ||
      DirectoryTraits::of(fresh) != used.as_new || futimens(fresh, nullptr) != 0)
    return;
  snapshot_ = MetadataSnapshot::of_last_change(fresh, ".");
  used.directories.staging.directory().unlock();
  staging_ = std::make_unique<Staging>(Staging{.directories = std::move(used.directories),
                                               .fresh = std::move(used.fresh),
                                               .as_new = used.as_new});
}

std::unique_ptr<Staging> SpareStaging::take(const std::string& place) {
  if (!staging_ || parent_path(staging_->directories.staging.directory().path()) != place)
    return nullptr;
  std::unique_ptr<Staging> taken = std::move(staging_);
  const OwnedDirectory& staging_directory = taken->directories.staging.directory();
  if (!staging_directory.lock_again() ||
      !MetadataSnapshot::of_last_change(staging_directory.fd(), Staging::kNew).matches(snapshot_))
    taken.reset();
  return taken;
}

Fallible<Stagings> make_stagings(const HostTree& host, StagingPlaces& places, SpareStaging& spare,
                                 const View& view) {
  places.sweep_for(view);
  Stagings stagings;
  for (const auto& [destination, entry] : view.entries) {
    if (entry.kind != EntryKind::staging) continue;
    const std::string& directory = entry.source.path;
    if (!stagings.contains(directory)) {
      auto staging = make_staging(host.root.get(), places, spare, entry.source, view);
      if (!staging) {
        const Fault& why = staging.error();
        return Fault{Stage::grant, why.code,
                     "cannot produce anything in " + quote(directory) + ": " + why.message +
                         (why.code == ENOSPC ? "; free some space" : "")};
      }
      stagings.emplace(directory, std::move(*staging));
    }
    if (view.cwd_is_ungranted && destination == view.start)
      RF_CHECK(stagings.at(directory).forbid_listing());
  }
  for (const std::string& output : view.outputs) {
    if (const auto staged = stagings.find(std::string(parent_path(output)));
        staged != stagings.end())
      staged->second.outputs.emplace(last_name(output));
  }
  return stagings;
}

}  // namespace ringfence
