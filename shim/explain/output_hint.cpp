// What a job wrote where it vanishes.
#include <dirent.h>
#include <fcntl.h>
#include <algorithm>
#include "core/os/os.hpp"
#include "core/policy/breadth.hpp"
#include "core/policy/draft.hpp"
#include "core/support/text.hpp"
#include "shim/explain/hints.hpp"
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

/// Whether the job made it in scratch space, and it neither was given nor comes back.
bool vanishes(const JobContext& context, const std::string& path) {
  const auto seen = has_contents(path) ? context.find(path) : std::nullopt;
  if (!seen || !context.is_scratch(seen->path) || has_beneath(context.view.entries, seen->path))
    return false;
  if (const ViewEntry* cover = context.view.covering(seen->path);
      cover != nullptr && !cover->is_scratch())
    return false;
  const std::string& home = context.entrance.home;
  const std::string planned =
      is_within(seen->path, home) ? moved_path(seen->path, home, kPrivateHome) : seen->path;
  const auto lies_in_it = [&](const std::string& other) { return is_within(other, planned); };
  return std::ranges::none_of(context.view.collect, lies_in_it) &&
         std::ranges::none_of(context.view.files, lies_in_it);
}

/// The things in a directory that vanish. Those with a dot are settings and caches.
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

std::string first_to_vanish(const JobContext& context, const std::string& directory) {
  const auto paths = all_to_vanish(context, directory);
  return paths.empty() ? "" : paths.front();
}

/// Programs that keep a cache under a name without a dot.
bool is_cache(const std::string& path) {
  const std::string_view name = last_name(path);
  if (name == "go") return access((path + "/pkg").c_str(), F_OK) == 0;
  return is_among(name, "nltk_data node-compile-cache") || name.starts_with("hsperfdata_");
}

bool is_on_host(const JobContext& context, const std::string& path) {
  return static_cast<bool>(find_place({context.host.tree.files()}, path));
}

/// `produce` replaces what the host has, and the job may have meant to add to that.
std::string option_to_keep(const JobContext& context, const std::string& path) {
  if (is_on_host(context, path)) return "--write " + shell_quote(path);
  return context.host.has_namespaces() ? "--produce " + shell_quote(path)
                                       : "--write " + shell_quote(parent_path(path));
}

std::string hint_at_private_home(const JobContext& context) {
  const std::string lost = first_to_vanish(context, context.entrance.home);
  if (lost.empty()) return {};
  const std::string& directory = context.launch.job.cwd;
  const std::string real = join_path(directory, last_name(lost));
  std::string cure = "--write " + shell_quote(directory);
  if (is_too_much_to_offer(directory, context.launch.home) && context.host.has_namespaces()) {
    cure = option_to_keep(context, real) + (is_on_host(context, real)
                                                ? " --cwd " + shell_quote(directory)
                                                : ", or --write on a directory for the results");
  }
  return quote(last_name(lost)) +
         " vanished with the job: it started in its private home, because " + quote(directory) +
         " is not granted; to keep it, try " + cure;
}

/// Empty if it lies in none.
std::string scratch_directory_of(const JobContext& context, std::string_view path) {
  for (const char* directory : {context.entrance.home.c_str(), context.entrance.temporary.c_str(),
                                "/tmp", kVarTmp, "/dev/shm"}) {
    if (is_within(path, directory)) return directory;
  }
  return {};
}

/// The paths in scratch space that a command names, with how often it uses each.
std::map<std::string, int> named_paths(const JobContext& context, Commands commands) {
  std::map<std::string, int> paths;
  for (const SimpleCommand& command : commands) {
    const std::string_view program = command.words.empty() ? "" : last_name(command.words[0]);
    const bool fills_a_directory =
        &command == &commands.back() && is_among(program, "cp mv install rsync tar unzip");
    if (program == "mkdir") continue;
    for (const auto* words : {&command.words, &command.inputs, &command.outputs}) {
      for (const std::string& word : *words) {
        std::string path = with_home_expanded(
            context, word.substr(word.starts_with("-o") ? 2 : word.find('=') + 1));
        const std::string scratch = scratch_directory_of(context, path);
        if (scratch.empty()) continue;
        path = normal_path(path);
        if (path == scratch) path = fills_a_directory ? first_to_vanish(context, path) : "";
        if (!path.empty()) paths[path] += program == "cd" ? 2 : 1;
      }
    }
  }
  return paths;
}

}  // namespace

std::vector<std::string> paths_to_rescue(const JobContext& context,
                                         std::chrono::nanoseconds started) {
  PathSet paths;
  const auto add_all_in = [&](const std::string& directory) {
    for (std::string& path : all_to_vanish(context, directory)) {
      if (!is_cache(path)) paths.insert(std::move(path));
    }
  };
  if (!context.view.start.empty()) add_all_in(context.entrance.home);
  // A program that saves a file by renaming replaces the link to a grant, and not the grant.
  for (const Links* links : {&context.view.links, &context.view.home_links}) {
    for (const auto& [link, target] : range_beneath(*links, kPrivateHome)) {
      const std::string path = moved_path(link, kPrivateHome, context.entrance.home);
      if (vanishes(context, path)) paths.insert(context.find(path)->path);
    }
  }
  for (const std::string& word : possible_paths(context.launch.job.argv)) {
    const std::string expanded = with_home_expanded(context, word == "$TMPDIR" ? word + '/' : word);
    const std::string path = normal_path(join_path(context.start(), expanded));
    if (!context.is_scratch(path)) continue;
    // The shell completes a name such as /tmp/backup-$(date +%F).tgz.
    if (const std::size_t computed = expanded.find_first_of("$*?[`");
        computed != std::string::npos && expanded.starts_with('/')) {
      const std::string known = expanded.substr(0, computed);
      for (const std::string& each :
           all_to_vanish(context, known.substr(0, known.rfind('/') + 1))) {
        if (last_name(each).starts_with(known.substr(known.rfind('/') + 1)) && !is_cache(each))
          paths.insert(context.find(each)->path);
      }
    }
    // A job that starts in scratch space names its own work there, too.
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

std::string hint_at_lost_output(const JobContext& context, Commands commands) {
  const auto paths = named_paths(context, commands);
  for (const auto& [path, times] : paths) {
    // What is named again is a step on the way.
    if (times > 1 || has_beneath(paths, path) || last_name(path).starts_with('.') ||
        !vanishes(context, path))
      continue;
    const std::string& home = context.entrance.home;
    if (!is_within(path, home))
      return quote(path) + " vanished with the job, which has a private " +
             scratch_directory_of(context, path) + "; to keep it, try " +
             option_to_keep(context, path);
    return quote(moved_path(path, home, "~")) +
           " vanished with the job, which has a private home; to keep it, try --env HOME " +
           option_to_keep(context, moved_path(path, home, context.launch.home));
  }
  return context.is_displaced() ? hint_at_private_home(context) : std::string();
}

}  // namespace ringfence
