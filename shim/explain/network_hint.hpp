#pragma once

#include <string>

#include "core/wire/gate_messages.hpp"

namespace ringfence {

/// For a job that failed. Empty if the proxy saw nothing amiss that `explain` does not list.
std::string network_hint(const GateAnswer& traffic, bool is_explained);

}  // namespace ringfence
