#include "core/policy/program.hpp"

#include <algorithm>
#include <cerrno>

#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {
namespace {

std::vector<std::string> candidates(const Launch& launch, std::string_view name,
                                    const std::string& cwd) {
  if (name.find('/') != std::string_view::npos) {
    while (name.starts_with("./"))
      name.remove_prefix(std::min(name.find_first_not_of('/', 1), name.size()));
    return {join_path(cwd, name)};
  }
  std::vector<std::string> paths;
  // An empty entry means the working directory.
  for (const std::string_view directory : split_all(search_path(launch), ':'))
    paths.push_back(join_path(join_path(cwd, directory), name));
  return paths;
}

/// Whether the job could follow this path to a program without any further grant.
bool leads_to_program(const FileSystem& files, const std::string& path,
                      const Visibility& visibility) {
  const auto place = find_file({files}, path);
  return place && place->executable && visibility.is_visible(place->path) &&
         std::ranges::all_of(place->links,
                             [&](const auto& link) { return visibility.is_visible(link.first); });
}

}  // namespace

std::string_view search_path(const Launch& launch) {
  return variable_of(launch, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
}

std::string program_on_host(const FileSystem& files, const Launch& launch, std::string_view name) {
  for (const std::string& path : candidates(launch, name, launch.job.cwd)) {
    const auto place = find_file({files}, path);
    if (place && place->executable && place->type == FileType::file) return normal_path(path);
  }
  return {};
}

Fallible<Program> find_program(const Lookup& lookup, const Launch& launch, const std::string& cwd,
                               const Visibility& visibility) {
  const std::string& name = launch.job.argv[0];
  const bool searched = name.find('/') == std::string::npos;
  std::optional<Program> not_executable;
  int code = ENOENT;
  for (std::string& path : candidates(launch, name, cwd)) {
    auto in_view = visibility.find_in_view ? visibility.find_in_view(path) : std::nullopt;
    auto place = in_view ? std::move(*in_view) : find_file(lookup, path);
    if (!place) {
      const int failure = place.error().code;
      if (place.error().scope == Scope::host) return place.error();
      // An untrusted symlink gets no grant, but may still lead to something that the job can see.
      const bool distrusted = !in_view && (failure == ELOOP || failure == EXDEV);
      if (distrusted && (!searched || leads_to_program(lookup.files, path, visibility))) {
        return Program{std::move(path), {}};
      }
      if (!searched) code = failure;
    } else if ((visibility.grants_program || visibility.is_visible(place->path)) &&
               !(searched && place->is_directory())) {
      if (place->executable) return Program{std::move(path), std::move(*place)};
      if (!not_executable) not_executable = Program{std::move(path), std::move(*place)};
    }
  }
  if (not_executable) return std::move(*not_executable);
  if (searched) code = ENOENT;
  const bool is_line = code == ENOENT && name.find(' ') != std::string::npos;
  return Fault{Stage::exec, code,
               "cannot run " + quote(name) + ": " +
                   (searched ? "not found on PATH" : errno_text(code)) +
                   (is_line ? "; if that is a whole command line, use --shell-line or sh -c" : "")};
}

}  // namespace ringfence
