#include "shim/filesystem/workshop.hpp"

#include "core/support/try.hpp"

namespace ringfence {

Fallible<Workshop> Workshop::open(const RootTree& cell) {
  Workshop workshop;
  workshop.mount_ = RF_TRY(new_mount("tmpfs", {{"mode", "700"}}));
  RF_CHECK(attach_mount(workshop.mount_.get(), cell.template_root.get(), kWorkshopPoint));
  return workshop;
}

Fallible<Fd> Workshop::park(Fd mount) {
  const std::string name = std::to_string(++parked_);
  RF_CHECK(make_node(mount_.get(), name, {}));
  RF_CHECK(attach_mount(mount.get(), mount_.get(), name));
  return mount;
}

Fallible<> Workshop::close() { return detach_mount(std::exchange(mount_, {}).get()); }

}  // namespace ringfence
