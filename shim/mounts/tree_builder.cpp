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
  return Node{S_ISDIR(status.st_mode) ? Node::Type::folder : Node::Type::file};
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

Fallible<> TreeBuilder::plant(int folder, const std::string& path, const Node& node) {
  note_planted(path);
  return make_node(folder, std::string(last_name(path)), node);
}

Fallible<> TreeBuilder::stand_in_for(const Fd& old, const std::string& path) {
  const Fd holder = RF_TRY(new_holder());
  imitate(old.get(), holder.get());
  RF_CHECK(attach_mount_at(holder.get(), old.get(), path));
  note(path, {Ground::Type::holder});
  return carry_over(old.get(), path);
}

Fallible<> TreeBuilder::make_point(const std::string& path, const Node& node) {
  if (const auto present = find(path, O_NOFOLLOW)) return Ok{};
  return plant(RF_TRY(folder_for_nodes(std::string(parent_path(path)))).get(), path, node);
}

Fallible<Fd> TreeBuilder::folder_for_nodes(const std::string& above) {
  auto folder = find(above, O_DIRECTORY);
  if (!folder && folder.error().code == ENOENT) {
    RF_CHECK(make_point(above, {}));
    // A folder that only holds a grant must refuse writes, which would vanish.
    if (ground_at(above).second.type == Ground::Type::writable)
      RF_CHECK(attach(RF_TRY(new_holder()), above, {}, {Ground::Type::holder}));
    folder = find(above, O_DIRECTORY);
  }
  RF_CHECK(folder);
  if (ground_at(above).second.type == Ground::Type::host) {
    RF_CHECK(stand_in_for(*folder, above));
    folder = find(above, O_DIRECTORY);
  }
  return folder;
}

Fallible<Fd> TreeBuilder::make_new_points(EntrySpan files) {
  // Where one exists, so do the others as a rule, and no stand-in is needed.
  if (find(files[0]->destination, O_NOFOLLOW)) return Fd();
  Fd folder = RF_TRY(folder_for_nodes(std::string(parent_path(files[0]->destination))));
  NodeMaker maker(folder.get());
  for (const ViewEntry* file : files) {
    if (!maker.make(std::string(last_name(file->destination)), {Node::Type::file})) return Fd();
    note_planted(file->destination);
  }
  return folder;
}

Fallible<> TreeBuilder::attach(const Fd& mount, const std::string& path, const Node& point,
                               Ground ground) {
  RF_CHECK(make_point(path, point));
  RF_CHECK(attach_mount_at(mount.get(), RF_TRY(find(path)).get(), path));
  if (point.type == Node::Type::folder) note(path, ground);
  return Ok{};
}

Fallible<> TreeBuilder::carry_over(int old, const std::string& path,
                                   const std::set<std::string>& left_out) {
  const Fd folder = RF_TRY(find(path));
  for (const FolderEntry& each : RF_TRY(list_folder(old, "."))) {
    if (left_out.contains(each.name)) continue;
    const auto piece = clone_tree_as_it_is(old, each.name);
    // The host may remove a name at any moment.
    if (!piece && piece.error().code == ENOENT) continue;
    RF_CHECK(piece);
    const std::string place = join_path(path, each.name);
    const Node node = RF_TRY(node_like(piece->get()));
    if (auto made = plant(folder.get(), place, node); !made && made.error().code != EEXIST)
      return made;
    // A symlink is mounted too, so that the job cannot seem to remove it.
    const Fd point = RF_TRY(open_at(folder.get(), each.name, O_PATH | O_NOFOLLOW));
    if (auto attached = attach_mount_at(piece->get(), point.get(), place); !attached) {
      if (attached.error().code != ENOENT) return attached;
      unlinkat(folder.get(), each.name.c_str(), node.type == Node::Type::folder ? AT_REMOVEDIR : 0);
    } else if (node.type == Node::Type::folder) {
      grounds_.try_emplace(place);
    }
  }
  return Ok{};
}

Fallible<> TreeBuilder::finish() {
  for (const auto& [path, ground] : grounds_) {
    if (ground.type == Ground::Type::holder) RF_CHECK(restrict_mount(RF_TRY(find(path)).get(), {}));
  }
  return Ok{};
}

}  // namespace ringfence
