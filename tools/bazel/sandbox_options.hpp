// The command line of Bazel's linux-sandbox, versions 4 to 9.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/arguments.hpp"

namespace ringfence {

struct BindMount {
  std::string source;
  std::string target;
};

struct SandboxOptions {
  /// An argument `@FILE` is replaced by the lines of that file.
  static Result<SandboxOptions> parse(const Words& words);

  std::string working_directory;    ///< -W
  std::size_t timeout_seconds = 0;  ///< -T; 0 for none.
  std::size_t grace_seconds = 0;    ///< -t
  bool stops_on_sigint = false;     ///< -i
  std::string stdout_path;          ///< -l
  std::string stderr_path;          ///< -L
  Words writable;                   ///< -w
  Words in_memory;                  ///< -e
  std::vector<BindMount> mounts;    ///< -M and -m
  std::string statistics_path;      ///< -S
  bool is_localhost = false;        ///< -H
  bool has_no_network = false;      ///< -n
  bool has_only_loopback = false;   ///< -N
  bool is_root = false;             ///< -R
  bool is_nobody = false;           ///< -U
  bool is_in_tty_group = false;     ///< -P
  bool debugs = false;              ///< -D
  std::string debug_path;           ///< The value of -D, which it has since Bazel 7.
  bool is_persistent = false;       ///< -p
  Words cgroups;                    ///< -C
  std::string root;                 ///< -h
  Words command;
};

extern const std::string_view kSandboxHelp;

}  // namespace ringfence
