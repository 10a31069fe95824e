// Proves that what a plan takes for free needs no copy. docs/checking.md gives the rules.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/ops/catalogue.h"
#include "plan/check/form.h"

namespace hexfit {
namespace {

constexpr int kDeepestView = 2000;
constexpr std::size_t kMostSides = 1024;
constexpr std::int64_t kVectorElements = 32;

/// One side of a block in a view's coordinates: elements `step` apart on `axis`, starting anew every `period`.
struct Side {
  int axis = 0;
  std::int64_t step = 1;
  std::int64_t period = 1;
  friend auto operator<=>(const Side&, const Side&) = default;
};

/// What lies under a tensor.
struct Storage {
  std::set<Side> sides;
  bool flat = false;  ///< Some of it is row-major, and then it is the rows that must stay whole.
  bool broken = false;
  int depth = 0;
};

Storage stored_as(const Tensor& tensor) {
  Storage storage{.flat = tensor.layout.flat()};
  for (int axis = 0; axis < tensor.layout.block.size(); ++axis) {
    if (tensor.layout.block[axis] > 1) storage.sides.insert({axis, 1, tensor.layout.block[axis]});
  }
  return storage;
}

std::int64_t elements_after(const Dims& shape, int axis) { return shape.sub(axis + 1, shape.size()).product(); }

/// A reshape keeps each element's row-major index. A side must fall within one new axis, and divide it, unless its
/// axis is simply carried over: only then may it end in padding.
bool add_reshaped(const Side& side, const Dims& from, const Dims& to, Storage& view) {
  if (from[side.axis] == 1) return true;
  const std::int64_t unit = elements_after(from, side.axis);
  for (int axis = 0; axis < to.size(); ++axis) {
    const std::int64_t new_unit = elements_after(to, axis);
    const bool carried = unit == new_unit && from[side.axis] == to[axis];
    const bool inside = from[side.axis] % side.period == 0 && side.step * unit % new_unit == 0 &&
                        to[axis] * new_unit % (side.period * unit) == 0;
    if (carried) view.sides.insert({axis, side.step, side.period});
    if (inside) view.sides.insert({axis, side.step * unit / new_unit, side.period * unit / new_unit});
    if (carried || inside) return true;
  }
  return false;
}

/// Adds one operand of a view, which starts at `offset` if the view joins several. Returns whether it stays whole.
bool add_operand(const Operator& op, const Dims& from, const Storage& source, std::int64_t offset, Storage& view) {
  const Dims& to = op.shape();
  const auto all_sides = [&](auto&& keeps) { return std::ranges::all_of(source.sides, keeps); };
  const auto is_row = [](const Dims& shape, int axis) { return shape[axis] > 1 && elements_after(shape, axis) == 1; };
  if (op.kind() == kind::kReshape) {
    return all_sides([&](const Side& side) { return add_reshaped(side, from, to, view); });
  }
  if (op.kind() == kind::kTranspose) {
    const Attributes::Ints perm = op.attributes().ints("perm", Attributes::Ints(to.size(), 0));
    for (int axis = 0; axis < to.size(); ++axis) {
      if (source.flat && is_row(to, axis) != is_row(from, perm[axis])) return false;
      for (const Side& side : source.sides) {
        if (side.axis == perm[axis]) view.sides.insert({axis, side.step, side.period});
      }
    }
    return true;
  }
  if (op.kind() == kind::kSlice) {
    const Attributes::Ints starts = op.attributes().ints("starts", Attributes::Ints(to.size(), 0));
    const Attributes::Ints steps = op.attributes().ints("steps", Attributes::Ints(to.size(), 1));
    for (int axis = 0; axis < to.size(); ++axis) {
      if (steps[axis] != 1 && to[axis] > 1) return false;
    }
    view.sides = source.sides;
    return all_sides([&](const Side& side) { return starts[side.axis] % side.period == 0; });
  }
  if (op.kind() != kind::kConcat) return false;
  const auto axis = static_cast<int>(op.attributes().integer("axis", 0));
  const std::int64_t end = offset + from[axis];
  const auto aligned = [&](std::int64_t period) {
    return offset % period == 0 && (end % period == 0 || end == to[axis]);
  };
  view.sides.insert(source.sides.begin(), source.sides.end());
  return !(source.flat && is_row(to, axis) && !aligned(kVectorElements)) &&
         all_sides([&](const Side& side) { return side.axis != axis || aligned(side.period); });
}

Storage viewed(const Tensor& tensor, const std::vector<Storage>& known, bool exact) {
  const Operator& op = *tensor.op;
  Storage view;
  std::int64_t offset = 0;
  for (int input = 0; input < op.input_count(); ++input) {
    const Storage& source = known[index(tensor.inputs[input])];
    view.depth = std::max(view.depth, source.depth + 1);
    if (view.broken || op.input(input).product() == 0 || tensor.shape.product() == 0) continue;
    view.flat |= source.flat;
    view.broken =
        source.broken || !add_operand(op, op.input(input), source, offset, view) || view.sides.size() > kMostSides;
    if (op.kind() == kind::kConcat) offset += op.input(input)[static_cast<int>(op.attributes().integer("axis", 0))];
  }
  if (exact) return view;
  return {stored_as(tensor).sides, tensor.layout.flat(), view.broken, view.depth};
}

}  // namespace

void check_views(const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  std::vector<Storage> known;
  for (const Tensor& tensor : graph.tensors) {
    known.push_back(tensor.role == Role::kView ? viewed(tensor, known, schedule.exact_views) : stored_as(tensor));
    if (known.back().depth > kDeepestView) {
      reject_tensor(tensor, fmt::format("views nest deeper than the limit of {}", kDeepestView));
    }
    if (tensor.role != Role::kComputed || tensor.op->only_moves_data()) continue;
    for (const TensorId input : tensor.inputs) {
      if (!known[index(input)].broken) continue;
      reject_tensor(graph[input], fmt::format("it is a view that breaks the blocks under it, but {} reads it in place",
                                              quoted_name(tensor)));
    }
  }
}

}  // namespace hexfit
