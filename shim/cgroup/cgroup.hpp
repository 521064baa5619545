#pragma once

#include <map>
#include <optional>
#include <string>

#include "shim/cgroup/cgroup_host.hpp"

namespace ringfence {

/// One cgroup of a sandbox's. It keeps each file open that it has used, since every job uses the
/// same.
class Cgroup {
 public:
  Cgroup(const Hierarchy& hierarchy, std::uint64_t sandbox)
      : hierarchy_(hierarchy), name_(job_cgroup_name(sandbox)) {}
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup();

  Fallible<> create();
  const Hierarchy& hierarchy() const { return hierarchy_; }
  std::string path() const { return hierarchy_.directory->path() + '/' + name_; }
  bool is_v2() const { return hierarchy_.is_v2; }
  /// Writing "0" to it moves the writer in.
  int entrance() const { return entrance_.get(); }

  /// `name` is a literal. It is open for writing too where the kernel allows that.
  Fallible<int> file(const char* name);
  Fallible<> set(const char* name, std::string_view text);
  /// The number in a file, or the one after `label` in it.
  std::optional<std::uint64_t> number(const char* name, std::string_view label = {});

 private:
  const Hierarchy& hierarchy_;
  std::string name_;
  bool exists_ = false;
  Fd directory_;
  Fd entrance_;
  std::map<std::string_view, Fd> files_;
};

}  // namespace ringfence
