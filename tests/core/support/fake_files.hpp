// A file system and a write history in memory.
#pragma once

#include <cerrno>
#include <map>
#include <set>
#include <string>

#include "core/support/lookup.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"

namespace ringfence {

class FakeFiles final : public FileSystem {
 public:
  FakeFiles() { add("/", FileType::directory); }

  /// Each also makes the directories above.
  void add_directory(const std::string& path) const { add(path, FileType::directory); }
  void add_file(const std::string& path) const { add(path, FileType::file); }
  void add_program(const std::string& path) const { add(path, FileType::file).executable = true; }
  void add_device(const std::string& path) const { add(path, FileType::device); }
  void add_link(const std::string& path, const std::string& target) {
    add(path, FileType::link);
    targets_[path] = target;
  }
  bool has(const std::string& path) const { return places_.contains(path); }

  Fallible<FoundFile> find_direct(const std::string& path) const override {
    Fallible<FoundFile> place = places_.at("/");
    for (const std::string_view name : split(path, '/')) {
      place = find_in(&*place, std::string(name));
      if (!place) break;
      if (place->type == FileType::link) return reason(ELOOP);
    }
    return place;
  }

  Fallible<FoundFile> find_in(const FoundFile* directory, const std::string& name) const override {
    if (directory != nullptr && !directory->is_directory()) return reason(ENOTDIR);
    const std::string path = path_of(directory, name);
    if (failures.contains(path)) return reason(failures.at(path));
    return has(path) ? Fallible<FoundFile>(places_.at(path)) : reason(ENOENT);
  }

  Fallible<std::string> target_of(const FoundFile& link) const override {
    return targets_.at(link.path);
  }

  Fallible<> make_directory(const FoundFile* directory, const std::string& name) const override {
    add_directory(path_of(directory, name));
    return Ok{};
  }

  Fallible<std::vector<std::string>> names_in(const FoundFile& directory) const override {
    std::vector<std::string> names;
    for (const auto& [path, place] : places_) {
      if (path != "/" && parent_path(path) == directory.path) names.emplace_back(last_name(path));
    }
    return names;
  }

  std::string head_of(const FoundFile& file) const override {
    return texts.contains(file.path) ? texts.at(file.path) : std::string();
  }

  bool hides_lower_layers(const FoundFile& file) const override {
    return hiding.contains(file.path);
  }

  std::map<std::string, std::string> texts;
  PathSet hiding;                       ///< Whiteouts and opaque directories.
  std::map<std::string, int> failures;  ///< Looking up such a path gives this errno.

 private:
  static Fault reason(int code) { return {Stage::grant, code, errno_text(code)}; }
  static std::string path_of(const FoundFile* directory, const std::string& name) {
    return normal_path(join_path(directory != nullptr ? directory->path : "/", name));
  }
  FoundFile& add(const std::string& path, FileType type) const {
    if (path != "/") add(std::string(parent_path(path)), FileType::directory);
    return places_.try_emplace(path, FoundFile{path, {1, places_.size()}, type}).first->second;
  }

  mutable std::map<std::string, FoundFile>
      places_;  // As with the real one, a const handle can change it.
  std::map<std::string, std::string> targets_;
};

class FakeHistory final : public WriteHistory {
 public:
  Fallible<> add(std::string_view directory) override {
    directories_.emplace(directory);
    return Ok{};
  }
  bool contains(std::string_view directory) const override {
    return directories_.contains(directory);
  }

 private:
  std::set<std::string, std::less<>> directories_;
};

}  // namespace ringfence
