// Jobs go through the real planner of views, on a file system in memory, to their list of mounts.
#include "shim/mounts/mount_plan.hpp"

#include <gtest/gtest.h>

#include <random>

#include "core/policy/base_views.hpp"
#include "core/policy/planner.hpp"
#include "core/support/text.hpp"
#include "tests/core/support/fake_files.hpp"

namespace ringfence {
namespace {

class MountPlan : public testing::Test {
 protected:
  MountPlan() {
    files_.add_program("/usr/bin/true");
    files_.add_link("/work/link", "../src");
    for (const char* file : {"/src/a", "/src/b", "/src/c", "/src/d", "/src/e", "/src/sub/f",
                             "/work/out/old", "/tmp/in/g", "/tmp/h", "/var/lib/i"})
      files_.add_file(file);
    base_ = *system_view(files_, Jail::namespaces);
  }

  static MountState new_sandbox() {
    return {.fixed = {"/usr", "/tmp", "/var", "/var/tmp", "/dev", "/dev/shm", kPrivateHome}};
  }

  View view_for(const std::string& keys) {
    const Job job = *parse_job('{' + keys + '}', {.argv = {"true"}});
    return *plan_view({files_, history_, base_, Jail::namespaces, "/home/me"},
                      LaunchPlanner("/work", {"PATH=/usr/bin"}).plan(job));
  }

  static std::string describe(const MountOps& ops) {
    constexpr std::array kNames{"unmount",     "add_skeleton", "unseal",   "seal",     "make_node",
                                "remove_node", "mount",        "add_node", "new_root", "copy_base"};
    std::vector<std::string> lines;
    for (const MountOp& op : ops) {
      lines.push_back(kNames.at(static_cast<std::size_t>(op.kind)) +
                      (' ' + (op.entry != nullptr ? op.entry->destination : op.path)) +
                      (op.is_for_one_job ? " for one job" : ""));
    }
    return join(lines, ", ");
  }

  /// The operations for the next job of a sandbox. It notes the new mounts as the runner would.
  std::string next(const std::string& keys, MountState& state) {
    const View view = view_for(keys);
    const MountOps ops =
        plan_mounts(view, state, [&](const KeptMount& kept, const ViewEntry& entry) {
          return kept.access == entry.access && kept.source == entry.source.path &&
                 kept.source != changed_;
        });
    std::string for_one_job = "/none";
    for (const MountOp& op : ops) {
      if (op.is_for_one_job) for_one_job = op.entry->destination;
      if (op.kind == MountOp::Kind::mount && !is_within(op.entry->destination, for_one_job))
        state.mounts[op.entry->destination] = {op.entry->kind, op.entry->access,
                                               op.entry->source.path};
    }
    return describe(ops);
  }
  std::string next(const std::string& keys) { return next(keys, state_); }

  FakeFiles files_;
  FakeHistory history_;
  BaseView base_;
  MountState state_ = new_sandbox();
  std::string changed_;
};

TEST_F(MountPlan, OnlyWhatDiffersFromTheLastJobIsDone) {
  EXPECT_EQ(next(R"("read":["/src/a","/src/b"])"),
            "unseal /, make_node /src, add_skeleton /src, make_node /src/a, make_node /src/b, "
            "seal /, seal /src, mount /src/a, mount /src/b");
  EXPECT_EQ(next(R"("read":["/src/a","/src/b"])"), "");
  EXPECT_EQ(next(R"("read":["/src/a","/src/c"])"),
            "unmount /src/b, unseal /src, remove_node /src/b, make_node /src/c, seal /src, "
            "mount /src/c");
  EXPECT_EQ(next(""), "unmount /src, unseal /, remove_node /src, seal /");
}

TEST_F(MountPlan, AFileThatTheHostReplacedIsMountedAgain) {
  next(R"("read":["/src/a","/src/b"])");
  changed_ = "/src/a";
  EXPECT_EQ(next(R"("read":["/src/a","/src/b"])"), "unmount /src/a, mount /src/a");
}

TEST_F(MountPlan, ASkeletonThatIsMostlyStaleGoesInOneUnmount) {
  next(R"("read":["/src/a","/src/b","/src/c","/src/d","/src/e"])");
  EXPECT_EQ(next(R"("read":"/src/a")"),
            "unmount /src, add_skeleton /src, make_node /src/a, seal /src, mount /src/a");
}

TEST_F(MountPlan, NoMountThatAJobCouldHaveMovedIsKept) {
  next(R"("write":"/src","hide":"/src/a")");
  EXPECT_EQ(next(R"("write":"/src","hide":"/src/a")"), "unmount /src/a, mount /src/a");
  next(R"("read":"/src","hide":"/src/a")");
  EXPECT_EQ(next(R"("read":"/src","hide":"/src/a")"), "");
}

TEST_F(MountPlan, ScratchSpaceIsNeverSealedButADirectoryThatLeadsThroughItIs) {
  EXPECT_EQ(next(R"("read":["/tmp/h","/tmp/in/g"])"),
            "make_node /tmp/h, make_node /tmp/in, add_skeleton /tmp/in, make_node /tmp/in/g, "
            "seal /tmp/in, mount /tmp/h, mount /tmp/in/g");
}

TEST_F(MountPlan, OnlyAStagingDirectoryWithMoreInItIsForOneJob) {
  EXPECT_TRUE(next(R"("produce":"out/a")").ends_with("mount /work/out"));
  EXPECT_EQ(next(R"("read":"out","produce":"out/a")"),
            "unmount /work/out, mount /work/out for one job");
  EXPECT_TRUE(
      next(R"("read":"out","produce":"a")").ends_with("mount /work for one job, mount /work/out"));
}

TEST_F(MountPlan, OnlyWhatCannotBeKeptNeedsARootOfItsOwn) {
  for (const char* keys : {R"("read":"/src")", R"("files":{"a":""})", R"("produce":"/usr/a")",
                           R"("mount":"/src:/usr/src")", R"("read":".","mount":"/src:/work/new")"})
    EXPECT_FALSE(needs_own_root(view_for(keys))) << keys;
  for (const char* keys :
       {R"("overlay":"/src")", R"("files":{"/a":""})", R"("mount":"/s:scratch")"})
    EXPECT_TRUE(needs_own_root(view_for(keys))) << keys;
  const std::string ops =
      describe(plan_own_root(view_for(R"("overlay":"/src","mount":"/src:/tmp")")));
  EXPECT_TRUE(ops.starts_with("new_root , copy_base /proc, copy_base /usr"));
  EXPECT_EQ(ops.find("copy_base /tmp"), std::string::npos);
}

TEST_F(MountPlan, WhateverCameBeforeTheStateIsThatOfANewSandbox) {
  const std::vector<std::string> keys{R"("read":["/src/a","/src/sub/f"])",
                                      R"("read":"/work/link/b")",
                                      R"("read":["/src","/tmp/h"])",
                                      R"("write":"/src/sub")",
                                      R"("write":["/tmp","/var"])",
                                      R"("hide":"/src/sub")",
                                      R"("mount":"/src/a:/work/link")",
                                      R"("mount":["/src:/tmp/in/x","/src/a:/var/lib"])",
                                      R"("produce":"out/a")",
                                      R"("cwd":"/var","read_cwd":true)",
                                      R"("mount":"/tmp/in:/src/a")"};
  std::mt19937 dice(1);  // NOLINT(cert-msc*): a test must repeat
  for (int round = 0; round < 500; ++round) {
    const std::string& job = keys[dice() % keys.size()];
    MountState fresh = new_sandbox();
    next(job, fresh);
    next(job);
    ASSERT_EQ(state_.nodes, fresh.nodes) << job;
    ASSERT_EQ(state_.skeletons, fresh.skeletons) << job;
    ASSERT_EQ(state_.mounts.size(), fresh.mounts.size()) << job;
  }
}

}  // namespace
}  // namespace ringfence
