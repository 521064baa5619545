// A job that succeeded, and wrote its result where it vanishes.
#include <fcntl.h>
#include <algorithm>
#include "core/support/text.hpp"
#include "core/view/breadth.hpp"
#include "shim/explain/hints.hpp"
#include "shim/posix/os.hpp"

namespace ringfence {

namespace {

bool has_contents(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  if (!S_ISDIR(status.st_mode)) return S_ISREG(status.st_mode) && status.st_size > 0;
  const auto entries = list_folder(AT_FDCWD, path);
  return entries && !entries->empty();
}

/// Whether the job made it in scratch space, and it neither was given nor comes back.
bool vanishes(const Scene& scene, const std::string& path) {
  const auto seen = has_contents(path) ? scene.find(path) : std::nullopt;
  if (!seen || !scene.is_scratch(seen->path) || scene.view.covering(seen->path) != nullptr ||
      has_beneath(scene.view.entries, seen->path))
    return false;
  const std::string& home = scene.entrance.home;
  const std::string planned =
      is_within(seen->path, home) ? moved_path(seen->path, home, kPrivateHome) : seen->path;
  const auto lies_in_it = [&](const std::string& other) { return is_within(other, planned); };
  return std::ranges::none_of(scene.view.collect, lies_in_it) &&
         std::ranges::none_of(scene.view.files, lies_in_it);
}

std::string hint_at_private_home(const Scene& scene) {
  const auto entries = list_folder(AT_FDCWD, scene.entrance.home);
  if (!entries) return {};
  const std::string& directory = scene.launch.job.cwd;
  for (const FolderEntry& entry : *entries) {
    // Those with a dot are settings and caches, meant for a home.
    if (entry.name.starts_with('.') || !vanishes(scene, join_path(scene.entrance.home, entry.name)))
      continue;
    const bool may_be_granted = !is_too_much_to_offer(directory, scene.host.config.user_home) ||
                                !scene.host.has_namespaces();
    return quote(entry.name) + " vanished with the job: it started in its private home, because " +
           quote(directory) + " is not granted; to keep it, try " +
           (may_be_granted ? "--write " + shell_quote(directory)
                           : "--produce " + shell_quote(join_path(directory, entry.name)) +
                                 ", or --write on a folder for the results");
  }
  return {};
}

/// The absolute paths in a command, with how often each is named.
std::map<std::string, int> named_paths(const Scene& scene, Commands commands) {
  std::map<std::string, int> paths;
  for (const SimpleCommand& command : commands) {
    for (const auto* words : {&command.words, &command.inputs, &command.outputs}) {
      for (const std::string& word : *words) {
        const std::string path =
            with_home_expanded(scene, word.substr(word.starts_with("-o") ? 2 : word.find('=') + 1));
        if (is_beneath(path, "/tmp") || is_beneath(path, kLastingTmp) ||
            is_beneath(path, "/dev/shm") || is_beneath(path, scene.entrance.home))
          ++paths[normal_path(path)];
      }
    }
  }
  return paths;
}

}  // namespace

std::string hint_at_lost_output(const Scene& scene, Commands commands) {
  const auto paths = named_paths(scene, commands);
  for (const auto& [path, times] : paths) {
    // What is named again is a step on the way.
    if (times > 1 || has_beneath(paths, path) || last_name(path).starts_with('.') ||
        !vanishes(scene, path))
      continue;
    const std::string& home = scene.entrance.home;
    if (!is_within(path, home))
      return quote(path) + " vanished with the job, which has a private " +
             (is_within(path, "/dev") ? "/dev/shm" : "/tmp") + "; to keep it, try --produce " +
             shell_quote(path);
    const std::string real = moved_path(path, home, scene.host.config.user_home);
    return quote(moved_path(path, home, "~")) +
           " vanished with the job, which has a private home; to keep it, try --env HOME " +
           (scene.host.has_namespaces() ? "--produce " + shell_quote(real)
                                        : "--write " + shell_quote(parent_path(real)));
  }
  return scene.is_displaced() ? hint_at_private_home(scene) : std::string();
}

}  // namespace ringfence
