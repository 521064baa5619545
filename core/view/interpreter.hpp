// Finds a program's interpreter from the first bytes of its file.
#pragma once

#include <string>
#include <string_view>

namespace ringfence {

/// The program on a script's #! line, or the loader that a binary asks for.
std::string interpreter_of(std::string_view head);
/// The program that runs a script, looking past `env`: "node" for "#!/usr/bin/env node".
std::string script_runner_of(std::string_view head);

}  // namespace ringfence
