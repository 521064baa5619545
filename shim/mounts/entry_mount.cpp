#include "shim/mounts/entry_mount.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "core/os/host_files.hpp"
#include "core/os/mount_calls.hpp"
#include "core/os/os.hpp"
#include "core/support/hash_set.hpp"
#include "core/support/path.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

constexpr const char* kMaskDirectory = "mask-directory";
constexpr const char* kMaskFile = "mask-file";
constexpr MountRights kDeviceRights{.execute = false, .devices = true};

Fallible<Fd> copy_source(const FoundFile& source, int host_root, MountRights rights) {
  return clone_tree(RF_TRY(open_again(host_root, source)).get(), "", rights);
}

/// Uses the same mount flags as `bind_inputs`, so that a job cannot tell which of the two was used.
Fallible<Fd> copy_input(const FoundFile& source, int host_root) {
  auto copy = copy_source(source, host_root, kInputRights);
  return copy || copy.error().code != EINVAL ? std::move(copy) : copy_source(source, host_root, {});
}

int set_mode_of_parent(int directory, const std::string& path, mode_t mode) {
  return fchmodat(directory, (path.substr(0, path.rfind('/') + 1) + '.').c_str(), mode, 0);
}

Fallible<Fd> new_terminals() {
  Fd terminals = RF_TRY(new_mount("devpts", {{"ptmxmode", "666"}, {"mode", "600"}}));
  RF_CHECK(restrict_mount(terminals.get(), kDeviceRights));
  return terminals;
}

}  // namespace

Fallible<Fd> new_skeleton() { return new_mount("tmpfs", {{"mode", "755"}}); }

Fallible<Fd> new_scratch(std::uint64_t size, const char* mode) {
  // Limit the inodes too: empty files take kernel memory that `size` does not count.
  const std::uint64_t inodes = std::clamp<std::uint64_t>(size / 1024, 16384, 1U << 30U);
  return new_mount(
      "tmpfs",
      {{"size", std::to_string(size)}, {"nr_inodes", std::to_string(inodes)}, {"mode", mode}});
}

Node mount_point_for(const ViewEntry& entry) {
  const bool is_directory =
      entry.is_scratch() || entry.kind == EntryKind::terminals || entry.source.is_directory();
  return {is_directory ? Node::Type::directory : Node::Type::file, {}};
}

Fallible<> make_node(int directory, const std::string& path, const Node& node) {
  int made = 0;
  if (node.type == Node::Type::link) {
    made = symlinkat(node.target.c_str(), directory, path.c_str());
  } else if (node.type == Node::Type::file) {
    made = mknodat(directory, path.c_str(), S_IFREG | 0644, 0);
  } else {
    made = mkdirat(directory, path.c_str(), 0755);
  }
  if (made == 0 && node.type == Node::Type::no_listing)
    made = set_mode_of_parent(directory, path, 0111);
  return checked(made, Stage::mount, "make the mount point", path);
}

Fallible<> NodeMaker::make(const std::string& path, const Node& node) {
  if (node.type != Node::Type::file) return make_node(top_, path, node);
  const std::size_t name = path.rfind('/') + 1;
  if (file_.rfind('/') + 1 != name || file_.compare(0, name, path, 0, name) != 0) {
    directory_.reset();
  } else if (!directory_ && name > 0) {
    directory_ = RF_TRY(open_at(top_, path.substr(0, name), O_PATH | O_DIRECTORY));
  }
  const int from = directory_ ? directory_.get() : top_;
  const std::size_t skipped = directory_ ? name : 0;
  if (file_.empty() || linkat(from, &file_[skipped], from, &path[skipped], 0) != 0)
    RF_CHECK(make_node(top_, path, node));
  file_ = path;
  return Ok{};
}

Fallible<> remove_node(int directory, const std::string& path, const Node& node) {
  const bool is_no_listing = node.type == Node::Type::no_listing;
  if (is_no_listing)
    RF_CHECK(checked(set_mode_of_parent(directory, path, 0755), Stage::mount,
                     "open the directory of", path));
  const int flags = is_no_listing || node.type == Node::Type::directory ? AT_REMOVEDIR : 0;
  return checked(unlinkat(directory, path.c_str(), flags), Stage::mount, "remove the mount point",
                 path);
}

bool is_input_file(const ViewEntry& entry) {
  return entry.kind == EntryKind::host && entry.access == Access::read &&
         entry.source.type == FileType::file && !is_within(entry.source.path, "/dev");
}

bool is_from_host(const ViewEntry& entry) {
  return entry.shows_host() || entry.kind == EntryKind::device || entry.kind == EntryKind::staging;
}

Fallible<Fd> make_mount(const ViewEntry& entry, const MountSupply& supply) {
  if (is_input_file(entry)) return copy_input(entry.source, supply.host_root);
  switch (entry.kind) {
    case EntryKind::host:
    case EntryKind::overlay:
    case EntryKind::staging:
      return copy_source(entry.source, supply.host_root,
                         {.write = entry.is_writable(),
                          .execute = entry.access != Access::write_no_exec,
                          .devices = entry.opens_devices()});
    case EntryKind::device:
      return copy_source(entry.source, supply.host_root, kDeviceRights);
    case EntryKind::terminals:
      return new_terminals();
    case EntryKind::scratch:
      return new_scratch(supply.scratch_size, "1777");
    case EntryKind::home:
      return new_scratch(supply.scratch_size, "700");
    case EntryKind::given:
      return clone_tree(supply.given_files, given_file_name(entry.destination), {});
    case EntryKind::generated:
      // The generated file may be a symlink, which must not be followed.
      return clone_tree(
          RF_TRY(open_at(supply.masks, from_root(entry.source.path), O_PATH | O_NOFOLLOW)).get(),
          "", {.execute = false});
    case EntryKind::layered:
      return os_error(Stage::mount, "mount layers without their overlay", {}, EINVAL);
    case EntryKind::hidden:
    case EntryKind::guarded:
      break;
  }
  return clone_tree(supply.masks, entry.source.is_directory() ? kMaskDirectory : kMaskFile,
                    {.execute = false});
}

std::string given_file_name(const std::string& destination) { return hash_text_wide(destination); }

Fallible<> make_masks(int directory) {
  RF_CHECK(checked(mkdirat(directory, kMaskDirectory, 0), Stage::mount, "make a mask"));
  return checked(mknodat(directory, kMaskFile, S_IFREG, 0), Stage::mount, "make a mask");
}

Fallible<Fd> new_mask(int masks, bool is_directory) {
  return make_mount(
      {EntryKind::hidden, {.type = is_directory ? FileType::directory : FileType::file}},
      {.masks = masks});
}

}  // namespace ringfence
