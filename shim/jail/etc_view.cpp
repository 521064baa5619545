#include "shim/jail/etc_view.hpp"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>

#include "core/egress/policy.hpp"
#include "core/os/os.hpp"
#include "core/policy/name_files.hpp"
#include "core/support/lookup.hpp"
#include "core/support/text.hpp"
#include "core/support/try.hpp"

namespace ringfence {
namespace {

/// Kept small: init holds the texts in memory, and its size counts in a program's `max_rss_bytes`.
constexpr std::size_t kLargestGenerated = 128U << 10U;
constexpr const char* kTrustDirectory = "/ringfence-trust";
constexpr const char* kSshConfig = "/etc/ssh/ssh_config";

/// Whether the job is given the caller's home, or dot files in it. If so, passwd must keep naming
/// that home, since programs such as ssh look for their settings (~/.ssh) through passwd.
bool has_settings_at_home(const View& view, const Launch& launch) {
  if (variable_of(launch, "HOME") || view.covering(launch.home) != nullptr) return true;
  const std::string dotted = join_path(launch.home, ".");
  for (auto each = view.entries.lower_bound(dotted);
       each != view.entries.end() && each->first.starts_with(dotted); ++each) {
    if (!view.of_tools.contains(each->first) && !is_within(*view.program, each->first)) return true;
  }
  return false;
}

void show_in_place_of_base(View& view, const ViewEntry& entry) {
  const ViewEntry* cover = view.covering(entry.destination);
  // A file that is granted by name stays as it is. A grant of all of /etc, as by --read /, does not
  // count as asking for the host's version.
  const bool is_as_in_base =
      cover == nullptr ||
      (cover->kind == EntryKind::host && cover->origin == Origin::grant &&
       cover->access == Access::read && cover->source.path == cover->destination &&
       parent_path(cover->destination) == "/");
  if (is_as_in_base) view.entries.emplace(entry.destination, entry);
}

}  // namespace

EtcView::EtcView(const HostTree& host, const Configure& config, const SandboxSpec& spec,
                 GeneratedFiles& store)
    : host_(host),
      store_(store),
      is_proxied_(spec.is_proxied()),
      ids_(spec.user.value_or(UserIds{geteuid(), getegid()})),
      account_(config.account) {
  if (!spec.user) return;
  const std::string group = std::to_string(ids_.group);
  account_ = {
      "ringfence:x:" + std::to_string(ids_.user) + ':' + group + "::" + kPrivateHome + ":/bin/sh",
      "ringfence:x:" + group + ':'};
}

bool EtcView::is_current() const {
  return std::ranges::all_of(consulted_, [&](const auto& each) {
    return each.second.matches(MetadataSnapshot::of_last_change(host_.root.get(), each.first));
  });
}

/// Finds a host file, and watches its path so that `is_current` notices a change or a new file.
/// Returns nothing unless every job could read the file anyway, so that a copy reveals nothing new.
/// Returns nothing for a very large file either, unless `of_any_size`.
Fallible<std::optional<FoundFile>> EtcView::consult(const std::string& path, bool of_any_size) {
  const auto watch = [&](const std::string& watched) {
    const MetadataSnapshot snapshot =
        MetadataSnapshot::of_last_change(host_.root.get(), from_root(watched));
    consulted_.emplace(from_root(watched), snapshot.is_fresh() ? MetadataSnapshot() : snapshot);
  };
  const HostFiles files = host_.files();
  auto place = find_file({files}, path);
  if (!place && !is_out_of_reach(place.error().code)) return place.error();
  if (!place) {
    if (const auto last = last_place_on({files}, path)) watch(last->path);
    return std::optional<FoundFile>();
  }
  watch(place->path);
  for (const auto& link : place->links) watch(link.first);
  if (!host_.base.shows(place->path)) return std::optional<FoundFile>();
  for (std::string_view part = place->path; part != "/"; part = parent_path(part)) {
    struct stat status {};
    RF_CHECK(checked(fstatat(host_.root.get(), from_root(std::string(part)).c_str(), &status, 0),
                     Stage::mount, "inspect", part));
    const mode_t needed = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    const bool is_large = !of_any_size && S_ISREG(status.st_mode) &&
                          std::cmp_greater(status.st_size, kLargestGenerated);
    if ((status.st_mode & needed) != needed || is_large) return std::optional<FoundFile>();
  }
  return std::optional(std::move(*place));
}

Fallible<std::optional<std::string>> EtcView::text_of(const std::string& path) {
  const auto place = RF_TRY(consult(path));
  if (!place || place->type != FileType::file) return std::optional<std::string>();
  return std::optional(RF_TRY(read_file(host_.root.get(), from_root(place->path))));
}

Fallible<> EtcView::generate(const std::string& path, const std::string& text) {
  const std::string real = RF_TRY(find_file({host_.files()}, path)).path;
  RF_CHECK(store_.put(real, text));
  entries_.push_back(GeneratedFiles::entry_for(real, FileType::file, real));
  return Ok{};
}

Fallible<> EtcView::generate_names(const Needs& needs) {
  const auto amend = [&](const std::string& path, auto change) -> Fallible<> {
    const auto text = RF_TRY(text_of(path));
    if (!text) return Ok{};
    const std::string changed = change(*text);
    return changed == *text ? Ok{} : generate(path, changed);
  };
  RF_CHECK(amend("/etc/passwd", [&](const std::string& text) {
    const std::string known = with_line_for(text, ids_.user, account_.passwd_line);
    return needs.private_home ? with_home(known, ids_.user, kPrivateHome) : known;
  }));
  RF_CHECK(amend("/etc/group", [&](const std::string& text) {
    return with_line_for(text, ids_.group, account_.group_line);
  }));
  if (is_proxied_) {
    RF_CHECK(amend("/etc/nsswitch.conf", with_hosts_from_dns));
    return generate_resolver(needs);
  }
  return amend("/etc/hosts",
               [&](const std::string& text) { return text + hosts_line_for(needs.hostname); });
}

/// A missing resolv.conf can stay missing, since resolvers then ask 127.0.0.1 by default.
Fallible<> EtcView::generate_resolver(const Needs& needs) {
  const std::array<std::pair<std::string, std::string>, 2> files{
      {{"/etc/resolv.conf", "nameserver 127.0.0.1\nsearch .\n"},
       {"/etc/hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost\n" + hosts_line_for(needs.hostname)}}};
  for (const auto& [path, text] : files) {
    const auto place = RF_TRY(consult(path, true));
    if (place && place->type == FileType::file) RF_CHECK(generate(path, text));
    if (!place) RF_CHECK(generate_link_target(path, text));
  }
  return Ok{};
}

/// For a symlink that leads out of the base, as Ubuntu's resolv.conf does into /run.
Fallible<> EtcView::generate_link_target(const std::string& path, const std::string& text) {
  const auto target = read_link(host_.root.get(), from_root(path));
  if (!target) return Ok{};
  const auto place = find_file({host_.files()}, path);
  const std::string real = place ? place->path : normal_path(join_path(parent_path(path), *target));
  if (host_.base.shows(real) || (place && place->type != FileType::file)) return Ok{};
  RF_CHECK(store_.put(real, text));
  (place ? entries_ : missing_on_host_)
      .push_back(GeneratedFiles::entry_for(real, FileType::file, real));
  for (const auto& link : place ? place->links : Links()) {
    if (!host_.base.shows(link.first)) links_.insert(link);
  }
  return Ok{};
}

Fallible<> EtcView::generate_ssh_includes(const std::string& config, int depth) {
  constexpr int kDeepest = 3;
  auto text = RF_TRY(text_of(config));
  if (!text) return Ok{};
  if (depth > 0) RF_CHECK(generate(config, *text));
  std::ranges::replace(*text, '\t', ' ');
  for (const std::string_view line : split(depth < kDeepest ? *text : std::string_view(), '\n')) {
    const auto words = split(line, ' ');
    if (words.empty() || strcasecmp(std::string(words[0]).c_str(), "include") != 0) continue;
    for (const std::string_view word : std::span(words).subspan(1)) {
      const std::string pattern = join_path(parent_path(kSshConfig), word);
      const auto directory = RF_TRY(consult(std::string(parent_path(pattern))));
      if (!directory || !directory->is_directory()) continue;
      for (const std::string& name : RF_TRY(host_.files().names_in(*directory))) {
        if (fnmatch(std::string(last_name(pattern)).c_str(), name.c_str(), FNM_PERIOD) == 0)
          RF_CHECK(generate_ssh_includes(join_path(directory->path, name), depth + 1));
      }
    }
  }
  return Ok{};
}

Fallible<> EtcView::add_to(View& view, const Launch& launch) {
  if (view.has_root()) return Ok{};
  Needs needs{!has_settings_at_home(view, launch), launch.job.hostname};
  if (is_proxied_) {
    needs.hostname = needs.hostname.empty() ? host_name() : needs.hostname;
    if (EgressPolicy::of(launch.job)->names_exactly(needs.hostname)) needs.hostname.clear();
  }
  if (met_ != needs || !is_current()) {
    met_.reset();
    consulted_.clear();
    entries_.clear();
    missing_on_host_.clear();
    links_.clear();
    RF_CHECK(generate_names(needs));
    RF_CHECK(generate_ssh_includes(kSshConfig, 0));
    met_ = std::move(needs);
  }
  for (const ViewEntry& entry : entries_) show_in_place_of_base(view, entry);
  for (const ViewEntry& entry : missing_on_host_) {
    if (view.leaves_alone(entry.destination)) view.entries.emplace(entry.destination, entry);
  }
  for (const auto& link : links_) {
    if (view.leaves_alone(link.first)) view.links.insert(link);
  }
  return Ok{};
}

Fallible<> EtcView::add_trust(View& view, const Launch& launch, std::span<const Fd> files) {
  const std::string bundle = join_path(kTrustDirectory, "certificates.pem");
  const std::string key_store = join_path(kTrustDirectory, "cacerts");
  RF_CHECK(store_.put_copy(bundle, files[0].get()));
  RF_CHECK(store_.put_copy(key_store, files[1].get()));
  view.entries.emplace(kTrustDirectory, GeneratedFiles::entry_for(
                                            kTrustDirectory, FileType::directory, kTrustDirectory));
  for (const std::string_view name : kTrustVariables)
    view.variables.push_back(std::string(name) + '=' + bundle);
  // Java prints a notice about this variable, so set it only if the JDK may have its own store.
  const bool has_own_root = view.has_root();
  if ((has_own_root || variable_of(launch, "JAVA_HOME")) &&
      EgressPolicy::of(launch.job)->may_open_tls())
    view.variables.push_back("JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=" + key_store);
  if (has_own_root) return Ok{};
  for (const char* usual : kSystemBundles) RF_CHECK(show_over(view, usual, bundle));
  for (const char* usual : {"/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts",
                            "/etc/pki/ca-trust/extracted/java/cacerts"})
    RF_CHECK(show_over(view, usual, key_store));
  return Ok{};
}

/// Shows the generated file `own` in place of the host's `usual`, if the host has that.
Fallible<> EtcView::show_over(View& view, const std::string& usual, const std::string& own) const {
  const auto place = find_file({host_.files()}, usual);
  if (!place && !is_out_of_reach(place.error().code)) return place.error();
  if (place && place->type == FileType::file && host_.base.shows(place->path))
    show_in_place_of_base(view, GeneratedFiles::entry_for(own, FileType::file, place->path));
  return Ok{};
}

}  // namespace ringfence
