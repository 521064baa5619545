#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/metadata_snapshot.hpp"
#include "core/wire/requests.hpp"
#include "shim/mounts/generated_files.hpp"

namespace ringfence {

/// Generates replacements for the files in /etc that would mislead a job. The host's passwd names a
/// home that the job lacks, and may not list the job's user. ssh refuses an included config file
/// unless root or the user owns it, and in a user namespace root's files belong to nobody. With
/// `allow`, every DNS query must go to the proxy.
class EtcView {
 public:
  EtcView(const HostTree& host, const Configure& config, const SandboxSpec& spec,
          GeneratedFiles& store);

  Fallible<> add_to(View& view, const Launch& launch);
  /// Adds the proxy's certificate files to the view, and also mounts them over the system's.
  Fallible<> add_trust(View& view, const Launch& launch, std::span<const Fd> files);

 private:
  /// What the generated files depend on, besides the host's files.
  struct Needs {
    bool private_home = false;
    std::string hostname;  ///< The name to add to /etc/hosts.
    bool operator==(const Needs&) const = default;
  };

  bool is_current() const;
  Fallible<std::optional<FoundFile>> consult(const std::string& path, bool of_any_size = false);
  Fallible<std::optional<std::string>> text_of(const std::string& path);
  Fallible<> generate(const std::string& path, const std::string& text);
  Fallible<> generate_names(const Needs& needs);
  Fallible<> generate_resolver(const Needs& needs);
  Fallible<> generate_link_target(const std::string& path, const std::string& text);
  Fallible<> show_over(View& view, const std::string& usual, const std::string& own) const;
  Fallible<> generate_ssh_includes(const std::string& config, int depth);

  const HostTree& host_;
  GeneratedFiles& store_;
  bool is_proxied_;
  UserIds ids_;
  Account account_;
  std::optional<Needs> met_;
  std::map<std::string, MetadataSnapshot> consulted_;
  std::vector<ViewEntry> entries_;
  std::vector<ViewEntry> missing_on_host_;  // These have no mount point inside a grant.
  Links links_;                             // The way to those entries, outside the base.
};

}  // namespace ringfence
