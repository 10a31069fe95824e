// The facts that take some working out. Each gives no value where it does not apply.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "base/ranges.h"
#include "base/text.h"
#include "qualcomm/support/facts.h"

namespace hexfit::support {
namespace {

using Fact = std::optional<Datum>;

Fact truth(bool holds) { return static_cast<double>(holds); }

/// Empty if it is not known.
Dims shape_of(const Edge* edge) { return edge != nullptr ? edge->shape() : Dims{}; }

Fact axis_is_last(const Node& node) {
  const std::int64_t axis = node.attributes().integer("axis", -1);
  return truth(axis == -1 || axis == shape_of(node.input(0)).size() - 1);
}

Fact depth_dilation(const Node& node) {
  const Attributes::Ints dilations = node.attributes().ints("dilations");
  return dilations.size() == 3 ? Fact(static_cast<double>(dilations[0])) : std::nullopt;
}

Fact is_depthwise(const Node& node) {
  const Dims from = shape_of(node.input(0));
  const Dims to = shape_of(node.output());
  if (from.size() < 3 || to.size() < 3) return std::nullopt;
  return truth(from[1] > 1 && node.attributes().integer("group", 1) == from[1] && to[1] == from[1]);
}

/// The provider knows an equation by where a few letters stand, and checks no others.
Fact equation_form(const Node& node) {
  std::string equation = node.attributes().text("equation");
  std::erase(equation, ' ');
  std::string_view c = equation;
  const std::string_view a = take_until(c, ',');
  const std::string_view b = take_until(c, '-');
  c.remove_prefix(std::min<std::size_t>(1, c.size()));
  const std::size_t n = a.size();
  if (node.inputs.size() != 2 || std::min({n, b.size(), c.size()}) < 2 || equation.find('.') != std::string::npos)
    return "other";
  if (b.size() == n && c.size() == n && c.starts_with(a.substr(0, n - 1)) && b.starts_with(a.substr(0, n - 2))) {
    if (b[n - 2] == a[n - 1] && b[n - 1] == c[n - 1]) return "product";
    if (b[n - 1] == a[n - 1] && b[n - 2] == c[n - 1]) return "product";
  }
  if (n != 4 || c.size() != 4 || a[0] != c[0]) return "other";
  if (b.size() == 4 && b[0] == a[0] && a[3] == c[3] && a[1] == b[3] && b[1] == c[1]) return "product";
  if (b.size() != 3 || a[1] != c[1] || a[2] != c[2] || a[3] != b[2] || b[1] != c[3]) return "other";
  if (b[0] == a[1]) return "by height";
  return b[0] == a[2] ? "by width" : "other";
}

Fact changes_channels(const Node& node) {
  const Dims from = shape_of(node.input(0));
  const Dims to = shape_of(node.output());
  return truth(from.size() >= 2 && to.size() >= 2 && from.sub(0, 2) != to.sub(0, 2));
}

/// Whether each of a Resize's scales is the ratio of the extents, which it is not where they were rounded.
Fact scales_are_exact(const Node& node) {
  const std::vector<double> scales = values_of(node.input(2));
  const Dims from = shape_of(node.input(0));
  const Dims to = shape_of(node.output());
  if (std::ssize(scales) != from.size() || from.size() != to.size()) return std::nullopt;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (std::abs(scales[axis] * static_cast<double>(from[axis]) - static_cast<double>(to[axis])) > 1e-3) return 0.0;
  }
  return 1.0;
}

std::vector<double> listed(const Node& node, std::string_view attribute) {
  if (node.input(1) != nullptr) return values_of(node.input(1));
  return mapped(node.attributes().ints(attribute), [](std::int64_t value) { return static_cast<double>(value); });
}

Fact reduced_axes(const Node& node) {
  const std::size_t count = listed(node, "axes").size();
  if (count > 0) return static_cast<double>(count);
  return node.attributes().integer("noop_with_empty_axes", 0) != 0 ? 0.0 : shape_of(node.input(0)).size();
}

Fact reduces_first_axis(const Node& node) {
  const std::vector<double> axes = listed(node, "axes");
  return truth(axes.empty() || contains(axes, 0) || contains(axes, -shape_of(node.input(0)).size()));
}

Fact least_pad(const Node& node) {
  const std::vector<double> pads = listed(node, "pads");
  return pads.empty() ? std::nullopt : Fact(std::ranges::min(pads));
}

Fact pads_within_axes(const Node& node) {
  const std::vector<double> pads = listed(node, "pads");
  const Dims shape = shape_of(node.input(0));
  if (std::ssize(pads) != std::int64_t{2} * shape.size()) return std::nullopt;
  for (int i = 0; i < std::ssize(pads); ++i) {
    if (pads[i] >= static_cast<double>(shape[i % shape.size()])) return 0.0;
  }
  return 1.0;
}

/// A Gemm's third operand: "row" for one value for each column, or "other".
Fact bias_form(const Node& node) {
  const Dims to = shape_of(node.output());
  if (node.input(2) == nullptr || to.size() != 2) return std::nullopt;
  const Dims bias = shape_of(node.input(2));
  return bias == Dims{to[1]} || bias == Dims{1, to[1]} ? "row" : "other";
}

Fact scales_per_channel(const Node& node) {
  const Dims from = shape_of(node.input(0));
  return from.size() < 2 ? std::nullopt : truth(shape_of(node.input(1)) == Dims{from[1]});
}

Fact whole_blocks(const Node& node) {
  return truth(
      node.attributes().integer("K", 0) % std::max<std::int64_t>(1, node.attributes().integer("block_size", 1)) == 0);
}

Fact lengths_differ(const Node& node) {
  const std::vector<double> lengths = values_of(node.input(4));
  return truth(std::set(lengths.begin(), lengths.end()).size() > 1);
}

/// What the subgraphs read from outside comes first among the captures, and then an If has their results.
Fact captures_weight(const Node& node) {
  const auto outer = std::span(node.captures).first(node.file->captures.size());
  return truth(std::ranges::any_of(outer, [](const Edge* edge) { return edge != nullptr && edge->constant; }));
}

Fact holds_weight(const Node& node) { return truth(node.holds_weight); }

Fact branches_are_alike(const Node& node) {
  const auto results = std::span(node.captures).subspan(node.file->captures.size());
  const auto is_static = [](const Edge* edge) {
    return edge != nullptr && edge->sized() && edge->opened_by == nullptr;
  };
  const std::size_t count = node.outputs.size();
  if (results.size() != 2 * count || !std::ranges::all_of(results, is_static)) return 0.0;
  return truth(std::ranges::equal(results.first(count), results.last(count), {}, shape_of, shape_of));
}

/// Of a QuantizeLinear or DequantizeLinear.
Fact scale_count(const Node& node) { return static_cast<double>(shape_of(node.input(1)).product()); }

/// Whether it is the last step of Mul(weight, Mul(x, Reciprocal(Sqrt(Add(ReduceMean(Pow(x, 2)), epsilon))))).
Fact scales_reciprocal_norm(const Node& node) {
  const Node* normed = made_by(node.input(1), "Mul");
  if (normed == nullptr || node.input(0) == nullptr || !node.input(0)->constant) return 0.0;
  const Edge* step = normed->input(1);
  const Node* square = nullptr;
  for (const std::string_view type : {"Reciprocal", "Sqrt", "Add", "ReduceMean", "Pow"}) {
    square = made_by(step, type);
    if (square == nullptr) return 0.0;
    if (type == "ReduceMean") {
      const std::vector<double> axes = listed(*square, "axes");
      if (axes.size() != 1 || (axes[0] != -1 && axes[0] != shape_of(step).size() - 1)) return 0.0;
    }
    step = square->input(0);
  }
  return truth(step == normed->input(0) && values_of(square->input(1)) == std::vector{2.0});
}

/// Whether a product with a matrix stands between two reshapes that move the same leading axes, the last one to an
/// output.
Fact regrouped_to_output(const Node& node) {
  const Node* before = made_by(node.input(0), "Reshape");
  const Node* after = read_by(node.output(), "Reshape");
  if (before == nullptr || after == nullptr || after->output() == nullptr || !after->output()->is_output) return 0.0;
  const Dims from = shape_of(before->input(0));
  const Dims rows = shape_of(node.input(0));
  const Dims to = shape_of(after->output());
  return truth(from.size() > 1 && from.size() == to.size() && !rows.empty() && from.back() != rows.back() &&
               from.sub(0, from.size() - 1) == to.sub(0, to.size() - 1));
}

Fact highest_port_rank(const Node& node) {
  int most = 0;
  for (const auto* edges : {&node.inputs, &node.outputs}) {
    for (const Edge* edge : *edges)
      most = std::max(most, edge != nullptr && edge->is_port() ? edge->shape().size() : 0);
  }
  return static_cast<double>(most);
}

/// The types that the model's inputs and outputs among its tensors are declared with.
std::vector<Datum> port_types(const Node& node) {
  std::vector<Datum> types;
  for (const auto* edges : {&node.inputs, &node.outputs}) {
    for (const Edge* edge : *edges) {
      if (edge != nullptr && edge->sized() && edge->is_port()) types.emplace_back(std::string(name(*edge->file->type)));
    }
  }
  return types;
}

}  // namespace

std::optional<std::vector<Datum>> derived_fact(std::string_view fact, const Node& node) {
  static const std::map<std::string_view, Fact (*)(const Node&)> kFacts{
      {"axis_is_last", axis_is_last},
      {"bias_form", bias_form},
      {"branches_are_alike", branches_are_alike},
      {"captures_weight", captures_weight},
      {"changes_channels", changes_channels},
      {"depth_dilation", depth_dilation},
      {"equation_form", equation_form},
      {"highest_port_rank", highest_port_rank},
      {"holds_weight", holds_weight},
      {"is_depthwise", is_depthwise},
      {"least_pad", least_pad},
      {"lengths_differ", lengths_differ},
      {"pads_within_axes", pads_within_axes},
      {"reduced_axes", reduced_axes},
      {"reduces_first_axis", reduces_first_axis},
      {"regrouped_to_output", regrouped_to_output},
      {"scale_count", scale_count},
      {"scales_are_exact", scales_are_exact},
      {"scales_per_channel", scales_per_channel},
      {"scales_reciprocal_norm", scales_reciprocal_norm},
      {"whole_blocks", whole_blocks}};
  if (fact == "port_types") return port_types(node);
  const auto found = kFacts.find(fact);
  if (found == kFacts.end()) return std::nullopt;
  const Fact value = found->second(node);
  return value ? std::vector{*value} : std::vector<Datum>{};
}

}  // namespace hexfit::support
