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

/// The files of /etc that would mislead a job as the host has them. passwd names a home that the
/// job lacks, and may not know its user. ssh refuses what it includes unless root or the user owns
/// it, and root's files are nobody's here. With `allow`, every name must be asked of the proxy.
class EtcView {
 public:
  EtcView(const HostTree& host, const Configure& config, const SandboxSpec& spec,
          GeneratedFiles& store);

  Fallible<> add_to(View& view, const Launch& launch);
  /// Shows the proxy's files of certificates, also in place of the system's.
  Fallible<> add_trust(View& view, const Launch& launch, std::span<const Fd> files);

 private:
  /// What the texts depend on, besides the host's files.
  struct Needs {
    bool private_home = false;
    std::string hostname;  ///< To add to /etc/hosts.
    bool operator==(const Needs&) const = default;
  };

  bool is_current() const;
  Fallible<std::optional<Place>> consult(const std::string& path, bool of_any_size = false);
  Fallible<std::optional<std::string>> text_of(const std::string& path);
  Fallible<> generate(const std::string& path, const std::string& text);
  Fallible<> generate_names(const Needs& needs);
  Fallible<> generate_resolver(const Needs& needs);
  Fallible<> generate_ssh_includes(const std::string& config, int depth);

  const HostTree& host_;
  GeneratedFiles& store_;
  bool is_proxied_;
  UserIds ids_;
  Account account_;
  std::optional<Needs> met_;
  std::map<std::string, MetadataSnapshot> consulted_;
  std::vector<ViewEntry> entries_;
};

}  // namespace ringfence
