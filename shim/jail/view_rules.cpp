#include "shim/jail/view_rules.hpp"

#include <cerrno>

#include "core/os/host_files.hpp"
#include "core/support/try.hpp"
#include "shim/mounts/entry_mount.hpp"

namespace ringfence {
namespace {

Fallible<> allow_path(const Ruleset& ruleset, int root, const std::string& path, Rights rights,
                      bool is_directory) {
  return ruleset.allow(RF_TRY(open_without_links(root, path)).get(), rights, is_directory);
}

bool is_near_devices(std::string_view path) { return path.starts_with("/dev"); }

Fallible<> allow_base(const Ruleset& ruleset, const SandboxMounts& mounts, const BaseView& base,
                      const View& view) {
  const int root = mounts.job_root();
  // One rule on /dev serves all the devices, unless a grant there would gain its rights too.
  const auto in_dev = view.entries.lower_bound("/dev");
  const bool shared = in_dev != view.entries.end() && is_near_devices(in_dev->first);
  for (const ViewEntry& entry : base.entries) {
    const std::string& path = entry.destination;
    // An empty stream is opened before the job has its own root, and so lies in another /dev.
    const bool may_be_stream = path == "/dev/null" && mounts.has_job_mounts();
    if (entry.kind == EntryKind::device && (shared || may_be_stream)) {
      RF_CHECK(allow_path(ruleset, root, path, Rights::device, false));
    } else if (entry.kind == EntryKind::terminals && view.covering(path) == nullptr) {
      RF_CHECK(allow_path(ruleset, root, shared ? path : "/dev", Rights::device, true));
    } else if (entry.is_scratch() && view.covering(path) == nullptr) {
      RF_CHECK(ruleset.allow(mounts.scratch_directory(path), Rights::scratch, true));
    }
  }
  for (const std::string& device : base.open_devices) {
    if (view.covering(device) == nullptr) continue;
    auto allowed = allow_path(ruleset, root, device, Rights::device, false);
    if (!allowed && allowed.error().code != ENOENT) return allowed;
  }
  return Ok{};
}

}  // namespace

Fallible<> allow_mounted_view(const Ruleset& ruleset, const SandboxMounts& mounts,
                              const BaseView& base, const View& view) {
  const int root = mounts.job_root();
  RF_CHECK(ruleset.allow(root, Rights::read, true));
  RF_CHECK(allow_base(ruleset, mounts, base, view));
  for (const auto& [path, entry] : view.entries) {
    if (entry.kind == EntryKind::host && entry.source.type == FileType::other)
      RF_CHECK(allow_path(ruleset, root, path, Rights::connect, false));
    if (!entry.takes_writes()) continue;
    RF_CHECK(allow_path(ruleset, root, path, entry.is_writable() ? Rights::write : Rights::scratch,
                        mount_point_for(entry).type == Node::Type::directory));
  }
  return Ok{};
}

RulesetKey RulesetKey::of(const View& view, const SandboxMounts& mounts) {
  RulesetKey key{mounts.scratch_mounts()};
  for (const auto& [path, entry] : view.entries) {
    // An input file needs no rule of its own, and its mount hides nothing that has a rule.
    if (is_input_file(entry) && !is_near_devices(path)) continue;
    key.mounts.emplace_back(path, entry.kind, entry.access, mounts.identity_at(path));
  }
  return key;
}

}  // namespace ringfence
