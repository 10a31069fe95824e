// An activation that is written out becomes one operator. Exporters order its steps in many ways, so it is known by
// what it computes: a few elementwise steps on one tensor are evaluated as a function of one number.
#include <cmath>
#include <map>
#include <numbers>
#include <ranges>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

struct Activation {
  std::string_view type;
  int opset = 0;
  NewAttributes attributes;
  double (*function)(double) = nullptr;
};

double hard_sigmoid(double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }

const std::vector<Activation>& activations() {
  using std::numbers::pi, std::numbers::sqrt2;
  static const std::vector<Activation> kActivations{
      {"Gelu", 20, {}, [](double x) { return x / 2 * (1 + std::erf(x / sqrt2)); }},
      {"Gelu",
       20,
       {{"approximate", "tanh"}},
       [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / pi) * (x + 0.044715 * x * x * x))); }},
      {"HardSwish", 14, {}, [](double x) { return x * hard_sigmoid(x); }},
      {"HardSigmoid", 6, {{"alpha", 1.0F / 6}, {"beta", 0.5F}}, hard_sigmoid},
  };
  return kActivations;
}

/// Nothing for an operator that no activation is written with.
std::optional<double> step_result(Value step, const std::vector<double>& x) {
  const Attributes& given = step->attributes();
  if (step->is("Add")) return x[0] + x[1];
  if (step->is("Sub")) return x[0] - x[1];
  if (step->is("Mul")) return x[0] * x[1];
  if (step->is("Div")) return x[0] / x[1];
  if (step->is("Pow")) return std::pow(x[0], x[1]);
  if (step->is("Neg")) return -x[0];
  if (step->is("Erf")) return std::erf(x[0]);
  if (step->is("Tanh")) return std::tanh(x[0]);
  if (step->is("Relu")) return std::max(x[0], 0.0);
  if (step->is("Min") && x.size() == 2) return std::min(x[0], x[1]);
  if (step->is("HardSigmoid")) return std::clamp(x[0] * given.real("alpha", 0.2) + given.real("beta", 0.5), 0.0, 1.0);
  if (step->is("Clip") && x.size() == 3) return std::min(std::max(x[0], x[1]), x[2]);
  return std::nullopt;
}

/// `steps` come last first.
double result_at(const std::vector<Value>& steps, Value input, double x) {
  std::map<Value, double> results{{input, x}};
  for (const Value step : steps | std::views::reverse) {
    const auto operand = [&](Value one) { return one->fixed ? uniform_value(one).value() : results.at(one); };
    results[step] = step_result(step, mapped(step->node->inputs, operand)).value();
  }
  return results.at(steps[0]);
}

bool computes(const std::vector<Value>& steps, Value input, const Activation& activation) {
  // The two kinds of GELU differ by 4e-4. The constants of a float16 model hold three digits.
  const double tolerance = bits(input->type) > 16 ? 1e-5 : 1.5e-4;
  const auto agrees = [&](double x) {
    return std::abs(result_at(steps, input, x) - activation.function(x)) <= tolerance * std::max(1.0, std::abs(x));
  };
  for (int i = 0; i < 96; ++i) {
    const double x = i < 64 ? 0.11 * i + 0.37 : std::exp2((i - 58) / 2.0);
    if (!agrees(x) || !agrees(-x)) return false;
  }
  return agrees(0) && agrees(0.2) && agrees(-0.2);
}

bool is_step(Value value, Value result) {
  const auto is_plain = [](Value operand) {
    return operand != nullptr && (!operand->fixed || (operand->elements() == 1 && uniform_value(operand)));
  };
  const std::vector<Value>& operands = value->node->inputs;
  return value->shape == result->shape && std::ranges::all_of(operands, is_plain) &&
         step_result(value, std::vector(operands.size(), 1.0));
}

Value as_one_activation(Editor& edit, Value value) {
  constexpr std::size_t kMostSteps = 12;
  if (value->fixed || !is_float(value->type) || value->type == DType::kFloat64) return nullptr;
  std::vector<Value> steps;
  std::map<std::pair<int, const Tensor*>, Value> open{{{value->node->order.first, value}, value}};
  while (!open.empty() && steps.size() < kMostSteps) {
    steps.push_back(open.extract(std::prev(open.end())).mapped());
    if (!is_step(steps.back(), value)) return nullptr;
    for (const Value operand : steps.back()->node->inputs) {
      if (!operand->fixed) open[{operand->node->order.first, operand}] = operand;
    }
    const Value input = open.size() == 1 && steps.size() > 1 ? open.begin()->second : nullptr;
    for (const Activation& activation : activations()) {
      if (input != nullptr && input->shape == value->shape && computes(steps, input, activation) &&
          edit.require_opset(activation.opset))
        return edit.op(activation.type, {input}, value->shape, activation.attributes);
    }
  }
  return nullptr;
}

}  // namespace

Rewrite fuse_activations() {
  return {.name = "fuse-activations",
          .summary = "write GELU, hard swish or hard sigmoid as one operator",
          .choice = Choice::kIfQuickerOrToQuantize,
          .evidence = "No gain in float, where the provider fuses the usual forms. A quantiser would round each step.",
          .apply = one_pass<as_one_activation>};
}

}  // namespace hexfit::rewrite
