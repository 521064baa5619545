// Draws plots as SVG. It uses only plain shapes and attributes, which every converter to PDF knows.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace ringfence {

/// A colour that depends on the name alone, so a tool has the same one in every plot of a paper.
std::string colour_for(std::string_view name);

/// Maps values to places from 0 to 1.
class PlotAxis {
 public:
  /// From 0 to at least `high`. With `whole`, its ticks are whole numbers.
  static PlotAxis linear(double high, bool whole);
  static PlotAxis logarithmic(double low, double high);

  double place_of(double value) const;

  std::string title;
  std::vector<double> ticks;
  /// If set, the axis ends in a band with this name, for what has no value.
  std::string band;
  static constexpr double kBandPlace = 0.96;

 private:
  double low_ = 0;
  double high_ = 1;
  bool is_logarithmic_ = false;
};

struct PlotPoint {
  double x = 0;
  double y = 0;
};

struct PlotStyle {
  std::string colour;
  std::size_t shape = 0;  ///< Chooses the marker and the dashes, which tell lines apart in print.
};

/// Places are from 0 to 1, from the lower left corner.
class Plot {
 public:
  static constexpr double kHeight = 340;

  Plot(std::string_view title, double width, const PlotAxis& x, const PlotAxis& y);

  void add_line(const std::vector<PlotPoint>& points, const PlotStyle& style);
  void add_marker(PlotPoint at, const PlotStyle& style, std::string_view tooltip = {});
  /// Writes a number beside a marker.
  void add_count(PlotPoint at, std::size_t count);
  /// A dashed line across the plot, with its name. It is upright if it marks a place on the x axis.
  void add_limit(double place, bool is_upright, std::string_view name);
  void add_diagonal();
  void add_to_legend(std::string_view name, const PlotStyle& style, bool has_line);
  std::string finish() const;

 private:
  PlotPoint pixel_of(PlotPoint place) const;
  void add_axis(const PlotAxis& axis, bool is_x);

  std::string title_;
  double width_;
  std::string shapes_;
  PlotPoint legend_end_;
};

}  // namespace ringfence
