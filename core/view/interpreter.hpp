// What runs a program, by the first bytes of its file.
#pragma once

#include <string>
#include <string_view>

namespace ringfence {

/// The program on a script's #! line, or the loader that a binary asks for.
std::string interpreter_of(std::string_view head);
/// The same for scripts alone, and where that is `env`, the name that it looks up.
std::string script_runner_of(std::string_view head);

}  // namespace ringfence
