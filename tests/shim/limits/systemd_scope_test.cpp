#include "shim/limits/systemd_scope.hpp"

#include <gtest/gtest.h>

namespace ringfence {
namespace {

const std::string kUsersSlice = "/user.slice/user-1000.slice";
const std::string kUsersManager = kUsersSlice + "/user@1000.service";

TEST(SystemdScope, ItStaysInTheSliceOfItsSessionOrUnit) {
  const std::string bus = "/run/user/1000/bus";
  EXPECT_EQ(place_for_scope(kUsersSlice + "/session-3.scope", 1000),
            (ScopePlace{bus, "app.slice", kUsersSlice}));
  EXPECT_EQ(place_for_scope(kUsersManager + "/app.slice/app-a.slice/b.service", 1000),
            (ScopePlace{bus, "app-a.slice", kUsersManager + "/app.slice/app-a.slice"}));
  for (const std::string& path :
       {kUsersSlice + "/session-3.scope", kUsersManager + "/app.slice/terminal.scope"}) {
    EXPECT_EQ(place_for_scope(path, 0),
              (ScopePlace{"/run/dbus/system_bus_socket", "user-1000.slice", kUsersSlice}));
  }
}

TEST(SystemdScope, NoCgroupThatSomeoneElseMadeIsLeft) {
  for (const std::string& path : std::vector<std::string>{
           "/", "/system.slice/gitlab-runner.service", "/system.slice/docker-1.scope",
           "/system.slice/slurmstepd.scope/job_7/step_0/user/task_0", kUsersSlice,
           kUsersSlice + "/session-3.scope/mine", kUsersSlice + "/build.service",
           kUsersManager + "/user.slice/libpod-1.scope/container",
           kUsersManager + "/app.slice/a.service/b.scope"}) {
    for (const uid_t user : {0U, 1000U}) EXPECT_FALSE(place_for_scope(path, user)) << path;
  }
  EXPECT_FALSE(place_for_scope(kUsersSlice + "/session-3.scope", 1001));
}

}  // namespace
}  // namespace ringfence
