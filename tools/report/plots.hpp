// The plots of a study, as SVG. The HTML page and --svg show the same ones.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tools/report/study.hpp"

namespace ringfence {

std::string cactus_plot(const Study& study);
/// `across` and `up` are columns of the study.
std::string scatter_plot(const Study& study, std::size_t across, std::size_t up);
/// The pairs of columns that get a scatter plot.
std::vector<std::pair<std::size_t, std::size_t>> pairs_to_compare(const Study& study);

/// Saves cactus.svg and a scatter-A-B.svg for each pair. The directory is made if it is missing.
Status save_plots(const Study& study, const std::string& directory);

}  // namespace ringfence
