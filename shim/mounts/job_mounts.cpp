#include "shim/mounts/job_mounts.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fallible<Node> node_like(int file) {
  struct stat status {};
  RF_CHECK(checked(fstat(file, &status), Stage::mount, "inspect a file"));
  if (S_ISLNK(status.st_mode)) return Node{Node::Type::link, RF_TRY(read_link(file, ""))};
  return Node{S_ISDIR(status.st_mode) ? Node::Type::directory : Node::Type::file};
}

}  // namespace

const std::pair<const std::string, JobMounts::DirectoryMount>* JobMounts::mount_at(
    std::string_view path) {
  for (; has_any(); path = parent_path(path)) {
    if (const auto found = mounts_.find(path); found != mounts_.end()) return &*found;
    if (path == "/") break;
  }
  return nullptr;
}

bool JobMounts::is_on_host(std::string_view path) {
  const auto* info = mount_at(path);
  return info == nullptr || info->second.type == DirectoryMount::Type::host;
}

Fallible<> JobMounts::begin_own_root() {
  own_root_ = RF_TRY(hidden_.attach(RF_TRY(new_skeleton())));
  mounts_["/"] = {DirectoryMount::Type::skeleton};
  return Ok{};
}

Fallible<Fd> JobMounts::find(const std::string& path, int flags) const {
  return open_without_links(root(), path, flags);
}

void JobMounts::add(const std::string& path, DirectoryMount info, Fd mount) {
  if (!holds(path)) tops_.push_back(std::move(mount));
  mounts_[path] = info;
}

void JobMounts::note_made_by_init(std::string_view path) {
  const auto& [top, info] = *mount_at(parent_path(path));
  if (info.staging != nullptr) info.staging->made_by_init.emplace(path.substr(top.size() + 1));
}

Fallible<> JobMounts::add_skeleton(const Fd& point, const std::string& path, bool copies_metadata) {
  Fd skeleton = RF_TRY(new_skeleton());
  if (copies_metadata) copy_metadata(point.get(), skeleton.get());
  RF_CHECK(attach_mount_at(skeleton.get(), point.get(), path));
  add(path, {DirectoryMount::Type::skeleton}, std::move(skeleton));
  return Ok{};
}

Fallible<> JobMounts::make_point(const std::string& path, const Node& node) {
  if (find(path, O_NOFOLLOW)) return Ok{};
  const Fd directory = RF_TRY(directory_for_nodes(std::string(parent_path(path))));
  note_made_by_init(path);
  return make_node(directory.get(), std::string(last_name(path)), node);
}

Fallible<Fd> JobMounts::directory_for_nodes(const std::string& path) {
  auto directory = find(path, O_DIRECTORY);
  if (!directory && directory.error().code == ENOENT) {
    RF_CHECK(make_point(path, {}));
    // A directory that only leads to a grant must be read-only, or writes to it would be lost.
    if (mount_at(path)->second.type == DirectoryMount::Type::writable)
      RF_CHECK(add_skeleton(RF_TRY(find(path)), path, false));
    directory = find(path, O_DIRECTORY);
  }
  if (!directory || !is_on_host(path)) return directory;
  RF_CHECK(add_skeleton(*directory, path, true));
  RF_CHECK(mount_children(directory->get(), path));
  return find(path, O_DIRECTORY);
}

Fallible<Fd> JobMounts::make_new_points(std::span<const std::string_view> files) {
  // If the first point exists, the others usually do too, and no skeleton directory is needed.
  if (find(std::string(files[0]), O_NOFOLLOW)) return Fd();
  Fd directory = RF_TRY(directory_for_nodes(std::string(parent_path(files[0]))));
  NodeMaker maker(directory.get());
  for (const std::string_view file : files) {
    if (!maker.make(std::string(last_name(file)), {Node::Type::file})) return Fd();
    note_made_by_init(file);
  }
  return directory;
}

Fallible<> JobMounts::mount_children(int old, const std::string& path,
                                     const std::set<std::string>& left_out) {
  const Fd directory = RF_TRY(find(path));
  for (const DirectoryEntry& each : RF_TRY(list_directory(old, "."))) {
    if (left_out.contains(each.name)) continue;
    const auto piece = clone_tree_as_it_is(old, each.name);
    // The host may remove a name at any moment.
    if (!piece && piece.error().code == ENOENT) continue;
    RF_CHECK(piece);
    const std::string place = join_path(path, each.name);
    const Node node = RF_TRY(node_like(piece->get()));
    note_made_by_init(place);
    if (auto made = make_node(directory.get(), each.name, node);
        !made && made.error().code != EEXIST)
      return made;
    // Symlinks are mounted too, so that the job cannot appear to delete one.
    const Fd point = RF_TRY(open_at(directory.get(), each.name, O_PATH | O_NOFOLLOW));
    if (auto attached = attach_mount_at(piece->get(), point.get(), place); !attached) {
      if (attached.error().code != ENOENT) return attached;
      unlinkat(directory.get(), each.name.c_str(),
               node.type == Node::Type::directory ? AT_REMOVEDIR : 0);
    } else if (node.type == Node::Type::directory) {
      mounts_.try_emplace(place);
    }
  }
  return Ok{};
}

Fallible<> JobMounts::finish() {
  for (const auto& [path, info] : mounts_) {
    if (info.type == DirectoryMount::Type::skeleton)
      RF_CHECK(restrict_mount(RF_TRY(find(path)).get(), {}));
  }
  return own_root_ ? make_root(root()) : Ok{};
}

Fallible<> JobMounts::drop() {
  mounts_.clear();
  if (std::exchange(own_root_, {})) RF_CHECK(make_root(sandbox_.root.get()));
  // Detach in reverse order, since a later mount may cover an earlier one.
  for (; !tops_.empty(); tops_.pop_back()) RF_CHECK(hidden_.discard(tops_.back()));
  return hidden_.close();
}

}  // namespace ringfence
