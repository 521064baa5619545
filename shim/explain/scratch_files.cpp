#include "shim/explain/scratch_files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/policy/draft.hpp"
#include "core/support/shell_words.hpp"
#include "core/support/text.hpp"
#include "shim/outputs/rescue.hpp"

namespace ringfence {
namespace {

bool has_contents(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode)) return S_ISREG(status.st_mode) && status.st_size > 0;
  const auto entries = list_directory(AT_FDCWD, path);
  return entries && !entries->empty();
}

/// Recognizes the caches whose names do not start with a dot.
bool is_cache(const std::string& path) {
  const std::string_view name = last_name(path);
  if (name == "go") return access((path + "/pkg").c_str(), F_OK) == 0;
  return is_among(name, "nltk_data node-compile-cache") || name.starts_with("hsperfdata_");
}

}  // namespace

std::string with_home_expanded(const JobContext& context, const std::string& word) {
  if (word.find('/') == std::string::npos) return word;
  return with_variables_expanded(
      word, [&](std::string_view name) -> std::optional<std::string_view> {
        if (name != "HOME" && name != "TMPDIR") return std::nullopt;
        return variable_of(context.launch, name)
            .value_or(name == "HOME" ? context.prepared.home : context.prepared.temporary);
      });
}

std::string scratch_directory_of(const JobContext& context, std::string_view path) {
  for (const char* directory : {context.prepared.home.c_str(), context.prepared.temporary.c_str(),
                                "/tmp", kVarTmp, "/dev/shm"}) {
    if (is_within(path, directory)) return directory;
  }
  return {};
}

bool vanishes(const JobContext& context, const std::string& path) {
  const auto seen = has_contents(path) ? context.find(path) : std::nullopt;
  if (!seen || !context.is_scratch(seen->path) || has_beneath(context.view.entries, seen->path))
    return false;
  if (const ViewEntry* cover = context.view.covering(seen->path);
      cover != nullptr && !cover->is_scratch())
    return false;
  const std::string& home = context.prepared.home;
  const std::string planned =
      is_within(seen->path, home) ? moved_path(seen->path, home, kPrivateHome) : seen->path;
  const auto lies_in_it = [&](const std::string& other) { return is_within(other, planned); };
  return std::ranges::none_of(context.view.collect, lies_in_it) &&
         std::ranges::none_of(context.view.files, lies_in_it);
}

std::vector<std::string> all_to_vanish(const JobContext& context, const std::string& directory) {
  std::vector<std::string> paths;
  const auto entries = list_directory(AT_FDCWD, directory);
  for (const DirectoryEntry& entry : entries ? *entries : std::vector<DirectoryEntry>()) {
    std::string path = join_path(directory, entry.name);
    if (!entry.name.starts_with('.') && entry.type != DT_LNK && vanishes(context, path))
      paths.push_back(std::move(path));
  }
  return paths;
}

std::vector<std::string> paths_to_rescue(const JobContext& context,
                                         std::chrono::nanoseconds started) {
  PathSet paths;
  const auto add_all_in = [&](const std::string& directory) {
    for (std::string& path : all_to_vanish(context, directory)) {
      if (!is_cache(path)) paths.insert(std::move(path));
    }
  };
  if (!context.view.start.empty()) add_all_in(context.prepared.home);
  // Saving by rename replaces the symlink to a grant, so the new file lies in scratch space.
  for (const Links* links : {&context.view.links, &context.view.home_links}) {
    for (const auto& [link, target] : range_beneath(*links, kPrivateHome)) {
      const std::string path = moved_path(link, kPrivateHome, context.prepared.home);
      if (vanishes(context, path)) paths.insert(context.find(path)->path);
    }
  }
  for (const std::string& word : possible_paths(context.launch.job.argv)) {
    const std::string expanded = with_home_expanded(context, word == "$TMPDIR" ? word + '/' : word);
    const std::string path = normal_path(join_path(context.start(), expanded));
    if (!context.is_scratch(path)) continue;
    // For a name that the shell computes, such as /tmp/backup-$(date +%F).tgz, match the prefix.
    if (const std::size_t computed = expanded.find_first_of("$*?[`");
        computed != std::string::npos && expanded.starts_with('/')) {
      const std::string known = expanded.substr(0, computed);
      for (const std::string& each :
           all_to_vanish(context, known.substr(0, known.rfind('/') + 1))) {
        if (last_name(each).starts_with(known.substr(known.rfind('/') + 1)) && !is_cache(each))
          paths.insert(context.find(each)->path);
      }
    }
    // A relative path may be the job's own work file, so it counts only if it predates the job.
    struct stat status {};
    if (!expanded.starts_with('/') &&
        (lstat(path.c_str(), &status) != 0 || !is_older(status, started)))
      continue;
    if (path == scratch_directory_of(context, path) || context.view.entries.contains(path)) {
      add_all_in(path);
    } else if (vanishes(context, path)) {
      paths.insert(context.find(path)->path);
    }
  }
  std::vector<std::string> outermost;
  std::ranges::copy_if(paths, std::back_inserter(outermost), [&](const std::string& path) {
    return member_at_or_above(paths, parent_path(path)) == nullptr;
  });
  return outermost;
}

}  // namespace ringfence
