#include "core/view/view.hpp"

#include <algorithm>

#include "core/support/path.hpp"

namespace ringfence {

std::string ViewEntry::host_path_of(std::string_view path) const {
  return moved_path(path, destination, source.path);
}

bool ViewEntry::opens_devices() const {
  return source.type == FileType::device || is_within(source.path, "/dev");
}

const ViewEntry* BaseView::covering(std::string_view path) const {
  const auto found = std::ranges::find_if(
      entries, [&](const ViewEntry& entry) { return is_within(path, entry.destination); });
  return found == entries.end() ? nullptr : &*found;
}

bool BaseView::shows(std::string_view path) const {
  return std::ranges::any_of(entries, [&](const ViewEntry& entry) {
    return entry.kind == EntryKind::host && is_within(path, entry.destination);
  });
}

bool BaseView::has_within(std::string_view directory) const {
  return is_within("/proc", directory) || std::ranges::any_of(entries, [&](const ViewEntry& entry) {
           return is_within(entry.destination, directory);
         });
}

bool BaseView::has_within(EntryKind kind, std::string_view directory) const {
  return std::ranges::any_of(entries, [&](const ViewEntry& entry) {
    return entry.kind == kind && is_within(entry.destination, directory);
  });
}

const ViewEntry* View::covering(std::string_view path) const {
  for (; path.size() > 1; path = parent_path(path)) {
    if (const auto found = entries.find(path); found != entries.end()) return &found->second;
  }
  return nullptr;
}

const ViewEntry* View::covering_or_base(std::string_view path) const {
  const ViewEntry* own = covering(path);
  return own != nullptr ? own : base->covering(path);
}

std::vector<std::string> View::host_paths_of(const std::string& path) const {
  const ViewEntry* cover = covering(path);
  if (cover == nullptr || cover->stack == nullptr)
    return {cover != nullptr && cover->shows_host() ? cover->host_path_of(path) : path};
  std::vector<std::string> paths;
  for (const FoundFile& layer : cover->stack->layers)
    paths.push_back(moved_path(path, cover->stack->destination, layer.path));
  return paths;
}

bool View::any_layer(const std::function<bool(const std::string&)>& test) const {
  return std::ranges::any_of(stacks, [&](const auto& stack) {
    return std::ranges::any_of(stack->layers, test, &FoundFile::path);
  });
}

bool View::leaves_alone(const std::string& path) const {
  if (covering(path) != nullptr || has_beneath(entries, path) || has_beneath(links, path))
    return false;
  return std::ranges::none_of(links, [&](const auto& link) { return is_within(path, link.first); });
}

const ViewEntry* CoverCache::above(std::string_view path) {
  if (parent_path(path) != directory_) {
    directory_ = parent_path(path);
    cover_ = view_.covering(directory_);
  }
  return cover_;
}

}  // namespace ringfence
