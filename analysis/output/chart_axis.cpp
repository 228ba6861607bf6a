#include "output/chart_axis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"

namespace memlog {
namespace {

struct TimeUnit {
  const char* name;
  double ns;
};

TimeUnit unit_for(double step_ns, double end_ns) {
  if (step_ns > 30 * 60e9) return {"h", 3600e9};
  if (step_ns > 30e9) return {"min", 60e9};
  if (end_ns >= 2e9) return {"s", 1e9};
  return end_ns >= 2e6 ? TimeUnit{"ms", 1e6} : TimeUnit{"us", 1e3};
}

}  // namespace

double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::vector<uint64_t> ChartAxis::spikes() const {
  const auto ends = values(report_.total);
  std::vector<uint64_t> peaks = along_events() ? report_.total.event_step_peaks : report_.total.step_peaks;
  peaks.resize(ends.size());
  for (size_t step = 0; step < ends.size(); ++step) {
    if (peaks[step] <= ends[step] || (step > 0 && peaks[step] <= ends[step - 1])) peaks[step] = 0;
  }
  return peaks;
}

double ChartAxis::start() const { return along_events() ? 0 : static_cast<double>(report_.from.count()); }

double ChartAxis::length() const {
  const double step = along_events() ? static_cast<double>(report_.events_per_step)
                                     : static_cast<double>(report_.interval.count());
  return std::max(1.0, step * static_cast<double>(steps()));
}

double ChartAxis::position(Duration time, uint64_t events) const {
  const double value = along_events() ? static_cast<double>(events) : static_cast<double>(time.count());
  return std::clamp((value - start()) / length(), 0.0, 1.0);
}

std::vector<ChartAxis::Tick> ChartAxis::ticks(int most) const {
  const double least_step = std::max(1.0, length() / most);
  const TimeUnit unit = along_events() ? TimeUnit{"", 1} : unit_for(least_step, start() + length());
  const double step = round_step(least_step / unit.ns) * unit.ns;
  const double first = std::ceil(start() / step);
  std::vector<Tick> ticks;
  for (int i = 0; i < most && (first + i) * step <= start() + length(); ++i) {
    const double value = (first + i) * step;
    ticks.push_back({(value - start()) / length(),
                     along_events() || value == 0 ? format_short_count(static_cast<uint64_t>(value))
                                                  : fmt::format("{:.12g} {}", value / unit.ns, unit.name)});
  }
  return ticks;
}

}  // namespace memlog
