#include "core/policy/toolchains.hpp"

#include <algorithm>
#include <array>
#include "core/policy/breadth.hpp"
#include "core/policy/draft.hpp"
#include "core/policy/program.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"
#include "core/view/interpreter.hpp"

namespace ringfence {

namespace {

/// Names that identify a venv, conda, pyenv and the like, asdf, Node, Go, a JDK or Rust.
constexpr std::array kInstallationMarks{"pyvenv.cfg",  "conda-meta",       "versions",
                                        "installs",    "lib/node_modules", "pkg/tool",
                                        "lib/modules", "lib/rustlib"};
constexpr std::array kVersionFiles{".python-version", ".ruby-version",  ".node-version",
                                   ".tool-versions",  "rust-toolchain", "rust-toolchain.toml"};
constexpr std::size_t kMostToolDirectories = 256;

bool holds_programs(std::string_view directory) {
  return is_among(last_name(directory), "bin sbin shims condabin");
}

class ToolFinder {
 public:
  ToolFinder(const Lookup& lookup, const BaseView& base, const Launch& launch,
             std::string_view home)
      : lookup_(lookup), base_(base), launch_(launch), home_(home) {}

  Toolchains find() {
    for (const std::string_view directory : split(search_path(launch_), ':'))
      add_directory(std::string(directory));
    for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT"}) {
      if (const auto prefix = variable_of(launch_, name)) add_directory(join_path(*prefix, "bin"));
    }
    if (!launch_.job.argv.empty())
      add_program(program_on_host(lookup_.files, launch_, launch_.job.argv[0]));
    if (reads_version_files_) add_version_files();
    return std::move(found_);
  }

 private:
  bool exists(const std::string& path) const { return static_cast<bool>(find_file(lookup_, path)); }

  bool add(const std::string& path) {
    const auto place = find_file(lookup_, path);
    if (!place || is_too_broad_to_suggest(place->path, home_)) return false;
    found_.paths.insert(path);
    return true;
  }

  void add_program(const std::string& path) {
    if (path.empty()) return;
    if (holds_programs(parent_path(path))) add_directory(std::string(parent_path(path)));
    const auto place = find_file(lookup_, path);
    if (!place || lookup_.untrusted_above(place->path)) return;
    const std::string runner = interpreter_of(lookup_.files.head_of(*place));
    if (holds_programs(parent_path(runner))) add_directory(std::string(parent_path(runner)));
  }

  void add_directory(const std::string& named) {
    if (!named.starts_with('/') || visited_.size() >= kMostToolDirectories ||
        !visited_.insert(named).second)
      return;
    const auto directory = find_file(lookup_, named);
    if (!directory || !directory->is_directory() || is_too_broad_to_suggest(directory->path, home_))
      return;
    const bool is_system = base_.shows(directory->path);
    if (is_system) {
      add(named);
    } else if (may_be_for_more_than_programs(named, *directory)) {
      add_programs_alone(named, *directory);
    } else {
      add_without_credentials(directory->path);
      found_.links.merge(Links(directory->links));
    }
    if (!is_system && holds_programs(directory->path)) add_installation(directory->path);
    // The other system directories are large, and their symlinks lead only to system directories.
    if (!is_system || directory->path == "/usr/local/bin") add_link_targets(*directory);
  }

  void add_link_targets(const FoundFile& directory) {
    const auto names = lookup_.files.names_in(directory);
    if (!names) return;
    for (const std::string& name : *names) {
      const auto entry = lookup_.files.stat_in(directory, name);
      if (!entry || entry->type != FileType::link) continue;
      const auto target = find_file(lookup_, entry->path);
      if (!target || !target->executable || target->type != FileType::file) continue;
      if (member_at_or_above(found_.paths, target->path) != nullptr && target->links.size() == 1)
        continue;
      if (!add(entry->path)) continue;
      if (holds_programs(parent_path(target->path)))
        add_directory(std::string(parent_path(target->path)));
    }
  }

  void add_installation(const std::string& directory) {
    const std::string prefix(parent_path(directory));
    if (exists(join_path(directory, "rustup"))) add_rustup();
    if (prefix == join_path(home_, ".local") && add_part(prefix, "lib"))
      found_.variables.push_back("PYTHONUSERBASE=" + prefix);
    if (is_too_broad_to_suggest(prefix, home_)) return;
    const std::string mark = mark_of_installation(lookup_.files, directory);
    reads_version_files_ |= last_name(directory) == "shims";
    // A venv may also be a project's directory, so only its standard subdirectories are granted.
    const bool is_venv = last_name(mark) == "pyvenv.cfg";
    if (!mark.empty() && !is_venv) return add_without_credentials(prefix);
    for (const char* part : {"lib", "lib64", "libexec", "include", "share"}) add_part(prefix, part);
    if (is_venv && add_part(prefix, last_name(mark))) add_venv_base(mark);
  }

  /// Adds `prefix`/`name`, unless it is a symlink out of `prefix`: an old job could have made that.
  bool add_part(const std::string& prefix, std::string_view name) {
    const auto part = find_file(lookup_, join_path(prefix, name));
    return part && is_beneath(part->path, prefix) && add(join_path(prefix, name));
  }

  std::vector<std::string> names_in(const std::string& directory) const {
    const auto place = lookup_.files.find_direct(directory);
    auto names = place ? lookup_.files.names_in(*place) : place.error();
    return names ? std::move(*names) : std::vector<std::string>();
  }

  /// Only the places where installers keep settings are searched.
  bool has_credentials(const std::string& path) const {
    if (names_credentials(last_name(path))) return true;
    return (is_among(last_name(path), "etc envs") || last_name(parent_path(path)) == "envs") &&
           holds_credentials(path);
  }

  bool holds_credentials(const std::string& directory) const {
    return std::ranges::any_of(names_in(directory), [&](const std::string& name) {
      return has_credentials(join_path(directory, name));
    });
  }

  /// Adds all of `directory` except for credentials. The path must contain no symlink.
  void add_without_credentials(const std::string& directory) {
    if (!holds_credentials(directory)) {
      add(directory);
      return;
    }
    for (const std::string& name : names_in(directory)) {
      const std::string path = join_path(directory, name);
      if (!has_credentials(path)) {
        add_part(directory, name);
      } else if (!names_credentials(name)) {
        add_without_credentials(path);
      }
    }
  }

  void add_programs_alone(const std::string& named, const FoundFile& directory) {
    for (const std::string& name : names_in(directory.path)) {
      const auto file = find_file(lookup_, join_path(directory.path, name));
      if (file && file->type == FileType::file && file->executable && !names_credentials(name))
        add(join_path(named, name));
    }
  }

  /// A symlink on PATH may lead anywhere, and a directory in ~/.config is for settings.
  bool may_be_for_more_than_programs(const std::string& named, const FoundFile& directory) const {
    return !holds_programs(directory.path) &&
           (last_name(tidy_path(named)) != last_name(directory.path) ||
            is_within(directory.path, join_path(home_, ".config")));
  }

  void add_venv_base(const std::string& settings) {
    const auto place = find_file(lookup_, settings);
    if (!place || lookup_.untrusted_above(place->path)) return;
    const std::string text = lookup_.files.head_of(*place);
    for (const std::string_view line : split(text, '\n')) {
      const std::string directory(trim(line.substr(line.find('=') + 1)));
      if (trim(line.substr(0, line.find('='))) == "home" && holds_programs(directory))
        add_directory(directory);
    }
  }

  /// Adds rustup's directory but not Cargo's, which holds the registry's token.
  void add_rustup() {
    const std::string usual = join_path(home_, ".rustup");
    const std::string directory(variable_of(launch_, "RUSTUP_HOME").value_or(usual));
    if (directory.starts_with('/') && add(directory))
      found_.variables.push_back("RUSTUP_HOME=" + directory);
    reads_version_files_ = true;
  }

  /// Adds .python-version and the like, or a version manager would silently pick another version.
  void add_version_files() {
    const auto start = find_file({lookup_.files}, launch_.job.cwd);
    if (!start) return;
    for (std::string_view directory = start->path; directory != "/";
         directory = parent_path(directory)) {
      for (const char* name : kVersionFiles) {
        const auto file = lookup_.files.find_direct(join_path(directory, name));
        if (file && file->type == FileType::file) found_.paths.insert(file->path);
      }
    }
  }

  const Lookup& lookup_;
  const BaseView& base_;
  const Launch& launch_;
  std::string_view home_;
  PathSet visited_;
  Toolchains found_;
  bool reads_version_files_ = false;
};

}  // namespace

std::string mark_of_installation(const FileSystem& files, const std::string& directory) {
  if (!holds_programs(directory)) return {};
  for (const char* name : kInstallationMarks) {
    std::string mark = join_path(parent_path(directory), name);
    if (find_file({files}, mark)) return mark;
  }
  return {};
}

Toolchains find_toolchains(const Lookup& lookup, const BaseView& base, const Launch& launch,
                           std::string_view home) {
  return ToolFinder(lookup, base, launch, home).find();
}

Fallible<> grant_tools(ViewDraft& draft) {
  if (!draft.job.tools) return Ok{};
  Toolchains tools =
      find_toolchains(draft.wary(), draft.inputs.base, draft.launch, draft.launch.home);
  draft.view.variables = std::move(tools.variables);
  draft.view.links.merge(tools.links);
  for (const std::string& path : tools.paths) {
    auto place = find_file(draft.wary(), path);
    if (!place && place.error().scope == Scope::host) return place.error();
    // With a `root`, granting one of the host's system directories would cover the root's version.
    if (!place || (draft.view.has_root() && draft.inputs.base.shows(place->path))) continue;
    const ViewEntry* cover = draft.view.covering(place->path);
    if (draft.base().shows(place->path) || (cover != nullptr && cover->origin != Origin::root)) {
      draft.view.links.merge(place->links);
    } else {
      draft.view.of_tools.insert(place->path);
      RF_CHECK(draft.grant(std::move(*place), Access::read));
    }
  }
  return Ok{};
}

}  // namespace ringfence
