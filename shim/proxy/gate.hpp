#pragma once

#include "shim/proxy/passage.hpp"

namespace ringfence {

/// Serves the jobs of one cell, one after another, until its link ends. It has the calling thread
/// to itself, so a job that floods it delays no other.
void keep_gate(Fd link, ProxyServices& services);

/// Answers a cell's first job with this, in place of serving it.
void turn_cell_away(int link, const Fault& why);

}  // namespace ringfence
