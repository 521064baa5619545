#include "shim/mounts/generated_files.hpp"

#include <sys/stat.h>

#include "core/os/os.hpp"
#include "core/support/try.hpp"

namespace ringfence {

Fallible<> GeneratedFiles::add(const std::string& name, const Node& node) {
  if (!mount_) {
    Fd mount = RF_TRY(new_skeleton());
    RF_CHECK(attach_mount(mount.get(), sandbox_.template_root.get(), kGeneratedPoint));
    mount_ = std::move(mount);
  }
  if (name == "/" || nodes_.contains(name)) return Ok{};
  RF_CHECK(add(std::string(parent_path(name))));
  RF_CHECK(make_node(directory(), from_root(name), node));
  nodes_.insert(name);
  return Ok{};
}

Fallible<> GeneratedFiles::put(const std::string& name, const std::string& text) {
  if (const auto known = texts_.find(name); known != texts_.end() && known->second == text)
    return Ok{};
  texts_.erase(name);
  RF_CHECK(add(name, {Node::Type::file}));
  RF_CHECK(
      write_all(RF_TRY(open_at(directory(), from_root(name), O_WRONLY | O_TRUNC)).get(), text));
  texts_[name] = text;
  return Ok{};
}

Fallible<> GeneratedFiles::put_copy(const std::string& name, int file) {
  if (texts_.contains(name)) return Ok{};
  RF_CHECK(add(name, {Node::Type::file}));
  const Fd copy = RF_TRY(open_at(directory(), from_root(name), O_WRONLY | O_TRUNC));
  RF_CHECK(copy_range(file, 0, INT32_MAX, copy.get()));
  texts_[name] = {};
  return Ok{};
}

Fallible<> GeneratedFiles::attach(const Fd& mount, const std::string& name) {
  RF_CHECK(add(name));
  return attach_mount(mount.get(), directory(), name);
}

ViewEntry GeneratedFiles::entry_for(const std::string& name, FileType type,
                                    const std::string& destination) {
  return {EntryKind::generated,
          {.path = kGeneratedPoint + name, .type = type},
          destination,
          Access::read,
          Origin::mount};
}

}  // namespace ringfence
