// Constants that become infinite when a float graph runs as fp16.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/constants.h"
#include "ir/ops/program.h"
#include "qualcomm/deploy/deploy.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// Larger weights are trained ones, which planning never reads.
constexpr std::int64_t kReadElements = 1024;
constexpr int kTracedSteps = 32;
/// Far enough from the limit that adding two masks and a score stays finite.
constexpr double kSafeValue = 10000;

/// Infinities are meant, and fp16 has them.
bool overflows(double value) { return std::isfinite(value) && std::abs(value) > highest(DType::kFloat16); }

std::optional<double> overflow_in(const Operator& op) {
  const Program* program = program_of(op);
  if (program == nullptr) return std::nullopt;
  for (const Instruction& step : program->instructions()) {
    if (step.source == Instruction::Source::kConstant && overflows(step.constant)) return step.constant;
  }
  return std::nullopt;
}

class OverflowScanner {
 public:
  std::optional<double> overflow(const Constant& constant, std::int64_t elements, int depth = 0) {
    if (const auto known = seen_.find(&constant); known != seen_.end()) return known->second;
    const std::optional<double> found = depth > kTracedSteps ? std::nullopt : scan(constant, elements, depth);
    seen_[&constant] = found;
    return found;
  }

 private:
  std::optional<double> scan(const Constant& constant, std::int64_t elements, int depth) {
    if (const auto patch = elements <= kReadElements ? cheap_values(constant, elements, spent_) : nullptr) {
      const auto found = std::ranges::find_if(patch->values, overflows);
      return found == patch->values.end() ? std::nullopt : std::optional(*found);
    }
    // A large mask is traced to the scalar that fills it. Large positive ones, such as a rotary base, do not survive.
    const Derivation* derivation = derivation_of(constant);
    if (derivation == nullptr || !derivation->op) return std::nullopt;
    std::optional<double> found = overflow_in(*derivation->op);
    for (int i = 0; i < std::ssize(derivation->sources) && found.value_or(0) >= 0; ++i) {
      found = overflow(*derivation->sources[i], derivation->op->input(i).product(), depth + 1);
    }
    return found.value_or(0) < 0 ? found : std::nullopt;
  }

  std::unordered_map<const Constant*, std::optional<double>> seen_;
  double spent_ = 0;
};

bool is_wide_float(const Tensor& tensor) {
  return is_float(tensor.stored) && highest(tensor.stored) > highest(DType::kFloat16);
}

std::optional<double> overflow_at(const Graph& graph, const Tensor& kernel, OverflowScanner& scanner) {
  std::optional<double> found = is_wide_float(kernel) ? overflow_in(*kernel.op) : std::nullopt;
  for (const TensorId id : kernel.inputs) {
    const Tensor& input = graph[id];
    if (!found && input.role == Role::kWeight && input.constant && is_wide_float(input))
      found = scanner.overflow(*input.constant, input.shape.product());
  }
  return found;
}

}  // namespace

std::vector<Warning> fp16_overflows(const Model& imported) {
  OverflowScanner scanner;
  std::unordered_map<std::string_view, double> by_layer;
  for (const Tensor& kernel : imported.graph.tensors) {
    if (kernel.role != Role::kComputed) continue;
    if (const auto value = overflow_at(imported.graph, kernel, scanner)) by_layer.try_emplace(kernel.layer, *value);
  }
  std::vector<Warning> warnings;
  for (const SourceNode& source : *imported.source) {
    const auto found = by_layer.extract(source.name);
    if (!found || provider_rules().harmless_overflow.contains(source.op_type)) continue;
    const double value = found.mapped();
    warnings.push_back({std::string(kFp16Overflow), source.name,
                        fmt::format("the constant {:.3g} overflows fp16, whose range ends at {}, so it may become "
                                    "infinite and give NaN",
                                    value, highest(DType::kFloat16)),
                        fmt::format("if it is a mask, {} is a safe value{}; otherwise rescale that step",
                                    std::copysign(kSafeValue, value),
                                    value < 0 ? ", which `hexfit optimize` gives that of a softmax" : "")});
  }
  return warnings;
}

bool computes_in_float(const Graph& graph, const Tensor& tensor) {
  return tensor.role == Role::kComputed && is_float(tensor.stored) &&
         std::ranges::any_of(tensor.inputs, [&](TensorId input) { return is_float(graph[input].stored); });
}

bool computes_in_fp16(const Model& model) {
  return std::ranges::any_of(model.graph.tensors, [&](const Tensor& tensor) {
    // An output keeps its declared type, so the step that writes it goes by its operands.
    const auto is_half = [&](TensorId id) { return model.graph[id].stored == DType::kFloat16; };
    return computes_in_float(model.graph, tensor) &&
           (tensor.stored == DType::kFloat16 || std::ranges::any_of(tensor.inputs, is_half));
  });
}

}  // namespace hexfit
