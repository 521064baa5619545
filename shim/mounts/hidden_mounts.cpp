#include "shim/mounts/hidden_mounts.hpp"

#include "core/support/try.hpp"

namespace ringfence {

Fallible<Fd> HiddenMounts::park(Fd mount) {
  if (!mount_) {
    mount_ = RF_TRY(new_mount("tmpfs", {{"mode", "700"}}));
    RF_CHECK(attach_mount(mount_.get(), sandbox_.template_root.get(), kHiddenMountsPoint));
  }
  const std::string name = std::to_string(++parked_);
  RF_CHECK(make_node(mount_.get(), name, {}));
  RF_CHECK(attach_mount(mount.get(), mount_.get(), name));
  return mount;
}

Fallible<> HiddenMounts::close() {
  return mount_ ? detach_mount(std::exchange(mount_, {}).get()) : Ok{};
}

}  // namespace ringfence
