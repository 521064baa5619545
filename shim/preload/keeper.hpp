// A template must be outside the sandbox's PID namespace, where no job can name it, and init cannot
// start a process there. So a sandbox for jobs with `preload` has a second PID namespace around it.
// Its first process, the keeper, is the parent of both init and the template.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shim/jail/host.hpp"
#include "shim/spawn/limits.hpp"

namespace ringfence {

/// The part of a `SpawnPlan` that a template's forks inherit from it.
struct TemplatePlan {
  std::string program;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::vector<ResourceLimit> limits;
  std::optional<unsigned> umask;
  bool aslr = true;

  bool operator==(const TemplatePlan&) const = default;
};

/// Init's end of its socket to the keeper.
class KeeperLink {
 public:
  /// Call in the first process of a new sandbox. That process becomes the keeper, and the call
  /// returns in its child, which is PID 1 of a further namespace.
  static Fallible<KeeperLink> split(Host& host, const SandboxSpec& spec);

  /// Starts a template in init's root and namespaces, and returns a socket to it.
  Fallible<Fd> start(const TemplatePlan& plan, int proc) const;
  /// Gives the template init's present root, and lets it run until it stops itself.
  Fallible<> resume() const;
  /// Returns once the template is gone.
  void end() const;

  /// Readable when the template has stopped or died.
  int descriptor() const { return socket_.get(); }
  /// Reads that event. True if the template has stopped.
  bool has_stopped() const;

 private:
  explicit KeeperLink(Fd socket) : socket_(std::move(socket)) {}
  Fallible<Fd> await_answer() const;

  Fd socket_;
};

}  // namespace ringfence
