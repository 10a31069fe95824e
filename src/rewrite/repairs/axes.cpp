#include "rewrite/repairs/axes.h"

#include "base/ranges.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr std::size_t kMostSlices = 3;
constexpr int kFirstOpsetWithSteps = 10;

struct Stretch {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t step = 1;
};

std::vector<Stretch> stretches_of(const Places& places) {
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::int64_t step = i > 0 ? places[i] - places[i - 1] : 0;
    if (i > 0 && (stretches.back().count == 1 || step == stretches.back().step)) {
      stretches.back() = {stretches.back().first, stretches.back().count + 1, step};
    } else {
      stretches.push_back({places[i]});
    }
  }
  return stretches;
}

Value sliced(Editor& edit, Value x, int axis, const Stretch& stretch) {
  const auto [first, count, step] = stretch;
  const Dims shape = with_extent(x->shape, axis, count);
  if (step == 0) return edit.expand(edit.slice(x, axis, first, first + 1), shape);
  if (step == 1) return edit.slice(x, axis, first, first + count);
  if (x->fixed || edit.network().opset < kFirstOpsetWithSteps)
    return edit.gather(x, axis, edit.indices(progression(first, count, step)));
  const std::int64_t end = first + (count - 1) * step + (step > 0 ? 1 : -1);
  return edit.move("Slice", x, shape,
                   {{"starts", Places{first}},
                    {"ends", Places{end < 0 ? -x->shape[axis] - 1 : end}},
                    {"axes", Places{axis}},
                    {"steps", Places{step}}});
}

}  // namespace

Dims with_extent(Dims shape, int axis, std::int64_t extent) {
  shape[axis] = extent;
  return shape;
}

Dims around(const Dims& shape, int first, int last) {
  return {shape.sub(0, first).product(), shape.sub(first, last + 1).product(), shape.stride(last)};
}

std::optional<Dims> axes_of_reduction(Value value) {
  if (!value->node->op->type.starts_with("Reduce")) return std::nullopt;
  if (listed(value, "axes", 1) != Places{}) return reduced_axes(value);
  return value->attributes().integer("noop_with_empty_axes", 0) != 0 ? Dims{} : axis_range(0, value->input(0)->rank());
}

Places progression(std::int64_t first, std::int64_t count, std::int64_t step) {
  Places places(count);
  for (std::int64_t i = 0; i < count; ++i) places[i] = first + i * step;
  return places;
}

Value counting(Editor& edit, const Dims& shape, int axis, DType type, std::int64_t first) {
  const Places counts = progression(first, shape[axis]);
  return edit.constant(with_extent(Dims::filled(shape.size(), 1), axis, shape[axis]), type,
                       {counts.begin(), counts.end()});
}

Value counted_from_start(Editor& edit, Value indices, double length) {
  const Value is_negative = edit.compare("Less", indices, edit.scalar(0, indices->type));
  return edit.binary("Add", indices, edit.binary("Mul", edit.cast(is_negative, indices->type), length));
}

Value taken(Editor& edit, Value x, int axis, const Places& places) {
  if (x->rank() > kFastRank) {
    return edit.reshape(taken(edit, edit.reshape(x, around(x->shape, axis)), 1, places),
                        with_extent(x->shape, axis, std::ssize(places)));
  }
  const std::vector<Stretch> stretches = stretches_of(places);
  if (stretches.size() > kMostSlices) return edit.gather(x, axis, edit.indices(places));
  return edit.concat(mapped(stretches, [&](const Stretch& one) { return sliced(edit, x, axis, one); }), axis);
}

Value reversed(Editor& edit, Value x, int axis) {
  return taken(edit, x, axis, progression(x->shape[axis] - 1, x->shape[axis], -1));
}

Value rearranged(Editor& edit, Value x, const Dims& perm, const Dims& shape) {
  if (x->fixed) return edit.reshape(edit.transpose(x, perm), shape);
  return shuffled(edit, x, shuffle_of(x->shape, perm), shape);
}

Value repeated(Editor& edit, Value x, const Dims& shape) {
  Dims reached = padded_to_rank(x->shape, shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (reached[axis] == shape[axis]) continue;
    const Dims once{reached.sub(0, axis).product(), 1, reached.sub(axis).product()};
    x = edit.expand(edit.reshape(x, once), with_extent(once, 1, shape[axis] / reached[axis]));
    reached[axis] = shape[axis];
  }
  return edit.reshape(x, shape);
}

Value concatenated(Editor& edit, const std::vector<Value>& parts, int axis) {
  if (parts[0]->rank() <= kFastRank) return edit.concat(parts, axis);
  const Value all = edit.concat(mapped(parts, [&](Value x) { return edit.reshape(x, around(x->shape, axis)); }), 1);
  return edit.reshape(all, with_extent(parts[0]->shape, axis, all->shape[1]));
}

}  // namespace hexfit::rewrite::restate
