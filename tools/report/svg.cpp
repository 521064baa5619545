#include "tools/report/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/support/hash_set.hpp"
#include "core/support/text.hpp"
#include "tools/io/console.hpp"
#include "tools/report/formats.hpp"

namespace ringfence {
namespace {

constexpr double kLeftMargin = 84;
constexpr double kRightMargin = 24;
constexpr double kTopMargin = 12;
constexpr double kLegendTop = kTopMargin + Plot::kHeight + 66;
constexpr double kLegendRow = 20;
/// The width of a letter in the legend, rounded up, since the reader's font is not known.
constexpr double kLetterWidth = 7.2;
/// Where the values of an axis end, if it has a band.
constexpr double kBeforeBand = 0.9;
constexpr double kBandStart = 0.92;

std::string svg_line(PlotPoint from, PlotPoint to, std::string_view attributes) {
  return fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" {}/>)"
                     "\n",
                     from.x, from.y, to.x, to.y, attributes);
}

std::string svg_text(PlotPoint at, std::string_view anchor, std::string_view text,
                     std::string_view attributes = {}) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" {}>{}</text>)"
                     "\n",
                     at.x, at.y, anchor, attributes, xml_text(text));
}

std::string upright_at(PlotPoint at) {
  return fmt::format(R"x(transform="rotate(-90 {:.1f} {:.1f})")x", at.x, at.y);
}

std::string stroke_of(const PlotStyle& style) {
  constexpr std::array kDashes{"none", "7 3", "2 2", "9 3 2 3", "4 4"};
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="1.6" stroke-dasharray="{}")",
                     style.colour, kDashes.at(style.shape % kDashes.size()));
}

std::string svg_marker(PlotPoint at, const PlotStyle& style, std::string_view tooltip) {
  // A circle, a square, a triangle, a diamond, a triangle on its tip, and a cross.
  constexpr std::array kOutlines{"m-3.3 0a3.3 3.3 0 1 0 6.6 0a3.3 3.3 0 1 0-6.6 0z",
                                 "m-3-3h6v6h-6z",
                                 "m0-4.2l3.9 7h-7.8z",
                                 "m0-4.2l4.2 4.2l-4.2 4.2l-4.2-4.2z",
                                 "m0 4.2l3.9-7h-7.8z",
                                 "m-1.2-4h2.4v2.8h2.8v2.4h-2.8v2.8h-2.4v-2.8h-2.8v-2.4h2.8z"};
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}" fill="{}">{}</path>)"
                     "\n",
                     at.x, at.y, kOutlines.at(style.shape % kOutlines.size()), style.colour,
                     tooltip.empty() ? "" : "<title>" + xml_text(tooltip) + "</title>");
}

}  // namespace

std::string colour_for(std::string_view name) {
  const std::uint64_t hash = hash_text(name) >> 16U;
  const double hue = static_cast<double>(hash % 360) * std::numbers::pi / 180;
  // These are coordinates in Oklab, where equal steps look equal. Each is dark enough for paper.
  const double lightness = 0.42 + 0.14 * static_cast<double>(hash / 360 % 3);
  const double a = 0.15 * std::cos(hue);
  const double b = 0.15 * std::sin(hue);
  const double l = std::pow(lightness + 0.3963 * a + 0.2158 * b, 3);
  const double m = std::pow(lightness - 0.1056 * a - 0.0639 * b, 3);
  const double s = std::pow(lightness - 0.0895 * a - 1.2915 * b, 3);
  std::string colour = "#";
  for (const double light :
       {4.0767 * l - 3.3077 * m + 0.2310 * s, -1.2684 * l + 2.6098 * m - 0.3413 * s,
        -0.0042 * l - 0.7034 * m + 1.7076 * s})
    colour += fmt::format("{:02x}", std::lround(255 * std::pow(std::clamp(light, 0.0, 1.0), 0.45)));
  return colour;
}

PlotAxis PlotAxis::linear(double high, bool whole) {
  constexpr double kMostTicks = 8;
  double step = std::pow(10, std::floor(std::log10(high / kMostTicks)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if (high / step > kMostTicks) step *= factor;
  }
  if (whole) step = std::max(step, 1.0);
  PlotAxis axis;
  axis.high_ = high * 1.06;
  for (int tick = 0; tick * step <= axis.high_; ++tick) axis.ticks.push_back(tick * step);
  return axis;
}

PlotAxis PlotAxis::logarithmic(double low, double high) {
  PlotAxis axis;
  axis.is_logarithmic_ = true;
  const auto first = static_cast<int>(std::floor(std::log10(low / 1.1)));
  axis.low_ = std::pow(10, first);
  // Leave room above the highest value for the name of a limit.
  axis.high_ = high * std::pow(high / axis.low_, 0.06);
  for (int power = first; std::pow(10, power) <= axis.high_; ++power) {
    for (const double factor : {1.0, 2.0, 5.0}) {
      const double tick = factor * std::pow(10, power);
      if (tick <= axis.high_ && (factor == 1 || axis.high_ < 100 * axis.low_))
        axis.ticks.push_back(tick);
    }
  }
  return axis;
}

double PlotAxis::place_of(double value) const {
  const double place = is_logarithmic_ ? std::log(value / low_) / std::log(high_ / low_)
                                       : (value - low_) / (high_ - low_);
  return place * (band.empty() ? 1 : kBeforeBand);
}

Plot::Plot(std::string_view title, double width, const PlotAxis& x, const PlotAxis& y)
    : title_(title), width_(width), legend_end_{kLeftMargin, kLegendTop} {
  add_axis(x, true);
  add_axis(y, false);
  shapes_ +=
      fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="none" stroke="#333333"/>)"
                  "\n",
                  kLeftMargin, kTopMargin, width_, kHeight);
}

PlotPoint Plot::pixel_of(PlotPoint place) const {
  return {kLeftMargin + place.x * width_, kTopMargin + (1 - place.y) * kHeight};
}

void Plot::add_axis(const PlotAxis& axis, bool is_x) {
  const auto pixel = [&](double along, double over) {
    return pixel_of(is_x ? PlotPoint{along, over} : PlotPoint{over, along});
  };
  const auto add_name = [&](double place, const std::string& name, std::string_view anchor) {
    const PlotPoint at = pixel(place, 0);
    shapes_ += is_x ? svg_text({at.x, at.y + 17}, anchor, name)
                    : svg_text({at.x - 6, at.y + 4}, "end", name);
  };
  for (const double tick : axis.ticks) {
    const double place = axis.place_of(tick);
    shapes_ += svg_line(pixel(place, 0), pixel(place, 1), R"(stroke="#e4e4e4")");
    add_name(place, fmt::format("{:.10g}", tick), "middle");
  }
  if (!axis.band.empty()) {
    shapes_ += svg_line(pixel(kBandStart, 0), pixel(kBandStart, 1), R"(stroke="#333333")");
    add_name(is_x ? kBandStart - 0.01 : PlotAxis::kBandPlace, axis.band, "start");
  }
  const PlotPoint middle = pixel(0.5, 0);
  const PlotPoint at = is_x ? PlotPoint{middle.x, middle.y + 39} : PlotPoint{18, middle.y};
  shapes_ +=
      svg_text(at, "middle", axis.title, R"(font-size="13" )" + (is_x ? "" : upright_at(at)));
}

void Plot::add_line(const std::vector<PlotPoint>& points, const PlotStyle& style) {
  shapes_ += "<polyline points=\"";
  for (const PlotPoint& point : points)
    shapes_ += fmt::format("{:.1f},{:.1f} ", pixel_of(point).x, pixel_of(point).y);
  shapes_ += "\" " + stroke_of(style) + "/>\n";
}

void Plot::add_marker(PlotPoint at, const PlotStyle& style, std::string_view tooltip) {
  shapes_ += svg_marker(pixel_of(at), style, tooltip);
}

void Plot::add_count(PlotPoint at, std::size_t count) {
  const PlotPoint marker = pixel_of(at);
  shapes_ += svg_text({marker.x - 4, marker.y - 4}, "end", std::to_string(count),
                      R"(class="count" font-size="9")");
}

void Plot::add_limit(double place, bool is_upright, std::string_view name) {
  const PlotPoint from = pixel_of(is_upright ? PlotPoint{place, 0} : PlotPoint{0, place});
  const PlotPoint to = pixel_of(is_upright ? PlotPoint{place, 1} : PlotPoint{1, place});
  shapes_ += svg_line(from, to, R"(class="limit" stroke="#555555" stroke-dasharray="6 4")");
  const PlotPoint at =
      is_upright ? PlotPoint{from.x - 5, from.y - 6} : PlotPoint{from.x + 6, from.y - 5};
  shapes_ += svg_text(at, "start", name, R"(fill="#555555" )" + (is_upright ? upright_at(at) : ""));
}

void Plot::add_diagonal() {
  shapes_ += svg_line(pixel_of({0, 0}), pixel_of({1, 1}), R"(stroke="#999999")");
}

void Plot::add_to_legend(std::string_view name, const PlotStyle& style, bool has_line) {
  const double symbol = has_line ? 34 : 14;
  const std::string text = shortened(name, static_cast<std::size_t>((width_ - symbol) / 6));
  const double width = symbol + static_cast<double>(characters_in(text)) * kLetterWidth + 12;
  if (legend_end_.x > kLeftMargin && legend_end_.x + width > kLeftMargin + width_ + kRightMargin)
    legend_end_ = {kLeftMargin, legend_end_.y + kLegendRow};
  const auto [x, y] = legend_end_;
  if (has_line) shapes_ += svg_line({x, y - 4}, {x + symbol - 6, y - 4}, stroke_of(style));
  shapes_ += svg_marker({x + (symbol - 6) / 2, y - 4}, style, {});
  shapes_ += svg_text({x + symbol, y}, "start", text, R"(class="legend")");
  legend_end_.x += width;
}

std::string Plot::finish() const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" )"
      R"(role="img" aria-label="{2}" font-family="sans-serif" font-size="12" fill="#111111">)"
      "\n"
      R"(<rect width="{0}" height="{1}" fill="#ffffff"/>)"
      "\n{3}</svg>\n",
      kLeftMargin + width_ + kRightMargin, legend_end_.y + 10, xml_text(title_), shapes_);
}

}  // namespace ringfence
