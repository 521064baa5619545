#include "shim/mounts/mount_queue.hpp"

#include <linux/mount.h>
#include <sys/syscall.h>

#include <algorithm>

#include "core/os/os.hpp"
#include "core/support/path.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// How many mounts are copied in one visit to the host, and so how many descriptors that takes.
constexpr std::size_t kMountsPerVisit = 32;
/// Fewer would not repay the copy of their directory.
constexpr std::size_t kFewestToBind = 8;

/// The input files at the start that come from one directory and go to one.
EntrySpan leading_inputs(EntrySpan entries) {
  const ViewEntry& first = *entries.front();
  const auto end = std::ranges::find_if_not(entries, [&](const ViewEntry* entry) {
    return is_input_file(*entry) &&
           parent_path(entry->source.path) == parent_path(first.source.path) &&
           parent_path(entry->destination) == parent_path(first.destination);
  });
  return {entries.begin(), end};
}

/// From the root to the working directory. A bind has its source's flags, so each takes one call.
Fallible<> bind_each(int sources, int points, EntrySpan inputs) {
  RF_CHECK(make_root(sources));
  RF_CHECK(checked(fchdir(points), Stage::mount, "enter a directory of mount points"));
  for (const ViewEntry* input : inputs) {
    const char* source = input->source.path.c_str() + input->source.path.rfind('/');
    const char* point = input->destination.c_str() + input->destination.rfind('/') + 1;
    if (syscall(SYS_mount, source, point, nullptr, MS_BIND, nullptr) != 0)
      return blame_entry(*input, os_error(Stage::mount, "mount", input->source.path));
  }
  return Ok{};
}

class MountQueue {
 public:
  MountQueue(const HostTree& host, const RootTree& sandbox, InputSources& sources,
             const MountSupply& supply, MountTarget& target)
      : host_(host), sandbox_(sandbox), sources_(sources), supply_(supply), target_(target) {}

  Fallible<> add_singly(EntrySpan entries) {
    while (!entries.empty()) {
      const std::size_t count = std::min(entries.size(), kMountsPerVisit);
      RF_CHECK(add_some(entries.first(count)));
      entries = entries.subspan(count);
    }
    return Ok{};
  }

  Fallible<> bind_inputs(EntrySpan inputs) {
    auto points = target_.directory_for(inputs);
    if (!points) return blame_entry(*inputs[0], points.error());
    const Fd sources = *points
                           ? RF_TRY(sources_.open(host_, sandbox_,
                                                  std::string(parent_path(inputs[0]->source.path))))
                           : Fd();
    if (!sources) return add_singly(inputs);
    const Fallible<> bound = bind_each(sources.get(), points->get(), inputs);
    RF_CHECK(make_root(sandbox_.root.get()));
    RF_CHECK(bound);
    target_.note_bound(inputs);
    return Ok{};
  }

 private:
  Fallible<> add_some(EntrySpan entries) {
    std::vector<Fd> copies(entries.size());
    std::optional<HostVisit> visit;
    for (std::size_t index = 0; index < entries.size(); ++index) {
      const ViewEntry& entry = *entries[index];
      if (!is_from_host(entry) || entry.access == Access::none || entry.origin == Origin::base)
        continue;
      if (!visit) visit.emplace(RF_TRY(host_.visit()));
      auto copy = make_mount(entry, supply_);
      if (!copy) return blame_entry(entry, copy.error());
      copies[index] = std::move(*copy);
    }
    visit.reset();
    for (std::size_t index = 0; index < entries.size(); ++index) {
      if (auto added = target_.add(*entries[index], std::move(copies[index])); !added)
        return blame_entry(*entries[index], added.error());
    }
    return Ok{};
  }

  const HostTree& host_;
  const RootTree& sandbox_;
  InputSources& sources_;
  const MountSupply& supply_;
  MountTarget& target_;
};

}  // namespace

Fault blame_entry(const ViewEntry& entry, const Fault& fault) {
  const std::string what = entry.kind == EntryKind::overlay ? "cannot overlay "
                           : entry.origin == Origin::grant  ? "cannot grant "
                                                            : "cannot give the job ";
  Fault error = within(what + quote(entry.destination), fault);
  // The mounts are the job's own, so no other job's end would make room.
  if (error.code == ENOSPC) error.scope = Scope::job;
  return error;
}

Fallible<> mount_all(const HostTree& host, const RootTree& sandbox, InputSources& sources,
                     const MountSupply& supply, EntrySpan entries, MountTarget& target) {
  MountQueue queue(host, sandbox, sources, supply, target);
  std::size_t passed = 0;
  while (passed < entries.size()) {
    const EntrySpan inputs = leading_inputs(entries.subspan(passed));
    if (inputs.size() < kFewestToBind) {
      passed += std::max<std::size_t>(inputs.size(), 1);
      continue;
    }
    RF_CHECK(queue.add_singly(entries.first(passed)));
    RF_CHECK(queue.bind_inputs(inputs));
    entries = entries.subspan(std::exchange(passed, 0) + inputs.size());
  }
  return queue.add_singly(entries);
}

}  // namespace ringfence
