#include <gtest/gtest.h>

#include "core/os/machine.hpp"
#include "tests/helpers/test_directory.hpp"

namespace ringfence {
namespace {

using namespace std::chrono_literals;

TEST(MachineWatch, DescribesTheMachine) {
  const TestDirectory root;
  root.write("proc/cpuinfo", "model\t\t: 7\nmodel name\t: Chip 9 @ 3GHz\nmodel name\t: Other\n");
  root.write("proc/meminfo", "MemTotal:       2048 kB\nMemFree: 1 kB\n");
  root.write("proc/sys/kernel/osrelease", "6.1\n");
  root.write("etc/os-release", "NAME=x\nPRETTY_NAME=\"System 12\"\n");
  EXPECT_EQ(MachineWatch(root / "").describe({}),
            (Machine{"Chip 9 @ 3GHz", usable_cpus().size(), 2U << 20U, "System 12", "6.1"}));
}

TEST(MachineWatch, BlamesOnlyTheJobsThatRanWhileACounterRose) {
  const TestDirectory root;
  const std::string heat = "sys/devices/system/cpu/cpu" + std::to_string(usable_cpus()[0]) +
                           "/thermal_throttle/package_throttle_count";
  root.write("proc/vmstat", "pswpin 5\npswpout 8\n");
  root.write(heat, "3\n");
  MachineWatch watch(root / "");
  watch.look(1s);
  EXPECT_FALSE(watch.describe(0s).swapped || watch.describe(0s).throttled);
  root.write("proc/vmstat", "pswpin 5\npswpout 9\n");
  watch.look(2s);
  root.write(heat, "4\n");
  watch.look(3s);
  EXPECT_TRUE(watch.describe(1s).swapped);
  EXPECT_FALSE(watch.describe(2s).swapped);
  EXPECT_TRUE(watch.describe(2s).throttled);
  EXPECT_FALSE(watch.describe(3s).throttled);
}

}  // namespace
}  // namespace ringfence
