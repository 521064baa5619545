#include "core/policy/planner.hpp"

#include <gtest/gtest.h>

#include "core/policy/base_views.hpp"
#include "tests/core/support/fake_files.hpp"

namespace ringfence {
namespace {

using Lines = std::vector<std::string>;

class Planning : public testing::Test {
 protected:
  Planning() {
    files_.add_program("/usr/bin/true");
    files_.add_link("/bin", "usr/bin");
    files_.add_file("/etc/shadow");
    files_.add_device("/dev/null");
    for (const char* file : {"/work/src/a.c", "/work/out/a/b/secret", "/home/me/notes", "/tmp/x",
                             "/run/dns/conf", "/proc/1/stat"}) {
      files_.add_file(file);
    }
    base_ = *system_view(files_, jail_);
  }

  /// `keys` are those of a JSON job, which runs `true` from /work unless they say otherwise.
  Fallible<View> plan(const std::string& keys) {
    const Job job = *parse_job('{' + keys + '}', {.argv = {"true"}});
    return plan_view({files_, history_, base_, jail_, "/home/me", protect_},
                     LaunchPlanner("/work", {"PATH=/bin"}).plan(job));
  }

  Lines entries(const std::string& keys) {
    constexpr std::array kAccess{"withheld", "read", "write_no_exec", "write"};
    const Fallible<View> view = plan(keys);
    if (!view) return {view.error().message};
    Lines lines;
    for (const auto& [path, entry] : view->entries) {
      EXPECT_EQ(entry.destination, path);
      lines.push_back(kAccess.at(static_cast<std::size_t>(entry.access)) + (' ' + path));
      if (entry.source.path != path) lines.back() += " from " + entry.source.path;
      if (entry.kind == EntryKind::staging) lines.back() += " staged";
    }
    return lines;
  }

  FakeFiles files_;
  FakeHistory history_;
  Jail jail_ = Jail::namespaces;
  BaseView base_;
  Lines protect_;
};

TEST_F(Planning, TheBaseIsWhatTheHostHasOfTheSystem) {
  Lines destinations;
  for (const ViewEntry& entry : base_.entries) destinations.push_back(entry.destination);
  EXPECT_EQ(destinations, (Lines{"/usr", "/etc", "/dev/null", "/dev/pts", "/tmp", "/dev/shm",
                                 "/ringfence-home", "/var/tmp"}));
  EXPECT_EQ(base_.links.at("/bin"), "usr/bin");
  EXPECT_EQ(system_view(files_, Jail::landlock)->entries.size(), 3U);
  files_.failures["/etc"] = EIO;
  EXPECT_EQ(system_view(files_, jail_).error().code, EIO);
}

TEST_F(Planning, GrantsAddUpAndNoneIsRepeated) {
  EXPECT_EQ(entries(""), Lines{});
  EXPECT_EQ(entries(R"("read":["src","src/a.c","/usr/bin","out/a"],"write":"out")"),
            (Lines{"write /work/out", "read /work/src"}));
  EXPECT_EQ(entries(R"("read":".","write":"out")"), (Lines{"read /work", "write /work/out"}));
  EXPECT_EQ(entries(R"("read":"/etc/shadow")"), Lines{"read /etc/shadow"});
  EXPECT_EQ(entries(R"("read":"/")"), (Lines{"read /etc", "read /home", "read /work"}));
}

TEST_F(Planning, AMissingReadIsRefusedAndAMissingWriteFails) {
  EXPECT_EQ(plan(R"("read":"absent")")->refusals,
            Lines{"ExecuteAndRead(/work/absent): No such file or directory"});
  EXPECT_EQ(plan(R"("write":"absent")").error().scope, Scope::job);
  EXPECT_EQ(entries(R"("mkdir":"new/deep")"), Lines{"write /work/new/deep"});
  EXPECT_TRUE(files_.has("/work/new/deep"));
}

TEST_F(Planning, AShortageIsNeverTakenForARefusal) {
  files_.failures["/work/src"] = EMFILE;
  for (const char* keys :
       {R"("read":"src")", R"("write":"src")", R"("hide":"src")", R"("cwd":"src")"}) {
    EXPECT_EQ(plan(keys).error().scope, Scope::host) << keys;
  }
}

TEST_F(Planning, AJobStartsAtHomeUnlessItCanSeeItsDirectory) {
  EXPECT_EQ(plan("")->start, "");
  EXPECT_EQ(plan(R"("read_cwd":true)")->start, "/work");
  EXPECT_EQ(plan(R"("read":"/work","cwd":"src")")->start, "/work/src");
  for (const std::string broad : {"/", "/tmp", "/home", "/home/me"}) {
    const auto view = plan(R"("read_cwd":true,"cwd":")" + broad + '"');
    EXPECT_TRUE(view->cwd_is_ungranted && view->entries.empty()) << broad;
    EXPECT_EQ(view->start, broad.starts_with("/home") ? broad : kUngrantedCwd);
  }
}

TEST_F(Planning, TheProgramIsGrantedItsOwnFile) {
  files_.add_program("/opt/kit/tool");
  files_.add_link("/work/tool", "/opt/kit/tool");
  EXPECT_EQ(entries(R"("argv":["./tool"])"), Lines{"read /opt/kit/tool"});
  EXPECT_EQ(plan(R"("argv":["./tool"])")->links, (Links{{"/work/tool", "/opt/kit/tool"}}));
  EXPECT_EQ(*plan("")->program, "/bin/true");
  EXPECT_EQ(plan(R"("argv":["absent"])")->program.error().stage, Stage::exec);
}

TEST_F(Planning, ALinkThatAnEarlierJobCouldHavePlantedEarnsNoGrant) {
  files_.add_link("/work/out/link", "/home/me");
  EXPECT_EQ(entries(R"("read":"out/link")"), Lines{"read /home/me"});
  ASSERT_TRUE(plan(R"("write":"out")"));
  EXPECT_EQ(plan(R"("read":"out/link")").error().code, ELOOP);
  EXPECT_EQ(plan(R"("write":"out/link")").error().code, ELOOP);
}

TEST_F(Planning, TheDirectoriesAboveAHiddenFileCannotBeRenamed) {
  const std::string keys = R"("write":"out","hide":"out/a/b/secret")";
  EXPECT_EQ(entries(keys), (Lines{"write /work/out", "write /work/out/a", "write /work/out/a/b",
                                  "withheld /work/out/a/b/secret"}));
  jail_ = Jail::landlock;
  EXPECT_EQ(entries(keys), (Lines{"write /work/out", "withheld /work/out/a/b/secret"}));
}

TEST_F(Planning, OnlyWhatWouldBeSeenIsWithheld) {
  protect_ = {"/work/src/a.c"};
  EXPECT_EQ(entries(R"("hide":["out","absent"])"), Lines{});
  EXPECT_EQ(entries(R"("read":"out/a","hide":"out")"), Lines{});
  EXPECT_EQ(plan(R"("read":"src")")->entries.at("/work/src/a.c").kind, EntryKind::guarded);
  EXPECT_EQ(plan(R"("write":"out/a","hide":"out")").error().code, EACCES);
  EXPECT_EQ(plan(R"("hide":"/dev")").error().code, EINVAL);
}

TEST_F(Planning, TheResolverComesWithTheHostsNetwork) {
  files_.add_link("/etc/resolv.conf", "../run/dns/conf");
  EXPECT_EQ(entries(""), Lines{});
  EXPECT_EQ(entries(R"("net":"host")"), Lines{"read /run/dns/conf"});
}

TEST_F(Planning, AMountGoesWhereItsPathLeadsInTheView) {
  files_.add_link("/work/src/up", "/home/me");
  EXPECT_EQ(entries(R"("mount":["out:/bin/out","out:/src/up/x","src:/src"])"),
            (Lines{"read /home/me/x from /work/out", "read /src from /work/src",
                   "read /usr/bin/out from /work/out"}));
}

TEST_F(Planning, AnOutputsDirectoryIsStagedWhereverItIsSeen) {
  EXPECT_EQ(entries(R"("produce":"new/a")"), Lines{"withheld /work/new staged"});
  EXPECT_EQ(plan(R"("produce":"new/a")")->start, "/work");
  EXPECT_EQ(entries(R"("produce":"out/b","mount":[".:/one","out:/two"])"),
            (Lines{"read /one from /work", "read /one/out from /work/out staged",
                   "read /two from /work/out staged"}));
}

TEST_F(Planning, ADirectoryThatTheJobMayWriteAnywhereIsNeverStaged) {
  const std::string keys =
      R"("produce":"out/b","mount":[".:/one","out:/two:write","src:/two/a/b"])";
  EXPECT_EQ(entries(keys), (Lines{"read /one from /work", "write /two from /work/out",
                                  "read /two/a/b from /work/src"}));
  const auto view = plan(keys);
  EXPECT_EQ(view->outputs_in_place.at(0).grant, "/work/out");
  Lines points;
  for (const PathInGrant& point : view->mount_points) points.push_back(point.path);
  EXPECT_EQ(points, (Lines{"/work/out/a", "/work/out/a/b"}));
}

TEST_F(Planning, ARootReplacesTheSystemAndGrantsComeOnTop) {
  files_.add_program("/image/bin/true");
  files_.add_directory("/image/tmp");
  files_.add_link("/image/home", "/var/home");
  const std::string keys = R"("root":"/image","read":"/home/me")";
  EXPECT_EQ(entries(keys), (Lines{"read /bin from /image/bin", "read /var/home/me from /home/me"}));
  EXPECT_FALSE(plan(keys)->own_base->shows("/usr"));
}

TEST_F(Planning, TheStandaloneBaseShowsNothingAndGrantsNothingUnasked) {
  base_ = standalone_view();
  EXPECT_FALSE(plan("")->program);
  EXPECT_EQ(plan("")->start, "/work");
  EXPECT_EQ(entries(R"("read":["/bin","src"],"write":["out","src"])"),
            (Lines{"read /usr/bin", "write_no_exec /work/out", "write /work/src"}));
  EXPECT_EQ(plan(R"("write":"absent")")->refusals,
            Lines{"WriteAndRead(/work/absent): No such file or directory"});
  EXPECT_TRUE(plan(R"("read":"/")")->entries.contains("/tmp"));
}

}  // namespace
}  // namespace ringfence
