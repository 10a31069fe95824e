// docs/forecast.md lists the evidence for each step and for each slow form.
#include "qualcomm/forecast/vendor_graph.h"

#include <algorithm>

#include "base/ranges.h"
#include "ir/operator_types.h"
#include "ir/ops/catalogue.h"
#include "passes/rewriter.h"
#include "timing/slow_forms.h"

namespace hexfit {
namespace {

/// Those of our passes that the runtime or the compiler has too. Any other, present or future, is left out.
constexpr auto kVendorPasses = std::to_array<std::string_view>(
    {"identities", "reshapes", "duplicates", "pads", "activations", "norms", "transposes", "concats"});

/// Below these scales of its input, a quantised softmax takes a slow kernel.
constexpr double kFinestScale8 = 6e-5;
constexpr double kFinestScale16 = 2.7e-6;

void mark(Tensor& tensor, SlowForm form) {
  Attributes attributes = tensor.op->attributes();
  attributes.set_int(kSlowFormAttribute, static_cast<int>(form));
  tensor.op = make_operator(tensor.op->kind(), std::move(attributes), tensor.op->definition().inputs);
}

void mark_fine_softmaxes(Graph& graph) {
  for (Tensor& tensor : graph.tensors) {
    if (!tensor.is(kind::kNormalize) || tensor.op->attributes().text("function") != "softmax") continue;
    const Tensor& scores = graph[tensor.inputs[0]];
    if (!scores.rounds() || !has_one_scale(scores) || !scores.quantization->scale->available()) continue;
    const std::shared_ptr<const Patch> scale = scores.quantization->scale->load();
    const bool narrow = bits(scores.stored) <= 8;
    if (scale->values.empty() || scale->values[0] >= (narrow ? kFinestScale8 : kFinestScale16)) continue;
    mark(tensor, narrow ? SlowForm::kFineSoftmax8 : SlowForm::kFineSoftmax16);
  }
}

/// Our own plan must round wherever the file does, which stops passes and fusion. The compiler is not held to that, so
/// a quantised file gets the graph that a what-if gets.
void drop_scales(Graph& graph) {
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::kWeight || !tensor.rounds()) continue;
    tensor.quantization->scale = nullptr;
    tensor.quantization->zero = nullptr;
  }
}

/// The provider turns these into its operators for a channel shuffle and for space to depth.
bool is_fused_shuffle(const Graph& graph, const Tensor& transpose) {
  const Tensor& split = graph[transpose.inputs[0]];
  if (!split.is(kind::kReshape) || split.op->input(0).size() != 4) return false;
  const Dims perm(transpose.op->attributes().ints("perm"));
  if (perm == Dims{0, 2, 1, 3, 4}) return split.shape.sub(3) == split.op->input(0).sub(2);
  return perm == Dims{0, 3, 5, 1, 2, 4} || perm == Dims{0, 1, 3, 5, 2, 4};
}

std::optional<SlowForm> slow_transpose(const Graph& graph, const Tensor& tensor) {
  if (tensor.shape.size() <= 4 || is_fused_shuffle(graph, tensor)) return std::nullopt;
  const auto axes = std::ranges::count_if(tensor.shape, [](std::int64_t extent) { return extent > 1; });
  if (is_float(tensor.stored) && axes >= 5) return SlowForm::kFloatTranspose;
  if (!is_float(tensor.stored) && bits(tensor.stored) == 16 && axes >= 4) return SlowForm::kIntegerTranspose;
  return std::nullopt;
}

void mark_slow_moves(Model& model) {
  // Import writes operators such as DepthToSpace as transposes too, but the NPU has kernels for those.
  const OperatorTypes types(model.source);
  for (Tensor& tensor : model.graph.tensors) {
    if (tensor.role != Role::kComputed) continue;
    std::optional<SlowForm> form;
    if (tensor.is(kind::kTranspose) && types.of(tensor) == "Transpose") form = slow_transpose(model.graph, tensor);
    if (tensor.is(kind::kExpand) && tensor.shape.size() > 4 && types.of(tensor) == "Expand") form = SlowForm::kRepeat;
    if (form) mark(tensor, *form);
  }
}

}  // namespace

Model vendor_graph(Model model, SimplifyOptions passes, const PrecisionOptions& precision) {
  for (const std::string& pass : simplify_passes()) {
    if (!contains(kVendorPasses, pass)) passes.disabled.push_back(pass);
  }
  mark_fine_softmaxes(model.graph);
  drop_scales(model.graph);
  model = choose_precision(simplify(std::move(model), passes), precision);
  mark_slow_moves(model);
  return model;
}

}  // namespace hexfit
