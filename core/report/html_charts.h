#pragma once

#include "core/report/report.h"

namespace ckptview {

/// Makes any bytes plain text, fit for an element's content or a quoted attribute.
std::string htmlEscaped(std::string_view text);

/// One inline <svg> element each. Their classes are styled by the page, for light and dark.
std::string toSvg(const LineChart& chart, bool isWide);
std::string toSvg(const HeatChart& chart);
std::string toSvg(const CurveChart& chart);
std::string toSvg(const LayerMap& map);
std::string toSvg(const Treemap& map);
std::string toSvg(const Magnitudes& magnitudes);

} // namespace ckptview
