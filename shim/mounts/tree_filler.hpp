#pragma once

#include "shim/mounts/hidden_mounts.hpp"
#include "shim/mounts/tree_builder.hpp"

namespace ringfence {

/// Puts a view's entries in the trees that are built for one job, one tree after another.
class TreeFiller final : MountTarget {
 public:
  TreeFiller(const HostTree& host, const RootTree& sandbox, InputSources& sources,
             HiddenMounts& hidden, Stagings& stagings, MountSupply supply)
      : host_(host),
        sandbox_(sandbox),
        sources_(sources),
        hidden_(hidden),
        stagings_(stagings),
        supply_(supply) {}

  TreeBuilder& begin(int root, const std::string& top, TreeBuilder::Ground ground);
  /// Begins with a `staging` entry, on the sandbox's tree. `top` gets its mount, even on an error.
  Fallible<> begin_subtree(const ViewEntry& entry, Fd& top);
  Fallible<> attach(const ViewEntry& entry, const Fd& mount);
  /// Adds all that lies beneath `top`, and finishes the tree.
  Fallible<> fill(const View& view, const std::string& top);

 private:
  Fallible<> add(const ViewEntry& entry, Fd copy) override;
  Fallible<Fd> directory_for(EntrySpan inputs) override {
    return builder_->make_new_points(inputs);
  }
  void note_bound(EntrySpan /*inputs*/) override {}

  Fallible<Fd> overlay_aside(const Fd& lower);
  Fallible<Fd> staging_mount(const ViewEntry& entry, Fd& old);
  Fallible<> carry_neighbours(const ViewEntry& entry, Fd old);
  Fallible<> add_links(const View& view, const Links& links, const std::string& top);

  const HostTree& host_;
  const RootTree& sandbox_;
  InputSources& sources_;
  HiddenMounts& hidden_;
  Stagings& stagings_;
  MountSupply supply_;
  int root_ = -1;
  std::optional<TreeBuilder> builder_;
  /// Each staging that is mounted, with its overlay if it has one. It may be seen at several
  /// places.
  std::map<std::string, Fd> mounted_stagings_;
};

}  // namespace ringfence
