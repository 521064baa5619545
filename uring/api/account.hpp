#pragma once

#include "core/wire/requests.hpp"

namespace ringfence {

/// Asks the host's name services, which the shim and its jobs cannot reach.
Account own_account();

}  // namespace ringfence
