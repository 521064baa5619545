#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/wire/protocol.hpp"

#include "ringfence/job.hpp"

namespace ringfence {

CellKind cell_kind(const Job& job);

/// Turns jobs into requests for init, against the caller's directory and environment.
class LaunchPlanner {
 public:
  /// `environment` holds NAME=VALUE entries.
  LaunchPlanner(std::string directory, const std::vector<std::string>& environment);

  Launch plan(const Job& job) const;

 private:
  std::string absolute(std::string_view path) const;
  std::vector<std::string> absolute(const std::vector<std::string>& paths) const;
  std::vector<std::string> environment_for(const Job& job) const;
  StreamRoute output_route(const Job& job, const std::string& file) const;

  std::string directory_;
  std::map<std::string, std::string> all_variables_;
  std::map<std::string, std::string> default_variables_;
};

}  // namespace ringfence
