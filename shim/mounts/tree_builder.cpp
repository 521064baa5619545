#include "shim/mounts/tree_builder.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/overlays.hpp"

namespace ringfence {
namespace {

Fallible<Node> node_like(int file) {
  struct stat status {};
  RF_CHECK(checked(fstat(file, &status), Stage::mount, "inspect a file"));
  if (S_ISLNK(status.st_mode)) return Node{Node::Type::link, RF_TRY(read_link(file, ""))};
  return Node{S_ISDIR(status.st_mode) ? Node::Type::directory : Node::Type::file};
}

}  // namespace

std::pair<const std::string, TreeBuilder::Ground>& TreeBuilder::ground_at(std::string_view path) {
  for (;; path = parent_path(path)) {
    if (const auto found = grounds_.find(path); found != grounds_.end()) return *found;
  }
}

Fallible<Fd> TreeBuilder::find(const std::string& path, int flags) const {
  auto found = open_without_links(root_, moved_path(path, top_, "/"), flags);
  return found ? std::move(found)
               : os_error(Stage::mount, "find the mount point", path, found.error().code);
}

void TreeBuilder::note_planted(const std::string& path) {
  const auto& [top, ground] = ground_at(parent_path(path));
  if (ground.staging != nullptr) ground.staging->planted.insert(path.substr(top.size() + 1));
}

Fallible<> TreeBuilder::plant(int directory, const std::string& path, const Node& node) {
  note_planted(path);
  return make_node(directory, std::string(last_name(path)), node);
}

Fallible<> TreeBuilder::cover_with_skeleton(const Fd& old, const std::string& path) {
  const Fd holder = RF_TRY(new_skeleton());
  imitate(old.get(), holder.get());
  RF_CHECK(attach_mount_at(holder.get(), old.get(), path));
  note(path, {Ground::Type::skeleton});
  return carry_over(old.get(), path);
}

Fallible<> TreeBuilder::make_point(const std::string& path, const Node& node) {
  if (const auto present = find(path, O_NOFOLLOW)) return Ok{};
  return plant(RF_TRY(directory_for_nodes(std::string(parent_path(path)))).get(), path, node);
}

Fallible<Fd> TreeBuilder::directory_for_nodes(const std::string& above) {
  auto directory = find(above, O_DIRECTORY);
  if (!directory && directory.error().code == ENOENT) {
    RF_CHECK(make_point(above, {}));
    // A directory that only holds a grant must refuse writes, which would vanish.
    if (ground_at(above).second.type == Ground::Type::writable)
      RF_CHECK(attach(RF_TRY(new_skeleton()), above, {}, {Ground::Type::skeleton}));
    directory = find(above, O_DIRECTORY);
  }
  RF_CHECK(directory);
  if (ground_at(above).second.type == Ground::Type::host) {
    RF_CHECK(cover_with_skeleton(*directory, above));
    directory = find(above, O_DIRECTORY);
  }
  return directory;
}

Fallible<Fd> TreeBuilder::make_new_points(EntrySpan files) {
  // Where one exists, so do the others as a rule, and no skeleton directory is needed.
  if (find(files[0]->destination, O_NOFOLLOW)) return Fd();
  Fd directory = RF_TRY(directory_for_nodes(std::string(parent_path(files[0]->destination))));
  NodeMaker maker(directory.get());
  for (const ViewEntry* file : files) {
    if (!maker.make(std::string(last_name(file->destination)), {Node::Type::file})) return Fd();
    note_planted(file->destination);
  }
  return directory;
}

Fallible<> TreeBuilder::attach(const Fd& mount, const std::string& path, const Node& point,
                               Ground ground) {
  RF_CHECK(make_point(path, point));
  RF_CHECK(attach_mount_at(mount.get(), RF_TRY(find(path)).get(), path));
  if (point.type == Node::Type::directory) note(path, ground);
  return Ok{};
}

Fallible<> TreeBuilder::carry_over(int old, const std::string& path,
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
    if (auto made = plant(directory.get(), place, node); !made && made.error().code != EEXIST)
      return made;
    // A symlink is mounted too, so that the job cannot seem to remove it.
    const Fd point = RF_TRY(open_at(directory.get(), each.name, O_PATH | O_NOFOLLOW));
    if (auto attached = attach_mount_at(piece->get(), point.get(), place); !attached) {
      if (attached.error().code != ENOENT) return attached;
      unlinkat(directory.get(), each.name.c_str(),
               node.type == Node::Type::directory ? AT_REMOVEDIR : 0);
    } else if (node.type == Node::Type::directory) {
      grounds_.try_emplace(place);
    }
  }
  return Ok{};
}

Fallible<> TreeBuilder::finish() {
  for (const auto& [path, ground] : grounds_) {
    if (ground.type == Ground::Type::skeleton)
      RF_CHECK(restrict_mount(RF_TRY(find(path)).get(), {}));
  }
  return Ok{};
}

}  // namespace ringfence
