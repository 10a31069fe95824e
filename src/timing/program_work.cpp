// Each function of a program is one pass of the vector units, unless the step before it can take it on: a product or a
// norm scales, shifts and clips its results as it writes them, a sum clips, and a scale by weights shifts.
#include "timing/program_work.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"

namespace hexfit {
namespace {

/// What a value of a program is, as far as the cost of its readers goes.
enum class Origin : std::uint8_t { kNumber, kChannelWeights, kProduct, kScaled, kSum, kOther };

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

Origin origin_of_input(const Graph& graph, const Tensor& kernel, int input) {
  if (kernel.is(kind::kFused)) {
    const Operator& main = main_operator(*kernel.op);
    if (input == 0) {
      const bool absorbs = main.work(main.whole()).macs() > 0 || main.kind() == kind::kNormalize;
      return absorbs ? Origin::kProduct : Origin::kOther;
    }
    input += main.input_count() - 1;
  }
  const Tensor& operand = graph[kernel.inputs[input]];
  const auto long_axes = std::ranges::count_if(operand.shape, [](std::int64_t extent) { return extent > 1; });
  if (operand.role != Role::kWeight || long_axes > 1) return Origin::kOther;
  return long_axes == 0 ? Origin::kNumber : Origin::kChannelWeights;
}

bool is_fixed(Origin origin) { return origin == Origin::kNumber || origin == Origin::kChannelWeights; }

/// Adds one function's work, and returns what its result is.
Origin add_function(const Instruction& step, const std::vector<Origin>& origins, ProgramWork& work) {
  const std::string_view name = step.function->name;
  int computed = 0;
  bool weighted = false;
  Origin source = Origin::kNumber;
  for (int i = 0; i < step.function->arity; ++i) {
    const Origin origin = origins[step.arguments[i]];
    weighted |= origin == Origin::kChannelWeights;
    if (!is_fixed(origin)) source = ++computed == 1 ? origin : Origin::kOther;
  }
  const Origin second = step.function->arity > 1 ? origins[step.arguments[1]] : Origin::kOther;
  const bool clips = is_one_of(name, {"Relu", "Clip"});
  const bool shifts = is_one_of(name, {"Add", "Sub"});
  const bool scales = name == "Mul" || (name == "Div" && is_fixed(second));
  if (computed == 0 || name == "Identity" || (name == "Cast" && is_float(step.type))) return source;
  if (source == Origin::kProduct && (clips || shifts || scales)) return source;
  if (source == Origin::kScaled && shifts) return Origin::kSum;
  if ((source == Origin::kSum || source == Origin::kScaled) && clips) return Origin::kOther;
  if (name == "Mul" && weighted) {
    ++work.per_element[VectorClass::kAffine];
    return Origin::kScaled;
  }
  // A product does for a division by a number, and for a small power.
  const bool multiplies = second == Origin::kNumber && is_one_of(name, {"Div", "Pow"});
  ++work.per_element[multiplies ? VectorClass::kSimple : step.function->cost];
  work.divisions += name == "Div" && !multiplies ? 1 : 0;
  return shifts ? Origin::kSum : Origin::kOther;
}

}  // namespace

ProgramWork program_work(const Graph& graph, const Tensor& kernel) {
  ProgramWork work;
  const Program* program = program_or_epilogue(*kernel.op);
  if (program == nullptr) return work;
  std::vector<Origin> origins;
  origins.reserve(program->instructions().size());
  for (const Instruction& step : program->instructions()) {
    if (step.source == Instruction::Source::kFunction) {
      origins.push_back(add_function(step, origins, work));
    } else {
      const bool is_input = step.source == Instruction::Source::kInput;
      origins.push_back(is_input ? origin_of_input(graph, kernel, step.input) : Origin::kNumber);
    }
  }
  return work;
}

}  // namespace hexfit
