// A layer norm or an RMS norm that is written out in means and roots becomes one operator. Written out, its squares
// overflow float16 once a value passes 256, and a quantiser rounds each of its steps.
#include "rewrite/match/affine.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr int kLayerNormOpset = 17;
constexpr int kRmsNormOpset = 23;

struct Norm {
  Value input = nullptr;
  int axis = 0;
  double epsilon = 0;
  bool centred = false;
};

/// The one axis of which it is the mean, kept with extent 1.
std::optional<int> mean_axis(Value value) {
  if (value->is("GlobalAveragePool") && value->rank() == 3) return 2;  // As tf2onnx writes it.
  const std::optional<Dims> axes = value->is("ReduceMean") ? reduced_axes(value) : std::nullopt;
  if (!axes || axes->size() != 1 || value->rank() != value->input(0)->rank()) return std::nullopt;
  return static_cast<int>((*axes)[0]);
}

/// x, if `value` is x less its mean along this axis.
Value centred_input(Value value, int axis) {
  const bool centres =
      value->is("Sub") && mean_axis(value->input(1)) == axis && value->input(1)->input(0) == value->input(0);
  return centres ? value->input(0) : nullptr;
}

Value squared(Value value) {
  const bool squares = (value->is("Pow") && uniform_value(value->input(1)) == 2) ||
                       (value->is("Mul") && value->input(0) == value->input(1));
  return squares ? value->input(0) : nullptr;
}

/// a, if `value` is 1 / sqrt(a).
Value under_inverse_root(Value value) {
  if (value->is("Pow") && uniform_value(value->input(1)) == -0.5) return value->input(0);
  const bool divides_one = value->is("Div") && uniform_value(value->input(0)) == 1;
  const Value root = divides_one ? value->input(1) : value->is("Reciprocal") ? value->input(0) : nullptr;
  return root != nullptr && root->is("Sqrt") ? root->input(0) : nullptr;
}

/// From mean(d x d) + epsilon, where d is the input or the centred input.
std::optional<Norm> norm_of_radicand(Value sum) {
  if (sum == nullptr || !sum->is("Add")) return std::nullopt;
  const Value mean = sum->input(sum->input(0)->fixed ? 1 : 0);
  const std::optional<double> epsilon = uniform_value(other_operand(sum, mean));
  const std::optional<int> axis = mean_axis(mean);
  const Value deviation = axis ? squared(mean->input(0)) : nullptr;
  if (!epsilon || deviation == nullptr || sum->shape != mean->shape) return std::nullopt;
  const Value input = centred_input(deviation, *axis);
  return Norm{input != nullptr ? input : deviation, *axis, *epsilon, input != nullptr};
}

/// PyTorch's form: d / sqrt(a), or d x (1 / sqrt(a)).
std::optional<Norm> quotient_form(Value value) {
  for (int side = 0; side < (value->is("Mul") ? 2 : value->is("Div") ? 1 : 0); ++side) {
    const Value deviation = value->input(side);
    const Value other = value->input(1 - side);
    const std::optional<Norm> norm = norm_of_radicand(value->is("Mul")    ? under_inverse_root(other)
                                                      : other->is("Sqrt") ? other->input(0)
                                                                          : nullptr);
    if (norm && norm->input == (norm->centred ? centred_input(deviation, norm->axis) : deviation)) return norm;
  }
  return std::nullopt;
}

Value as_operator(Editor& edit, const Norm& norm) {
  const Value x = norm.input;
  if (!edit.require_opset(norm.centred ? kLayerNormOpset : kRmsNormOpset)) return nullptr;
  const Dims perm = joined(joined(axis_range(0, norm.axis), axis_range(norm.axis + 1, x->rank())), {norm.axis});
  const Value rows = edit.transpose(x, perm);
  const std::int64_t width = x->shape[norm.axis];
  std::vector<Value> operands{rows, edit.constant({width}, x->type, std::vector(width, 1.0))};
  if (norm.centred) operands.push_back(edit.constant({width}, x->type, std::vector(width, 0.0)));
  const NewAttributes attributes{{"axis", std::int64_t{-1}}, {"epsilon", static_cast<float>(norm.epsilon)}};
  return edit.transpose(
      edit.op(norm.centred ? "LayerNormalization" : "RMSNormalization", operands, rows->shape, attributes),
      inverse(perm));
}

/// The operand of a Mul or an Add beside one that `matches`.
Value beside(Value value, std::string_view type, const auto& matches) {
  if (!value->is(type)) return nullptr;
  return matches(value->input(0)) ? value->input(1) : matches(value->input(1)) ? value->input(0) : nullptr;
}

/// Keras folds its gain into the root: s = gamma / sqrt(variance + epsilon). Gives the norm, and gamma.
std::optional<std::pair<Norm, Value>> norm_with_gain(Value factor) {
  const Value root = beside(factor, "Mul", [](Value one) { return one->fixed; });
  const std::optional<Norm> norm = root != nullptr ? norm_of_radicand(under_inverse_root(root)) : std::nullopt;
  return norm && norm->centred && norm->input->shape == factor->shape
             ? std::optional(std::pair(*norm, other_operand(factor, root)))
             : std::nullopt;
}

/// (x - mean) x s.
Value from_gain_form(Editor& edit, Value value) {
  for (int side = 0; side < 2; ++side) {
    const auto found = norm_with_gain(value->input(side));
    if (!found || centred_input(value->input(1 - side), found->first.axis) != found->first.input) continue;
    if (const Value normalized = as_operator(edit, found->first)) return edit.binary("Mul", normalized, found->second);
  }
  return nullptr;
}

/// x x s + (beta - mean x s).
Value from_shifted_form(Editor& edit, Value value) {
  for (int side = 0; side < (value->is("Add") ? 2 : 0); ++side) {
    const Value scaled = value->input(side);
    const Value shift = value->input(1 - side);
    for (int i = 0; i < (scaled->is("Mul") ? 2 : 0); ++i) {
      const Value factor = scaled->input(i);
      const auto found = norm_with_gain(factor);
      if (!found || found->first.input != scaled->input(1 - i)) continue;
      const Norm* norm = &found->first;
      const auto is_mean = [&](Value one) { return mean_axis(one) == norm->axis && one->input(0) == norm->input; };
      const auto is_negated_mean = [&](Value one) { return one->is("Neg") && is_mean(one->input(0)); };
      const Value beta =
          shift->is("Sub") && beside(shift->input(1), "Mul", is_mean) == factor
              ? shift->input(0)
              : beside(shift, "Add", [&](Value one) { return beside(one, "Mul", is_negated_mean) == factor; });
      const Value normalized = beta != nullptr && beta->fixed ? as_operator(edit, *norm) : nullptr;
      if (normalized != nullptr) return edit.binary("Add", edit.binary("Mul", normalized, found->second), beta);
    }
  }
  return nullptr;
}

/// tf2onnx's form of the fused kernel: a batch norm of [1, rows, width, 1] by its own statistics.
Value from_batch_norm(Editor& edit, Value value) {
  const Value x = value->input(0);
  if (!value->is("BatchNormalization") || value->rank() != 4 || x->shape[0] * x->shape[3] != 1) return nullptr;
  const Value mean = is_reshape(value->input(3)) ? value->input(3)->input(0) : value->input(3);
  const Value variance = value->input(4);
  const auto sums_rows = [](Value one, std::string_view type) {
    return one->is(type) && reduced_axes(one) == Dims{0, 2, 3};
  };
  if (uniform_value(value->input(1)) != 1 || uniform_value(value->input(2)) != 0 || !sums_rows(mean, "ReduceMean") ||
      mean->input(0) != x || mean->rank() != 4 || !variance->is("Div") ||
      uniform_value(variance->input(1)) != x->shape[2] || !sums_rows(variance->input(0), "ReduceSumSquare") ||
      !variance->input(0)->input(0)->is("Sub") || variance->input(0)->input(0)->node->inputs != std::vector{x, mean})
    return nullptr;
  const Value rows =
      as_operator(edit, {edit.reshape(x, x->shape.sub(0, 3)), 2, value->attributes().real("epsilon", 1e-5), true});
  return rows != nullptr ? edit.reshape(rows, value->shape) : nullptr;
}

Value as_one_norm(Editor& edit, Value value) {
  if (value->fixed || value->rounding || (value->type != DType::kFloat32 && value->type != DType::kFloat16))
    return nullptr;
  const std::optional<Norm> norm = quotient_form(value);
  if (norm) return norm->input->shape == value->shape ? as_operator(edit, *norm) : nullptr;
  if (value->is("Mul")) return from_gain_form(edit, value);
  return value->is("Add") ? from_shifted_form(edit, value) : from_batch_norm(edit, value);
}

Value with_gain_and_bias(Editor& edit, Value value) {
  const std::optional<Affine> affine = affine_of(edit, value);
  const auto is_new_norm = [](Value layer) {
    return layer->node->made && layer->node->op->type.ends_with("Normalization");
  };
  return affine ? absorbed(edit, *affine, is_new_norm) : nullptr;
}

Network with_fused_norms(const Network& network, const Context&) {
  return apply_uncounted(apply_rule(network, as_one_norm), with_gain_and_bias);
}

}  // namespace

Rewrite fuse_norms() {
  return {.name = "fuse-norms",
          .summary = "write a layer norm or an RMS norm as one operator",
          .choice = Choice::kIfQuickerOrToQuantize,
          .evidence =
              "No gain in float, where the provider fuses the usual forms. Published for a device: DistilBERT, 3.27 to "
              "2.27 ms.",
          .apply = with_fused_norms};
}

}  // namespace hexfit::rewrite
