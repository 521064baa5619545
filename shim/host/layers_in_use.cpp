#include "shim/host/layers_in_use.hpp"

#include <fcntl.h>

#include "core/os/built_layer.hpp"
#include "core/os/file_identity.hpp"
#include "core/os/host_files.hpp"
#include "core/os/os.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

Fault was_replaced(const FoundFile& directory) {
  return Fault{Stage::mount, ESTALE, "the layer " + quote(directory.path) + " keeps being replaced"}
      .of_sandbox();
}

}  // namespace

Fallible<Fd> open_as_planned(int root, const FoundFile& directory) {
  Fd opened = RF_TRY(open_at(root, from_root(directory.path), O_RDONLY | O_DIRECTORY));
  if (identity_of(opened.get()) != directory.identity) return was_replaced(directory);
  return opened;
}

Fallible<LayersInUse> LayersInUse::mark(int root, const View& view) {
  LayersInUse used;
  for (const auto& [path, entry] : view.entries) {
    if (entry.shows_host() && entry.source.is_directory()) RF_CHECK(used.add(root, entry.source));
  }
  for (const auto& stack : view.stacks) {
    for (const FoundFile& layer : stack->layers) RF_CHECK(used.add(root, layer));
  }
  return used;
}

Fallible<> LayersInUse::add(int root, const FoundFile& directory) {
  const std::string path = from_root(directory.path);
  const auto opened = open_at(root, path, O_RDONLY | O_DIRECTORY);
  // What cannot be opened is left to the jail, which knows whether the job needs to read it.
  if (!opened) return is_shortage(opened.error().code) ? opened.error() : Fallible<>(Ok{});
  Fd top = RF_TRY(open_top_of_layer(opened->get()));
  if (!top) return Ok{};
  mark_in_use(top.get());
  const FileIdentity layer = identity_of(top.get()).value_or(FileIdentity());
  tops_.try_emplace(layer, std::move(top));
  // A version that was replaced before it was marked may be half deleted.
  struct stat now {};
  if (identity_of(opened->get()) == directory.identity &&
      fstatat(root, path.c_str(), &now, 0) == 0 && identity_in(now) == directory.identity)
    return Ok{};
  return was_replaced(directory);
}

}  // namespace ringfence
