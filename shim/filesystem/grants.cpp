#include "shim/filesystem/grants.hpp"

#include <algorithm>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/wire/protocol.hpp"
#include "shim/init/program.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {
namespace {

/// Keeps a report within one frame, even if every byte needs an escape.
constexpr std::size_t kMostRefusalBytes = kMaxFrame / 8;

bool is_in_proc(const std::string& path) { return is_within(normal_path(path), "/proc"); }

Access combined(Access one, Access other) { return one == other ? one : Access::write; }

class Planner {
 public:
  Planner(const Host& host, const Launch& launch) : host_(host), launch_(launch) {}

  Fallible<GrantPlan> plan(const CellSpec& spec) {
    RF_CHECK(grant_writes());
    for (const auto& [path, grant] : plan_.grants) host_.write_history.add(path);
    RF_CHECK(grant_reads());
    RF_CHECK(choose_start());
    // Failing waits until the output files are emptied, as they are for any other attempt.
    plan_.program = choose_program();
    if (spec.host_network && !host_.bare) grant_resolver();
    drop_repeats();
    for (const std::string& path : launch_.job.hide) RF_CHECK(withhold(path, Access::hide));
    for (const std::string& path : host_.config.protect) RF_CHECK(withhold(path, Access::protect));
    if (unlisted_refusals_ > 0) {
      plan_.refusals.push_back("and " + std::to_string(unlisted_refusals_) + " more");
    }
    return std::move(plan_);
  }

 private:
  Lookup trusting() const { return {host_.root.get(), {}}; }
  Lookup wary() const { return {host_.root.get(), plan_.untrusted, &host_.write_history}; }
  bool is_visible(const std::string& path) const {
    return plan_.covering(path) != nullptr || host_.system.covers(path);
  }

  Fallible<> refuse(std::string_view rights, const std::string& path, const Fault& error) {
    if (is_shortage(error.code)) return error;
    std::string refusal = std::string(rights) + '(' + path + "): " + error.message;
    refusal_bytes_ += refusal.size();
    if (refusal_bytes_ > kMostRefusalBytes) {
      ++unlisted_refusals_;
    } else {
      plan_.refusals.push_back(std::move(refusal));
    }
    return Ok{};
  }

  void add(Place place, Access access) {
    plan_.links.merge(place.links);
    if (is_within(place.path, "/proc")) return;
    const std::string path = place.path;
    const auto [slot, added] = plan_.grants.try_emplace(path, Grant{std::move(place), access});
    if (!added) slot->second.access = combined(slot->second.access, access);
  }

  /// The root is granted piece by piece, to leave out the folders that the job has its own of, and
  /// /run, which holds the host's sockets.
  Fallible<> add_named(Place place, Access access) {
    if (place.path != "/") {
      add(std::move(place), access);
      return Ok{};
    }
    whole_host_ = true;
    for (const FolderEntry& entry : RF_TRY(list_folder(host_.root.get(), "."))) {
      const auto is_left_out = [&](const std::string& path) {
        const bool is_private = is_within(path, "/tmp") || is_within(path, "/run") ||
                                is_within(path, "/dev") || is_within(path, "/ringfence-home");
        return path == "/" || is_in_proc(path) || (is_private && !host_.bare);
      };
      if (is_left_out('/' + entry.name)) continue;
      auto piece = find_place(trusting(), '/' + entry.name);
      if (!piece && is_shortage(piece.error().code)) return piece.error();
      if (piece && !is_left_out(piece->path)) add(std::move(*piece), access);
    }
    return Ok{};
  }

  Fallible<> grant_write(const std::string& path, Fallible<Place> found, bool create) {
    // The first look only told where jobs can write. One that met a symlink is done again.
    if (!found || !found->links.empty()) {
      Lookup lookup = wary();
      lookup.create_folders = create;
      found = find_place(lookup, path);
      if (found) plan_.untrusted.push_back(found->path);
    }
    if (found && create && !found->is_folder())
      found = Fault{Stage::grant, ENOTDIR, "it is a file"};
    if (found) {
      return add_named(std::move(*found), host_.bare ? Access::write_no_exec : Access::write);
    }
    if (host_.bare) return refuse("WriteAndRead", path, found.error());
    Fault error = within((create ? "cannot create " : "cannot grant writing to ") + quote(path),
                         found.error());
    if (error.code == ENOENT && !create) error.message += "; create it first, or use mkdir";
    return error;
  }

  Fallible<> grant_writes() {
    struct Wanted {
      const std::string* path;
      Fallible<Place> found;
      bool create;
    };
    std::vector<Wanted> wanted;
    for (const auto* paths : {&launch_.job.mkdir, &launch_.job.write}) {
      for (const std::string& path : *paths) {
        if (is_in_proc(path) && host_.bare) continue;
        if (is_in_proc(path))
          return Fault{Stage::grant, EROFS, "/proc cannot be granted for writing"};
        wanted.push_back({&path, find_place(trusting(), path), paths == &launch_.job.mkdir});
        if (wanted.back().found) plan_.untrusted.push_back(wanted.back().found->path);
      }
    }
    for (Wanted& each : wanted)
      RF_CHECK(grant_write(*each.path, std::move(each.found), each.create));
    return Ok{};
  }

  Fallible<> grant_reads() {
    for (const std::string& path : launch_.job.read) {
      if (is_in_proc(path)) continue;
      auto place = find_place(wary(), path);
      RF_CHECK(place ? add_named(std::move(*place), Access::read)
                     : refuse("ExecuteAndRead", path, place.error()));
    }
    return Ok{};
  }

  Fallible<> choose_start() {
    auto place = find_place(wary(), launch_.job.cwd);
    if (place && !place->is_folder()) place = Fault{Stage::cwd, ENOTDIR, errno_text(ENOTDIR)};
    if (!place) {
      return Fault{Stage::cwd, place.error().code,
                   "cannot start in " + quote(launch_.job.cwd) + ": " + place.error().message};
    }
    cwd_ = place->path;
    const bool too_broad = cwd_ == "/" || cwd_ == "/tmp" || cwd_ == host_.config.user_home ||
                           cwd_ == "/dev" || cwd_ == "/dev/shm" || is_within(cwd_, "/proc");
    if (host_.config.jail == Jail::none || is_visible(cwd_) || (cwd_ == "/" && whole_host_)) {
      plan_.links.merge(place->links);
    } else if (launch_.job.read_cwd && !too_broad) {
      add(std::move(*place), Access::read);
    } else if (!host_.bare) {
      return Ok{};
    }
    plan_.start = cwd_;
    return Ok{};
  }

  Fallible<std::string> choose_program() {
    const auto usable = [&](const Place& place) { return !host_.bare || is_visible(place.path); };
    Program program = RF_TRY(find_program(wary(), launch_, cwd_, usable));
    if (!program.place || host_.bare) return program.path;
    if (is_visible(program.place->path) || !S_ISREG(program.place->mode)) {
      plan_.links.merge(program.place->links);
    } else {
      add(std::move(*program.place), Access::read);
    }
    return program.path;
  }

  /// It is often a symlink into /run.
  void grant_resolver() {
    auto place = find_place(trusting(), "/etc/resolv.conf");
    if (place && !is_visible(place->path)) add(std::move(*place), Access::read);
  }

  void drop_repeats() {
    for (auto grant = plan_.grants.begin(); grant != plan_.grants.end();) {
      const Grant* above = plan_.covering(parent_path(grant->first));
      Access& access = grant->second.access;
      if (above != nullptr) access = combined(access, above->access);
      // A grant in /etc is not a repeat: it lifts the masks.
      const bool repeats = above != nullptr
                               ? access == above->access
                               : access == Access::read && host_.system.covers(grant->first) &&
                                     !is_within(grant->first, "/etc");
      grant = repeats ? plan_.grants.erase(grant) : std::next(grant);
    }
  }

  Fallible<> withhold(const std::string& named, Access access) {
    auto place = find_place(trusting(), named);
    if (!place) {
      const int code = place.error().code;
      if (code == ENOENT || code == ENOTDIR || code == EACCES) return Ok{};
      return access == Access::protect && !is_shortage(code)
                 ? Fallible<>(Ok{})
                 : within("cannot hide " + quote(named), place.error());
    }
    const std::string path = place->path;
    if (access == Access::protect && !S_ISREG(place->mode)) return Ok{};
    const auto holds = [&](const std::string& other) { return is_within(other, path); };
    if (is_within(path, "/proc") || std::ranges::any_of(host_.system.devices, holds)) {
      return Fault{Stage::grant, EINVAL, "cannot hide " + quote(named) + ": every job has it"};
    }
    for (auto grant = plan_.grants.lower_bound(path);
         grant != plan_.grants.end() && grant->first.starts_with(path);) {
      if (holds(grant->first) && is_writable(grant->second.access)) {
        return Fault{Stage::grant, EACCES,
                     "cannot grant writing to " + quote(grant->first) + ": it is hidden by " +
                         quote(named) + "; drop one of the two"};
      }
      grant = holds(grant->first) ? plan_.grants.erase(grant) : std::next(grant);
    }
    std::erase_if(plan_.links, [&](const auto& link) { return holds(link.first); });
    if (holds(plan_.start) && host_.config.jail != Jail::none) plan_.start.clear();
    const Grant* above = plan_.covering(path);
    const bool shown = above != nullptr
                           ? !is_withheld(above->access)
                           : is_visible(path) || std::ranges::any_of(host_.system.trees, holds);
    if (!shown) return Ok{};
    plan_.grants.emplace(path, Grant{std::move(*place), access});
    return above != nullptr && host_.has_namespaces() ? pin_folders(*above, path) : Ok{};
  }

  /// Renaming a folder would carry what is withheld in it to a name that the next job can see.
  /// A mount point cannot be renamed.
  Fallible<> pin_folders(const Grant& above, std::string_view path) {
    for (path = parent_path(path); is_writable(above.access) && path != above.place.path;
         path = parent_path(path)) {
      add(RF_TRY(find_place(wary(), std::string(path))), above.access);
    }
    return Ok{};
  }

  const Host& host_;
  const Launch& launch_;
  GrantPlan plan_;
  std::string cwd_;
  bool whole_host_ = false;
  std::size_t refusal_bytes_ = 0;
  std::size_t unlisted_refusals_ = 0;
};

}  // namespace

const Grant* GrantPlan::covering(std::string_view path) const {
  for (; path.size() > 1; path = parent_path(path)) {
    if (const auto found = grants.find(path); found != grants.end()) return &found->second;
  }
  return nullptr;
}

Fallible<GrantPlan> plan_grants(const Host& host, const Launch& launch, const CellSpec& spec) {
  return Planner(host, launch).plan(spec);
}

}  // namespace ringfence
