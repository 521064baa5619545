#include "core/support/fault.hpp"

#include <gtest/gtest.h>

#include <cerrno>

namespace ringfence {
namespace {

TEST(Faults, OnlyWhatWaitingMayCureIsTheHosts) {
  EXPECT_EQ(Fault(Stage::spawn, EAGAIN, "").scope, Scope::host);
  EXPECT_EQ(Fault(Stage::namespaces, ENOSPC, "").scope, Scope::host);
  EXPECT_EQ(Fault(Stage::streams, ENOSPC, "").scope, Scope::job);
  EXPECT_EQ(Fault(Stage::exec, ENOMEM, "").scope, Scope::job);
  EXPECT_EQ(Fault(Stage::grant, ENOENT, "").scope, Scope::job);
}

TEST(Faults, AShortageStaysTheHostsInASandbox) {
  EXPECT_EQ(Fault(Stage::launcher, EPIPE, "").of_sandbox().scope, Scope::sandbox);
  EXPECT_EQ(Fault(Stage::launcher, EMFILE, "").of_sandbox().scope, Scope::host);
}

TEST(Faults, ThePublicErrorKeepsItsStrings) {
  const Status status = within("outer", Fault(Stage::namespaces, EPERM, "inner"));
  EXPECT_EQ(status.error().stage, "namespace");
  EXPECT_EQ(status.error().code, EPERM);
  EXPECT_EQ(status.error().message, "outer: inner");
}

}  // namespace
}  // namespace ringfence
