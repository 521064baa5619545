#pragma once

#include <string>

#include "tools/cli/command.hpp"

namespace ringfence {

std::string overview_help();
std::string command_help(const Usage& usage);

/// The file that the installation needs under this name: "ringfence.1", "ringfence-run.1" and so
/// on, or a completion script for "bash", "zsh" or "fish".
Result<std::string> generate_file(std::string_view name);

}  // namespace ringfence
