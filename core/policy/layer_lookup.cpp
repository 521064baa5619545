#include "core/policy/layer_lookup.hpp"

#include <cerrno>

#include "core/support/try.hpp"

namespace ringfence {

Fallible<std::vector<FoundFile>> LayerLookup::find(const LayerStack& stack,
                                                   const std::string& path) {
  if (path == stack.destination) return stack.layers;
  const std::pair key(stack.destination, path);
  if (const auto known = found_.find(key); known != found_.end()) return known->second;
  std::vector<FoundFile> merged;
  for (const FoundFile& directory : RF_TRY(find(stack, std::string(parent_path(path))))) {
    if (!directory.is_directory()) break;
    auto file = find_itself(files_, join_path(directory.path, last_name(path)));
    if (!file && file.error().code == ENOENT) continue;
    RF_CHECK(file);
    if (!file->is_directory()) {
      // Only directories are merged. Anything else ends the search, and shows only from the top.
      if (merged.empty() && !files_.hides_lower_layers(*file)) merged.push_back(std::move(*file));
      break;
    }
    if (!merged.empty() && files_.hides_lower_layers(merged.back())) break;
    merged.push_back(std::move(*file));
  }
  for (FoundFile& file : merged) file.held.reset();
  return found_[key] = std::move(merged);
}

Fallible<PathSet> LayerLookup::names_in(const LayerStack& stack, const std::string& path) {
  PathSet names;
  for (const FoundFile& directory : RF_TRY(find(stack, path))) {
    for (std::string& name : RF_TRY(files_.names_in(RF_TRY(files_.find_direct(directory.path)))))
      names.insert(std::move(name));
  }
  return names;
}

Fallible<FoundFile> find_itself(const FileSystem& host, const std::string& path) {
  auto file = host.find_direct(path);
  if (file || file.error().code != ELOOP) return file;
  const FoundFile directory = RF_TRY(host.find_direct(std::string(parent_path(path))));
  return host.find_in(&directory, std::string(last_name(path)));
}

}  // namespace ringfence
