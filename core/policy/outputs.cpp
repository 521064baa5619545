// `produce`: where each output goes, and whether it is made in place or staged.
#include <algorithm>
#include <cerrno>

#include "core/policy/draft.hpp"
#include "core/policy/view_files.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Resolves the symlinks in a path whose last name need not exist. Empty if that fails.
std::string real_name(const ViewDraft& draft, const std::string& path) {
  if (path.empty()) return {};
  if (const auto place = find_file(draft.trusting(), path)) return place->path;
  const auto directory = find_file(draft.trusting(), std::string(parent_path(path)));
  return directory ? join_path(directory->path, last_name(path)) : std::string();
}

/// Finds where outputs go. It checks that a directory may hold outputs before it creates it.
class OutputFinder {
 public:
  explicit OutputFinder(ViewDraft& draft) : draft_(draft) {
    roots_.insert(real_name(draft, draft.job.root));
    for (const Layer& layer : draft.job.layer) {
      std::string to = normal_path(layer.to);
      to == "/" ? roots_.insert(real_name(draft, layer.from)) : destinations_.insert(std::move(to));
    }
    for (const std::string& path : draft.job.hide) hidden_.insert(real_name(draft, path));
    for (const Mount& mount : draft.job.mount) {
      if (!mount.from.empty()) sources_.insert(normal_path(mount.from));
      destinations_.insert(normal_path(mount.to));
    }
  }

  Fallible<std::string> find(const std::string& named) {
    const std::string path = tidy_path(named);
    const std::string name(last_name(path));
    if (name.empty() || name == "..") return Fault{Stage::grant, EINVAL, "end the path in a name"};
    RF_CHECK(check_is_host_path(normal_path(path)));
    FoundFile directory = RF_TRY(make_directory(std::string(parent_path(path))));
    draft_.view.links.merge(directory.links);
    const auto old = draft_.inputs.files.find_in(&directory, name);
    if (!old && old.error().code != ENOENT) return old.error();
    if (old && old->is_special())
      return Fault{Stage::grant, EINVAL,
                   "it would replace a special file; use write, or stdout_file"};
    return join_path(directory.path, name);
  }

 private:
  /// Refuses an output named by its path in a mount rather than on the host. For the root user,
  /// that mistake would otherwise create the mount's destination on the host.
  Fallible<> check_is_host_path(const std::string& path) const {
    if (sources_.contains(path))
      return Fault{Stage::grant, EEXIST, "it is mounted too; mount the directory that holds it"};
    const std::string* over = member_at_or_above(destinations_, path);
    if (over == nullptr || member_at_or_above(sources_, path) != nullptr) return Ok{};
    const auto mount = std::ranges::find(draft_.job.mount, *over,
                                         [](const Mount& each) { return normal_path(each.to); });
    if (mount == draft_.job.mount.end()) {
      return Fault{Stage::grant, EROFS,
                   "the job has layers there, which are read-only; mount a directory for outputs "
                   "beneath them, and name the path on the host"};
    }
    const std::string example =
        mount->from.empty()
            ? ""
            : ", such as " + quote(moved_path(path, *over, normal_path(mount->from)));
    return Fault{Stage::grant, EINVAL,
                 "the job has a mount there; name the path on the host" + example};
  }

  Fallible<> check_may_hold_outputs(const std::string& directory) const {
    if (member_at_or_above(roots_, directory) != nullptr)
      return Fault{Stage::grant, EROFS,
                   "it lies in the root, which is never changed; choose another directory"};
    if (const std::string* hidden = member_at_or_above(hidden_, directory))
      return clash(*hidden, "produced", "hidden");
    return Ok{};
  }

  Fallible<FoundFile> make_directory(const std::string& path) const {
    Lookup lookup = draft_.for_writing();
    auto directory = find_file(lookup, path);
    if (!directory && directory.error().code == ENOENT) {
      if (const auto last = last_place_on(lookup, path))
        RF_CHECK(check_may_hold_outputs(last->path));
      lookup.create_directories = true;
      directory = find_file(lookup, path);
    }
    RF_CHECK(directory);
    if (!directory->is_directory()) return bare_reason(ENOTDIR);
    if (is_within(directory->path, "/proc") ||
        draft_.base().has_within(EntryKind::device, directory->path))
      return Fault{
          Stage::grant, EINVAL,
          "every job has its own " + quote(directory->path) + "; choose another directory"};
    RF_CHECK(check_may_hold_outputs(directory->path));
    return directory;
  }

  ViewDraft& draft_;
  PathSet roots_;
  PathSet hidden_;
  PathSet sources_;
  PathSet destinations_;
};

ViewEntry staging_for(const std::string& directory, std::string destination,
                      const ViewEntry* through) {
  ViewEntry entry{EntryKind::staging,
                  {.path = directory, .type = FileType::directory},
                  std::move(destination),
                  Access::none};
  if (through == nullptr) return entry;
  entry.access = Access::read;
  entry.origin = through->origin;
  entry.is_in_overlay = through->kind == EntryKind::overlay;
  return entry;
}

/// Adds a `staging` entry wherever the job sees `directory`, or else at the directory's host path.
Fallible<> stage_directory(const ViewDraft& draft, const std::string& directory,
                           const std::vector<std::string_view>& names,
                           const std::vector<ViewLocation>& locations,
                           std::vector<ViewEntry>& staged) {
  for (const auto& [destination, through] : locations) {
    // A mount that has nothing to show beside the outputs needs no overlay, which is slow to make.
    const bool is_for_outputs = through->origin == Origin::mount &&
                                through->destination == destination &&
                                draft.inputs.files.holds_only(directory, names);
    staged.push_back(staging_for(directory, destination, is_for_outputs ? nullptr : through));
  }
  if (!locations.empty()) return Ok{};
  const std::string destination = RF_TRY(ViewFiles(draft).place_for(directory)).path;
  const auto present = draft.view.entries.find(destination);
  if (present != draft.view.entries.end() && present->second.origin != Origin::root)
    return clash(destination, describe_entry(present->second), "the directory of an output");
  staged.push_back(staging_for(directory, destination, nullptr));
  return Ok{};
}

Fallible<> check_nothing_is_in_the_way(const ViewDraft& draft, const std::string& directory,
                                       const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) {
    const std::string path = join_path(directory, name);
    auto other = draft.view.entries.find(path);
    if (other == draft.view.entries.end()) other = draft.view.entries.lower_bound(path + '/');
    if (other != draft.view.entries.end() && is_within(other->first, path))
      return clash(path, "produced", describe_entry(other->second));
  }
  return Ok{};
}

Fallible<> check_shows_no_output(const ViewDraft& draft, const LayerStack& stack,
                                 const std::string& layer) {
  for (const std::string& output : range_beneath(draft.outputs, layer)) {
    const ViewEntry* cover = draft.view.covering(moved_path(output, layer, stack.destination));
    if (cover == nullptr || cover->stack != &stack) continue;
    return Fault{Stage::grant, EROFS,
                 "cannot produce " + quote(output) +
                     ": the job would see the old one in the layer " + quote(layer) +
                     "; choose a directory outside the layers"};
  }
  return Ok{};
}

}  // namespace

Fallible<> find_outputs(ViewDraft& draft) {
  const std::vector<std::string> outputs = draft.job.outputs();
  if (outputs.empty()) return Ok{};
  OutputFinder finder(draft);
  for (const std::string& named : outputs) {
    auto output = finder.find(named);
    if (!output) return within("cannot produce " + quote(named), output.error());
    draft.outputs.insert(*output);
    draft.view.outputs.push_back(std::move(*output));
  }
  return Ok{};
}

Fallible<> check_outputs(const ViewDraft& draft) {
  if (draft.view.outputs.empty()) return Ok{};
  const PathSet& outputs = draft.outputs;
  const auto check = [&](std::string_view path, const auto& describe) -> Fallible<> {
    const std::string* output = member_at_or_above(outputs, path);
    if (output == nullptr) return Ok{};
    return clash(*output, "produced",
                 (*output == path ? "" : "the directory of ") + std::string(describe()));
  };
  for (const std::string& output : outputs) {
    if (const std::string* outer = member_at_or_above(outputs, parent_path(output)))
      return clash(*outer, "produced", "the directory of the output " + quote(output));
  }
  RF_CHECK(check(real_name(draft, draft.job.cwd), [] { return "the working directory"; }));
  for (const auto& link : draft.view.links)
    RF_CHECK(check(link.first, [&] {
      return "the symlink " + quote(link.first) + ", through which the job names something";
    }));
  for (const auto& each : draft.view.entries)
    RF_CHECK(check(each.second.source.path, [&] { return describe_entry(each.second); }));
  for (const auto& stack : draft.view.stacks) {
    for (const FoundFile& layer : stack->layers) {
      RF_CHECK(check(layer.path, [] { return "a layer"; }));
      RF_CHECK(check_shows_no_output(draft, *stack, layer.path));
    }
  }
  for (const std::string* file : {&draft.job.stdout_file, &draft.job.stderr_file})
    RF_CHECK(check(real_name(draft, *file), [] { return "a stream's file"; }));
  return Ok{};
}

Fallible<> add_staging(ViewDraft& draft) {
  std::map<std::string, std::vector<std::string_view>> directories;
  for (const std::string& output : draft.outputs)
    directories[std::string(parent_path(output))].push_back(last_name(output));
  std::vector<ViewEntry> staged;
  for (const auto& [directory, names] : directories) {
    const auto locations = draft.locations_of(directory);
    const auto writable = std::ranges::find_if(
        locations, [](const ViewLocation& each) { return each.through->is_writable(); });
    if (writable == locations.end()) {
      if (const auto added = stage_directory(draft, directory, names, locations, staged); !added)
        return within("cannot produce anything in " + quote(directory), added.error());
      continue;
    }
    for (const ViewLocation& location : locations)
      RF_CHECK(check_nothing_is_in_the_way(draft, location.destination, names));
    for (const std::string_view name : names)
      draft.view.outputs_in_place.push_back(
          {join_path(directory, name), writable->through->source.path});
  }
  for (ViewEntry& entry : staged) {
    RF_CHECK(
        check_nothing_is_in_the_way(draft, entry.destination, directories.at(entry.source.path)));
    const std::string destination = entry.destination;
    draft.view.entries[destination] = std::move(entry);
  }
  return Ok{};
}

}  // namespace ringfence
