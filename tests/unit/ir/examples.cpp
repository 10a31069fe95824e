#include "ir/examples.h"

#include <map>

#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "ir/ops/values.h"

namespace hexfit::test {
namespace {

struct Recipe {
  std::vector<Dims> inputs;
  Attributes attributes;
  int indices = -1;  ///< This input holds integers below `limit`.
  std::int64_t limit = 0;

  Recipe& ints(const char* name, const Dims& values) {
    attributes.set(name, Attributes::Ints(values.begin(), values.end()));
    return *this;
  }
  Recipe& set(const char* name, Attributes::Value value) {
    attributes.set(name, std::move(value));
    return *this;
  }
  Recipe& flags(Random& r, std::initializer_list<const char*> names) {
    for (const char* name : names) attributes.set_int(name, r.between(0, 1));
    return *this;
  }
};

Recipe on(std::vector<Dims> inputs, int indices = -1, std::int64_t limit = 0) {
  return {std::move(inputs), {}, indices, limit};
}

Dims some_ones(Random& r, Dims shape) {
  for (std::int64_t& size : shape) size = r.coin() ? size : 1;
  return shape;
}
Dims broadcastable(Random& r, const Dims& shape) {
  return some_ones(r, shape).sub(r.axis(shape.size() + 1), shape.size());
}
Dims some_axes(Random& r, int rank) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (r.coin()) axes.push_back(axis);
  }
  return axes;
}

Program multiply_add() {
  Program program;
  program.call("Add", {program.call("Mul", {program.input(0), program.input(1)}), program.constant(0.5)});
  return program;
}

Recipe reshape(Random& r) {
  Dims from = Dims::filled(1 + r.axis(4), 1);
  Dims to = Dims::filled(1 + r.axis(4), 1);
  for (const std::int64_t factor : r.dims(5, 1, 4)) {
    from[r.axis(from.size())] *= factor;
    to[r.axis(to.size())] *= factor;
  }
  return on({from}).ints("shape", to);
}

Recipe slice(Random& r) {
  const Dims x = r.dims(3, 1, 9);
  Dims starts = x;
  Dims steps = x;
  Dims shape = x;
  for (int axis = 0; axis < 3; ++axis) {
    starts[axis] = r.between(0, x[axis] - 1);
    steps[axis] = r.between(1, 3) * (r.coin() ? 1 : -1);
    shape[axis] = 1 + (steps[axis] > 0 ? x[axis] - 1 - starts[axis] : -starts[axis]) / steps[axis];
  }
  return on({x}).ints("starts", starts).ints("steps", steps).ints("shape", shape);
}

Recipe concat(Random& r) {
  const int axis = r.axis(3);
  std::vector<Dims> parts(3, r.dims(3));
  parts[1][axis] = r.between(0, 3);
  parts[2][axis] = r.between(1, 3);
  return on(parts).ints("axis", {axis});
}

Recipe windowed(Random& r, Recipe recipe) {
  const int axes = recipe.inputs[0].size() - 2;
  return recipe.ints("strides", r.dims(axes, 1, 3))
      .ints("dilations", r.dims(axes, 1, 2))
      .ints("before", r.dims(axes, 0, 2))
      .ints("after", r.dims(axes, 0, 2));
}

template <bool kTransposed>
Recipe conv(Random& r) {
  const int axes = 1 + r.axis(2);
  const std::int64_t groups = r.coin() ? 1 : 3;
  const std::int64_t in = r.between(1, 3);
  const std::int64_t out = r.between(1, 3);
  const Dims channels = kTransposed ? Dims{groups * in, out} : Dims{groups * out, in};
  const Dims x = joined({r.between(1, 2), groups * in}, r.dims(axes, 5, 7));
  return windowed(r, on({x, joined(channels, r.dims(axes, 1, 3)), {groups * out}})).ints("group", {groups});
}

Recipe pool(Random& r) {
  return windowed(r, on({joined(r.dims(2, 1, 2), r.dims(2, 5, 8))}))
      .ints("kernel", r.dims(2, 1, 3))
      .set("function", r.pick({"max", "average", "lp", "argmax"}))
      .flags(r, {"ceil_mode", "count_include_pad", "storage_order"});
}

Recipe resize(Random& r) {
  const Dims x = r.dims(2, 1, 9);
  const Dims shape = r.dims(2, 1, 12);
  return on({x})
      .ints("shape", shape)
      .set("scales", Attributes::Reals{1.0 * shape[0] / x[0], 1.0 * shape[1] / x[1]})
      .set("roi", Attributes::Reals{0.9, -0.2, 0.1, 0.8})
      .set("mode", r.pick({"nearest", "linear", "cubic"}))
      .set("nearest_mode", r.pick({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))
      .set("coordinate_transformation_mode",
           r.pick({"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"}))
      .flags(r, {"antialias", "exclude_outside"});
}

Recipe matmul(Random& r) {
  const Dims batches = r.dims(2, 1, 3);
  const Dims d = r.dims(3);
  const bool transposed = r.coin();
  return on({joined(broadcastable(r, batches), {d[0], d[1]}),
             joined(broadcastable(r, batches), transposed ? Dims{d[2], d[1]} : Dims{d[1], d[2]})})
      .ints("transpose_b", {transposed});
}

Recipe experts(Random& r) {
  const Dims d = r.dims(5);
  const bool transposed = r.coin();
  const Dims w = transposed ? Dims{d[4], d[3], d[2]} : Dims{d[4], d[2], d[3]};
  return on({{d[0], r.coin() ? 1 : d[1], d[2]}, w, {d[0], d[1]}}, 2, d[4]).ints("transpose_b", {transposed});
}

Recipe attention(Random& r) {
  const Dims d = r.dims(5, 1, 3);
  const std::int64_t queries = r.between(1, 6);
  const std::int64_t keys = r.between(1, 9);
  const Dims q{d[0], d[1] * d[2], queries, d[3]};
  return on({q, {d[0], d[1], keys, d[3]}, {d[0], d[1], keys, d[4]}, some_ones(r, {q[0], q[1], queries, keys})})
      .ints("offset", {r.between(-1, 3)})
      .ints("window", {r.between(0, 3)})
      .flags(r, {"causal"});
}

Recipe rope(Random& r) {
  const Dims rows = r.dims(2);
  const Dims table = joined(some_ones(r, rows), {r.coin() ? 2 : 4});
  return on({joined(rows, {6}), table, table}).ints("rotary_dim", {4}).flags(r, {"interleaved"});
}

Recipe reduce(Random& r) {
  const std::string function = r.pick({"sum", "mean", "max", "min", "prod", "l1", "l2", "sum_square", "mean_square",
                                       "log_sum_exp", "variance", "argmax", "argmin"});
  return on({r.dims(3)})
      .set("function", function)
      .ints("axes", function.starts_with("arg") ? Dims{r.axis(3)} : some_axes(r, 3))
      .flags(r, {"select_last_index"});
}

Recipe recurrent(Random& r) {
  const std::string cell = r.pick({"rnn", "gru", "lstm"});
  const Dims d = r.dims(3, 1, 3);
  const std::int64_t width = d[2] * (cell == "lstm" ? 4 : cell == "gru" ? 3 : 1);
  const std::string activation = "input 0;Tanh float32 0";
  return on({{d[0], d[1], width}, {width, d[2]}, {d[0], cell == "lstm" ? 2 : 1, d[2]}, {width}, {d[0]}, {3 * d[2]}}, 4,
            5)
      .set("cell", cell)
      .set("f", activation)
      .set("g", activation)
      .set("h", activation)
      .flags(r, {"reverse", "linear_before_reset", "input_forget"});
}

Recipe linear_attention(Random& r) {
  const Dims k = r.dims(4, 1, 3);
  const Dims heads = k.sub(0, 2);
  return on({joined(heads, {2 * k[2], k[3]}), k, joined(heads, {k[2], 3}), joined(heads, {k[3], 3}), some_ones(r, k),
             some_ones(r, joined(heads, {k[2], 1}))});
}

Recipe grid_sample(Random& r) {
  return on({joined({2}, r.dims(3)), joined(joined({2}, r.dims(2)), {2})})
      .set("mode", r.pick({"linear", "nearest", "cubic"}))
      .set("padding_mode", r.pick({"zeros", "border", "reflection"}))
      .flags(r, {"align_corners", "pixels"});
}

Recipe roi_pool(Random& r) {
  return on({joined({2}, r.dims(3)), {3, 4}, {3}}, 2, 2)
      .set("function", r.pick({"average", "max", "cell_max"}))
      .set("spatial_scale", Attributes::Reals{2})
      .ints("height", {2})
      .ints("width", {3})
      .flags(r, {"half_pixel", "sampling_ratio"});
}

const std::map<std::string_view, Recipe (*)(Random&)> kRecipes{
    {kind::kElementwise,
     [](Random& r) -> Recipe {
       const Dims shape = r.dims(3);
       return {{broadcastable(r, shape), broadcastable(r, shape)}, multiply_add().to_attributes()};
     }},
    {kind::kReshape, reshape},
    {kind::kTranspose,
     [](Random& r) {
       Dims perm{0, 1, 2, 3};
       std::shuffle(perm.begin(), perm.end(), r.engine);
       return on({r.dims(4)}).ints("perm", perm);
     }},
    {kind::kSlice, slice},
    {kind::kConcat, concat},
    {kind::kExpand,
     [](Random& r) {
       const Dims shape = r.dims(3);
       return on({broadcastable(r, shape)}).ints("shape", shape);
     }},
    {kind::kPad,
     [](Random& r) {
       return on({r.dims(2), {}})
           .ints("before", r.dims(2, -1, 7))
           .ints("after", r.dims(2, 1, 7))
           .set("mode", r.pick({"constant", "reflect", "edge", "wrap"}));
     }},
    {kind::kConv, conv<false>},
    {kind::kConvTranspose, conv<true>},
    {kind::kPool, pool},
    {kind::kResize, resize},
    {kind::kMatMul, matmul},
    {kind::kExpertMatMul, experts},
    {kind::kAttention, attention},
    {kind::kRope, rope},
    {kind::kReduce, reduce},
    {kind::kNormalize,
     [](Random& r) {
       return on({r.dims(3)})
           .ints("axes", some_axes(r, 3))
           .set("function", r.pick({"softmax", "log_softmax", "layer_norm", "rms_norm"}));
     }},
    {kind::kTopK,
     [](Random& r) { return on({r.dims(3, 2)}).ints("axis", {r.axis(3)}).ints("k", {2}).flags(r, {"largest"}); }},
    {kind::kCumulative,
     [](Random& r) { return on({r.dims(2)}).ints("axis", {r.axis(2)}).flags(r, {"exclusive", "reverse"}); }},
    {kind::kGather,
     [](Random& r) { return on({r.dims(3, 4, 6), r.dims(r.axis(3), 1, 3)}, 1, 4).ints("axis", {r.axis(3)}); }},
    {kind::kGatherElements,
     [](Random& r) { return on({r.dims(3, 3), r.dims(3, 1, 3)}, 1, 3).ints("axis", {r.axis(3)}); }},
    {kind::kGatherNd,
     [](Random& r) { return on({joined({2}, r.dims(3, 2)), {2, 3, r.between(1, 3)}}, 1, 2).flags(r, {"batch_dims"}); }},
    {kind::kScatterElements,
     [](Random& r) {
       const Dims updates = r.dims(3, 1, 3);
       return on({r.dims(3, 3), updates, updates}, 1, 3)
           .ints("axis", {r.axis(3)})
           .set("reduction", r.pick({"none", "add", "mul", "max", "min"}));
     }},
    {kind::kScatterNd,
     [](Random& r) {
       const Dims x = r.dims(3, 3);
       const int length = 1 + r.axis(3);
       return on({x, {4, length}, joined({4}, x.sub(length, 3))}, 1, 3).set("reduction", r.pick({"none", "add"}));
     }},
    {kind::kRecurrent, recurrent},
    {kind::kLinearAttention, linear_attention},
    {kind::kGridSample, grid_sample},
    {kind::kRoiPool, roi_pool},
    {kind::kLocalResponse, [](Random& r) { return on({r.dims(3, 1, 7)}).ints("size", {r.between(1, 4)}); }},
    {kind::kSuppression,
     [](Random& r) {
       Recipe recipe = on({{2, 6, 4}, {2, 3, 6}});
       return recipe.ints("count", {r.between(1, 9)}).ints("per_class", {2}).flags(r, {"center_point_box"});
     }},
    {kind::kDeterminant, [](Random& r) { return on({joined(r.dims(r.axis(3)), {3, 3})}); }},
};

/// Values are exact in float32, as those of a stored tensor are.
Patch random_patch(Random& r, const Dims& shape, std::int64_t index_limit = 0) {
  Patch patch = Patch::filled(Box::whole(shape), 0);
  for (double& value : patch.values) {
    value = index_limit > 0 ? r.between(-index_limit, index_limit - 1) : r.between(-128, 128) / 64.0;
  }
  return patch;
}

}  // namespace

Example random_example(std::string_view kind, Random& random) {
  if (kind == kind::kFused) {
    Example example = random_example(random.pick({"conv", "matmul", "gather", "reduce", "elementwise"}), random);
    for (int epilogues = 0; epilogues < 2; ++epilogues) {
      const Dims extra = broadcastable(random, example.op->shape());
      example.op = fuse_epilogue(*example.op, multiply_add(), {extra});
      example.inputs.push_back(random_patch(random, extra));
    }
    return example;
  }
  const Recipe recipe = kRecipes.at(kind)(random);
  Example example{make_operator(kind, recipe.attributes, recipe.inputs), {}};
  for (int i = 0; i < recipe.inputs.size(); ++i) {
    example.inputs.push_back(random_patch(random, recipe.inputs[i], i == recipe.indices ? recipe.limit : 0));
  }
  return example;
}

}  // namespace hexfit::test
