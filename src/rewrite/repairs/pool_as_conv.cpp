// A depthwise convolution with equal weights gives the mean of each window. An Lp pooling is a root of the mean of
// powers, times a constant; unlike their sum, the mean stays in the range of fp16.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/ranges.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// With the padding counted as zeros. The NPU has no depthwise kernel that is both dilated and strided, or dilated in
/// depth; those get zeros between their taps.
Value window_means(Editor& edit, Value x, Value pooled) {
  std::vector<Window> windows = windows_of(pooled);
  const double share = 1 / static_cast<double>(Dims(mapped(windows, &Window::kernel)).product());
  Dims gaps = Dims::filled(static_cast<int>(windows.size()), 1);
  if (windows.size() > 2 || std::ranges::max(windows, {}, &Window::stride).stride > 1) {
    for (int i = 0; i < gaps.size(); ++i) {
      windows[i].kernel = windows[i].span();
      std::swap(windows[i].dilation, gaps[i]);
    }
  }
  const Dims filters = joined({x->shape[1], 1}, Dims(mapped(windows, &Window::kernel)));
  std::vector<double> weights;
  for_each_point(Box::whole(filters), [&](const Dims& at) {
    const auto is_tap = [](std::int64_t place, std::int64_t gap) { return place % gap == 0; };
    weights.push_back(std::ranges::equal(at.sub(kFirstSpatialAxis), gaps, is_tap) ? share : 0);
  });
  NewAttributes attributes = window_attributes(windows);
  attributes.emplace_back("dilations", mapped(windows, &Window::dilation));
  attributes.emplace_back("group", x->shape[1]);
  return edit.op("Conv", {x, filters_for(edit, x, filters, std::move(weights))}, pooled->shape, attributes);
}

/// For each window, its taps over those that count.
std::vector<double> padding_factors(Value pooled) {
  const bool counts_padding = pooled->attributes().integer("count_include_pad", 0) != 0;
  std::vector<double> factors{1};
  for (const Window& window : windows_of(pooled)) {
    const auto counts = [&](std::int64_t place) {
      return counts_padding ? place < window.input + window.after : place >= 0 && place < window.input;
    };
    std::vector<double> longer;
    for (const double factor : factors) {
      for (std::int64_t out = 0; out < window.output; ++out) {
        const auto counted = std::max<std::int64_t>(1, std::ranges::count_if(window.taps(out), counts));
        longer.push_back(factor * static_cast<double>(window.kernel) / static_cast<double>(counted));
      }
    }
    factors = longer;
  }
  return factors;
}

Value average_as_conv(Editor& edit, Value value, const Context& context) {
  const Value x = value->input(0);
  const Value means = window_means(edit, x, value);
  const std::vector<double> factors = padding_factors(value);
  if (std::ranges::max(factors) == 1) return means;
  Formula f(edit, value, context);
  return f.result(f.of(means) * f.constant(value->shape.sub(kFirstSpatialAxis), factors));
}

Value norm_by_means(Editor& edit, Value value, const Context& context) {
  const auto p = static_cast<double>(value->attributes().integer("p", 2));
  const Value x = value->input(0);
  const auto taps = static_cast<double>(Dims(mapped(windows_of(value), &Window::kernel)).product());
  const bool is_global = value->is("GlobalLpPool");
  Formula f(edit, value, context);
  const Term operand = f.of(is_global ? edit.reshape(x, around(x->shape, 1)) : x);
  const Term powers = power(p == 2 ? operand : abs(operand), p);
  const Term means = is_global ? reduced("ReduceMean", powers, {2})
                               : f.computed(window_means(edit, powers.value, value), {{0, powers.range().high}});
  return edit.reshape(f.result(power(means, 1 / p) * std::pow(taps, 1 / p)), value->shape);
}

Value pool_by_conv(Editor& edit, Value value, const Context& context) {
  if (value->fixed) return nullptr;
  if (value->is("LpPool") || value->is("GlobalLpPool")) return norm_by_means(edit, value, context);
  return value->is("AveragePool") ? average_as_conv(edit, value, context) : nullptr;
}

}  // namespace

Rewrite pool_as_conv() {
  return {.name = "pool-as-conv",
          .summary = "write an average or an Lp pooling as a depthwise convolution",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves a dilated AveragePool, GlobalLpPool, and most forms of LpPool to the CPU.",
          .apply = one_repair<pool_by_conv>};
}

}  // namespace hexfit::rewrite::restate
