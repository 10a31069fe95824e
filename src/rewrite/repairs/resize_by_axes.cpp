// Every Resize is separable: along each axis, an output is a weighted sum of a few neighbouring inputs. hexfit's own
// kernel gives the weights, from inputs that are one at every nth place and zero elsewhere.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>

#include "base/ranges.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/operator.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr std::int64_t kMostMatrixElements = std::int64_t{1} << 21;

/// The attributes of the kernel that resizes one axis as the node does: the second axis of two.
std::optional<Attributes> kernel_for_axis(Value value, int axis, int opset) {
  constexpr int kFirstOpsetWithTransforms = 11;
  const bool is_old = value->is("Upsample") || opset < kFirstOpsetWithTransforms;
  const Dims& from = value->input(0)->shape;
  Places axes = value->attributes().ints("axes", to_ints(axis_range(0, from.size())));
  for (std::int64_t& one : axes) one += one < 0 ? from.size() : 0;
  const std::size_t place = std::ranges::find(axes, axis) - axes.begin();
  Attributes attributes = value->attributes();
  if (attributes.text("mode") == "bilinear" || !attributes.has("mode"))
    attributes.set("mode", attributes.has("mode") ? "linear" : "nearest");
  attributes.set_real("extrapolation_value", 0).set("scales", Attributes::Reals{1, 1});
  if (place == axes.size()) return attributes;
  const auto reals_of = [&](Value operand) {
    const std::shared_ptr<const Patch> known = known_values(operand);
    return known ? known->values : std::vector<double>{};
  };
  std::vector<double> scales = is_old && value->input(1) == nullptr ? value->attributes().reals("scales")
                                                                    : reals_of(value->input(is_old ? 1 : 2));
  if (const std::vector<double> sizes = reals_of(value->input(3)); sizes.size() == axes.size()) {
    scales = sizes;
    for (std::size_t i = 0; i < axes.size(); ++i) scales[i] /= static_cast<double>(from[static_cast<int>(axes[i])]);
    const std::string policy = attributes.text("keep_aspect_ratio_policy", "stretch");
    if (policy != "stretch")
      scales[place] = policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  }
  if (scales.size() != axes.size()) return std::nullopt;
  attributes.set("scales", Attributes::Reals{1, scales[place]});
  if (is_old)
    attributes.set("coordinate_transformation_mode", "asymmetric")
        .set("nearest_mode", scales[place] < 1 ? "ceil" : "floor");
  if (attributes.text("coordinate_transformation_mode") == "tf_crop_and_resize") {
    const std::vector<double> roi = reals_of(value->input(1));
    if (roi.size() != 2 * axes.size()) return std::nullopt;
    attributes.set("roi", Attributes::Reals{0, roi[place], 1, roi[axes.size() + place]});
  }
  return attributes;
}

/// One input for each output, and its weight.
struct Tap {
  Places places;
  std::vector<double> weights;
};

std::vector<Tap> taps_of(Attributes attributes, std::int64_t inputs, std::int64_t outputs) {
  const OperatorPtr row = make_operator(kind::kResize, attributes.set("shape", Places{1, outputs}), {{1, inputs}});
  const std::vector<Box> reads =
      mapped(progression(0, outputs), [&](std::int64_t out) { return row->footprint(0, {{{0, out}, {1, out + 1}}}); });
  const std::int64_t period = std::ranges::max(mapped(reads, [](const Box& box) { return box.extent(1); }));
  std::vector<Patch> responses;
  for (std::int64_t phase = 0; phase < period; ++phase) {
    Patch comb = Patch::filled(Box::whole({1, inputs}), 0);
    for (std::int64_t place = phase; place < inputs; place += period) comb.values[place] = 1;
    responses.push_back(evaluate(*row, std::span(&comb, 1)));
  }
  std::vector<Tap> taps(period);
  for (std::int64_t tap = 0; tap < period; ++tap) {
    for (std::int64_t out = 0; out < outputs; ++out) {
      const std::int64_t place = reads[out].lo[1] + tap;
      taps[tap].places.push_back(std::min(place, reads[out].hi[1] - 1));
      taps[tap].weights.push_back(place < reads[out].hi[1] ? responses[place % period].values[out] : 0);
    }
  }
  return taps;
}

Term times_matrix(const Term& x, int axis, const std::vector<Tap>& taps) {
  Editor& edit = x.formula->edit();
  const Dims view = around(x.value->shape, axis);
  const std::int64_t outputs = std::ssize(taps[0].places);
  std::vector<double> matrix(view[1] * outputs);
  for (const Tap& tap : taps) {
    for (std::int64_t out = 0; out < outputs; ++out) matrix[tap.places[out] * outputs + out] += tap.weights[out];
  }
  const Value rows = rearranged(edit, edit.reshape(x.value, view), {0, 2, 1}, {view[0] * view[2], view[1]});
  const Term product =
      x.formula->computed(edit.matmul(rows, x.formula->constant({view[1], outputs}, matrix).value), {x.range()});
  return product.moved(rearranged(edit, edit.reshape(product.value, {view[0], view[2], outputs}), {0, 2, 1},
                                  with_extent(x.value->shape, axis, outputs)));
}

Term sum_of_taps(const Term& x, int axis, const std::vector<Tap>& taps) {
  Editor& edit = x.formula->edit();
  const Value view = edit.reshape(x.value, around(x.value->shape, axis));
  const std::int64_t outputs = std::ssize(taps[0].places);
  const Interval range = x.range();
  const auto weighted = [&](const Tap& tap) {
    return x.moved(taken(edit, view, 1, tap.places)) * x.formula->constant({outputs, 1}, tap.weights);
  };
  // A partial sum is bounded by the weights that meet in one output, which is far less than each tap's largest.
  std::vector<Interval> bounds(outputs);
  Term sum;
  for (const Tap& tap : taps) {
    for (std::int64_t out = 0; out < outputs; ++out) {
      const auto [low, high] = std::minmax({tap.weights[out] * range.low, tap.weights[out] * range.high});
      bounds[out] = {bounds[out].low + low, bounds[out].high + high};
    }
    const Term part = weighted(tap);
    sum = sum.value == nullptr
              ? part
              : x.formula->computed(edit.binary("Add", sum.value, part.value), {Term{.pieces = bounds}.range()});
  }
  return sum.moved(edit.reshape(sum.value, with_extent(x.value->shape, axis, outputs)));
}

/// Where a crop reaches outside the input, an output has no weights.
Value with_extrapolation(Editor& edit, Value resized, Value value, int axis, const std::vector<Tap>& taps) {
  std::vector<double> inside(value->shape[axis]);
  for (const Tap& tap : taps) {
    for (std::size_t out = 0; out < inside.size(); ++out)
      inside[out] = inside[out] != 0 || tap.weights[out] != 0 ? 1 : 0;
  }
  if (!contains(inside, 0)) return resized;
  const Value outside =
      constant_for(edit, value->rounding, {}, value->type, {value->attributes().real("extrapolation_value", 0)});
  const Value mask = edit.constant({value->shape[axis], 1}, DType::kBool, inside);
  return edit.reshape(edit.where(mask, edit.reshape(resized, around(value->shape, axis)), outside), value->shape);
}

Value resampled(Editor& edit, Value value, const Context& context) {
  if ((!value->is("Resize") && !value->is("Upsample")) || value->fixed) return nullptr;
  Value x = value->input(0);
  std::vector<std::vector<Tap>> taps;
  for (int axis = 0; axis < value->rank(); ++axis) {
    const std::optional<Attributes> kernel = kernel_for_axis(value, axis, edit.network().file_opset());
    if (!kernel) return nullptr;
    taps.push_back(taps_of(*kernel, x->shape[axis], value->shape[axis]));
    if (taps.back().size() > 1 && !is_float(value->type)) return nullptr;
  }
  std::vector<int> order(value->rank());  // What shrinks goes first.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int axis) { return value->shape[axis] < x->shape[axis]; });
  const std::vector<int> blended = filtered(order, [&](int axis) { return taps[axis].size() > 1; });
  if (!blended.empty()) {
    Formula f(edit, value, context);
    Term term = f.of(x);
    for (const int axis : blended) {
      const bool as_matrix = !f.is_quantized() && x->shape[axis] <= kMostMatrixElements / value->shape[axis];
      term = as_matrix ? times_matrix(term, axis, taps[axis]) : sum_of_taps(term, axis, taps[axis]);
    }
    x = f.result(term);
  }
  for (const int axis : order) x = contains(blended, axis) ? x : taken(edit, x, axis, taps[axis][0].places);
  for (const int axis : order) x = with_extrapolation(edit, x, value, axis, taps[axis]);
  return x;
}

}  // namespace

Rewrite resize_by_axes() {
  return {.name = "resize-by-axes",
          .summary = "resample one axis at a time, by a Gather or a constant matrix",
          .choice = Choice::kRepair,
          .evidence =
              "The provider leaves a Resize to the CPU if it scales the batch or the channels, antialiases, or has a "
              "rare rule for coordinates.",
          .apply = one_repair<resampled>};
}

}  // namespace hexfit::rewrite::restate
