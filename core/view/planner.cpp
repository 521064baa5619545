#include "core/view/planner.hpp"

#include <algorithm>
#include <cerrno>

#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/program.hpp"

namespace ringfence {
namespace {

/// Keeps a report within one frame, even if every byte needs an escape.
constexpr std::size_t kMostRefusalBytes = 128U << 10U;

bool is_in_proc(const std::string& path) { return is_within(normal_path(path), "/proc"); }

Access combined(Access one, Access other) { return one == other ? one : Access::write; }

/// Every grant keeps its host name here, so a host path is also a place in the view. A key that
/// moves a grant must first make `is_visible` and `withhold` look entries up by their source.
class ViewPlanner {
 public:
  ViewPlanner(const Surroundings& around, const Launch& launch)
      : around_(around), base_(around.base), launch_(launch) {}

  Fallible<View> plan() {
    RF_CHECK(grant_writes());
    for (const auto& [path, grant] : view_.entries) around_.history.add(grant.source.path);
    RF_CHECK(grant_reads());
    RF_CHECK(choose_start());
    // Failing waits until the output files are emptied, as they are for any other attempt.
    view_.program = choose_program();
    if (launch_.job.net == Network::host) grant_network_files();
    drop_repeats();
    for (const std::string& path : launch_.job.hide) RF_CHECK(withhold(path, EntryKind::hidden));
    for (const std::string& path : around_.protect) RF_CHECK(withhold(path, EntryKind::guarded));
    if (unlisted_refusals_ > 0) {
      view_.refusals.push_back("and " + std::to_string(unlisted_refusals_) + " more");
    }
    return std::move(view_);
  }

 private:
  Lookup trusting() const { return {around_.files}; }
  Lookup wary() const { return {around_.files, view_.untrusted, &around_.history}; }
  bool is_visible(const std::string& path) const {
    return view_.covering(path) != nullptr || base_.shows(path);
  }

  Fallible<> refuse(std::string_view rights, const std::string& path, const Fault& error) {
    if (error.scope == Scope::host) return error;
    std::string refusal = std::string(rights) + '(' + path + "): " + error.message;
    refusal_bytes_ += refusal.size();
    if (refusal_bytes_ > kMostRefusalBytes) {
      ++unlisted_refusals_;
    } else {
      view_.refusals.push_back(std::move(refusal));
    }
    return Ok{};
  }

  void add(Place place, Access access) {
    view_.links.merge(place.links);
    if (is_within(place.path, "/proc")) return;
    const std::string path = place.path;
    const auto [slot, added] =
        view_.entries.try_emplace(path, ViewEntry{EntryKind::host, std::move(place), path, access});
    if (!added) slot->second.access = combined(slot->second.access, access);
  }

  /// The root is granted piece by piece, so that some folders can be left out.
  Fallible<> add_named(Place place, Access access) {
    if (place.path != "/") {
      add(std::move(place), access);
      return Ok{};
    }
    whole_host_ = true;
    const auto is_left_out = [&](const std::string& path) {
      return path == "/" || is_in_proc(path) ||
             std::ranges::any_of(base_.not_in_root, [&](const std::string& folder) {
               return is_within(path, folder);
             });
    };
    for (const std::string& name : RF_TRY(around_.files.names_in_root())) {
      if (is_left_out('/' + name)) continue;
      auto piece = find_place(trusting(), '/' + name);
      if (!piece && piece.error().scope == Scope::host) return piece.error();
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
      if (found) view_.untrusted.push_back(found->path);
    }
    if (found && create && !found->is_folder())
      found = Fault{Stage::grant, ENOTDIR, "it is a file"};
    if (found) return add_named(std::move(*found), base_.write_access);
    if (base_.write_may_be_refused) return refuse("WriteAndRead", path, found.error());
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
        if (is_in_proc(path) && base_.write_may_be_refused) continue;
        if (is_in_proc(path))
          return Fault{Stage::grant, EROFS, "/proc cannot be granted for writing"};
        wanted.push_back({&path, find_place(trusting(), path), paths == &launch_.job.mkdir});
        if (wanted.back().found) view_.untrusted.push_back(wanted.back().found->path);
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
    const bool too_broad = cwd_ == "/" || cwd_ == "/tmp" || cwd_ == around_.user_home ||
                           cwd_ == "/dev" || cwd_ == "/dev/shm" || is_within(cwd_, "/proc");
    if (around_.jail == Jail::none || is_visible(cwd_) || (cwd_ == "/" && whole_host_)) {
      view_.links.merge(place->links);
    } else if (launch_.job.read_cwd && !too_broad) {
      add(std::move(*place), Access::read);
    } else if (base_.has_home) {
      return Ok{};
    }
    view_.start = cwd_;
    return Ok{};
  }

  Fallible<std::string> choose_program() {
    const auto sees = [&](const std::string& path) {
      return around_.jail == Jail::none || is_visible(path) || base_.links.contains(path);
    };
    Program program = RF_TRY(find_program(wary(), launch_, cwd_, {sees, base_.grants_program}));
    if (!program.place || !base_.grants_program) return program.path;
    if (is_visible(program.place->path) || program.place->type != FileType::file) {
      view_.links.merge(program.place->links);
    } else {
      add(std::move(*program.place), Access::read);
    }
    return program.path;
  }

  void grant_network_files() {
    for (const std::string& path : base_.network_files) {
      auto place = find_place(trusting(), path);
      if (place && !is_visible(place->path)) add(std::move(*place), Access::read);
    }
  }

  void drop_repeats() {
    for (auto grant = view_.entries.begin(); grant != view_.entries.end();) {
      const ViewEntry* above = view_.covering(parent_path(grant->first));
      Access& access = grant->second.access;
      if (above != nullptr) access = combined(access, above->access);
      // A grant in /etc is not a repeat: it lifts the masks.
      const bool repeats = above != nullptr ? access == above->access
                                            : access == Access::read && base_.shows(grant->first) &&
                                                  !is_within(grant->first, "/etc");
      grant = repeats ? view_.entries.erase(grant) : std::next(grant);
    }
  }

  /// One job could close a folder to us, and the next open it again. Landlock lets any `chmod` by.
  bool job_could_open_way_to(const std::string& path) const {
    const auto gate = last_place_on(trusting(), path);
    return gate && ((around_.jail == Jail::landlock && gate->is_ours) ||
                    wary().untrusted_above(join_path(gate->path, "inside")));
  }

  Fallible<> withhold(const std::string& named, EntryKind kind) {
    // A job could remove a link that it can write, and so uncover the target for the next.
    auto place = find_place(kind == EntryKind::hidden ? wary() : trusting(), named);
    if (!place) {
      const int code = place.error().code;
      if (code == EACCES && job_could_open_way_to(named)) {
        return Fault{Stage::grant, EACCES,
                     "cannot hide " + quote(named) +
                         ": a folder above it is closed, and a job could open it; chmod u+x that"};
      }
      if (code == ENOENT || code == ENOTDIR || code == EACCES) return Ok{};
      return kind == EntryKind::guarded && place.error().scope != Scope::host
                 ? Fallible<>(Ok{})
                 : within("cannot hide " + quote(named), place.error());
    }
    const std::string path = place->path;
    if (kind == EntryKind::guarded && place->type != FileType::file) return Ok{};
    const auto holds = [&](const std::string& other) { return is_within(other, path); };
    if (is_within(path, "/proc") || base_.has_within(EntryKind::device, path)) {
      return Fault{Stage::grant, EINVAL, "cannot hide " + quote(named) + ": every job has it"};
    }
    for (auto grant = view_.entries.lower_bound(path);
         grant != view_.entries.end() && grant->first.starts_with(path);) {
      if (holds(grant->first) && grant->second.is_writable()) {
        return Fault{Stage::grant, EACCES,
                     "cannot grant writing to " + quote(grant->first) + ": it is hidden by " +
                         quote(named) + "; drop one of the two"};
      }
      grant = holds(grant->first) ? view_.entries.erase(grant) : std::next(grant);
    }
    std::erase_if(view_.links, [&](const auto& link) { return holds(link.first); });
    if (holds(view_.start) && around_.jail != Jail::none) view_.start.clear();
    const ViewEntry* above = view_.covering(path);
    const bool shown = above != nullptr
                           ? !above->is_withheld()
                           : is_visible(path) || base_.has_within(EntryKind::host, path);
    if (!shown) return Ok{};
    view_.entries.emplace(path, ViewEntry{kind, std::move(*place), path, Access::none});
    return above != nullptr && around_.jail == Jail::namespaces ? pin_folders(*above, path) : Ok{};
  }

  /// Renaming a folder would carry what is withheld in it to a name that the next job can see.
  /// A mount point cannot be renamed.
  Fallible<> pin_folders(const ViewEntry& above, std::string_view path) {
    for (path = parent_path(path); above.is_writable() && path != above.destination;
         path = parent_path(path)) {
      add(RF_TRY(find_place(wary(), std::string(path))), above.access);
    }
    return Ok{};
  }

  const Surroundings& around_;
  const BaseView& base_;
  const Launch& launch_;
  View view_;
  std::string cwd_;
  bool whole_host_ = false;
  std::size_t refusal_bytes_ = 0;
  std::size_t unlisted_refusals_ = 0;
};

}  // namespace

Fallible<View> plan_view(const Surroundings& around, const Launch& launch) {
  return ViewPlanner(around, launch).plan();
}

}  // namespace ringfence
