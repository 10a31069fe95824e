// docs/accuracy.md lists the evidence for each step and for each slow form.
#include "qualcomm/forecast/vendor_graph.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "ir/footprints.h"
#include "ir/operator_types.h"
#include "ir/ops/catalogue.h"
#include "passes/rewriter.h"
#include "planner/lower/lower.h"
#include "timing/demand.h"

namespace hexfit {
namespace {

/// Those of our passes that the runtime or the compiler has too. Any other, present or future, is left out.
constexpr auto kVendorPasses = std::to_array<std::string_view>(
    {"identities", "reshapes", "duplicates", "pads", "activations", "norms", "transposes", "concats"});

/// Below these scales of its input, a quantised softmax takes a slow kernel.
constexpr double kFinestScale8 = 6e-5;
constexpr double kFinestScale16 = 2.7e-6;

void set_attribute(Tensor& tensor, const char* name, std::int64_t value) {
  Attributes attributes = tensor.op->attributes();
  attributes.set_int(name, value);
  tensor.op = make_operator(tensor.op->kind(), std::move(attributes), tensor.op->definition().inputs);
}

void mark(Tensor& tensor, SlowForm form) { set_attribute(tensor, kSlowFormAttribute, static_cast<int>(form)); }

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
  const OperatorTypes types(*model.source);
  for (Tensor& tensor : model.graph.tensors) {
    if (tensor.role != Role::kComputed) continue;
    std::optional<SlowForm> form;
    if (tensor.is(kind::kTranspose) && types.of(tensor) == "Transpose") form = slow_transpose(model.graph, tensor);
    if (tensor.is(kind::kExpand) && tensor.shape.size() > 4 && types.of(tensor) == "Expand") form = SlowForm::kRepeat;
    if (form) mark(tensor, *form);
  }
}

/// An instance norm needs its operand in blocks, and so does a convolution of more than a few channels.
bool reads_an_input_in_blocks(const Graph& graph, const Tensor& kernel) {
  if (kernel.role != Role::kComputed || kernel.inputs.empty() || graph[kernel.inputs[0]].role != Role::kInput)
    return false;
  const Dims& image = kernel.op->input(0);
  if (image.size() < 3 || image.sub(2).product() == 1) return false;
  if (kernel.is(kind::kConv)) return image[1] > kFewChannels;
  return kernel.is(kind::kReduce) && image.size() == 4 && kernel.op->attributes().text("function") == "variance";
}

/// The runtime turns such an input first, and the copy takes room like any other result. A pool of one pixel stands
/// for that copy, as it makes an image of its operand.
Graph with_inputs_turned(Graph graph) {
  Builder builder(graph);
  std::map<TensorId, TensorId> copies;
  const std::size_t count = graph.size();
  for (std::size_t i = 0; i < count; ++i) {
    if (!reads_an_input_in_blocks(graph, graph.tensors[i])) continue;
    const Tensor reader = graph.tensors[i];  // Adding a tensor may move it.
    const TensorId input = reader.inputs[0];
    if (!copies.contains(input)) {
      builder.set_layer(reader.layer, graph[input].name);
      const Attributes::Ints pixel(graph[input].shape.size() - 2, 1);
      const TensorId copy =
          builder.apply(kind::kPool, Attributes().set("function", "max").set("kernel", pixel), {input});
      const DType narrower =
          std::ranges::min(reader.stored, graph[input].stored, {}, [](DType type) { return bits(type); });
      graph[copy].stored = bits(narrower) > 16 ? DType::kFloat16 : narrower;
      if (reader.is(kind::kReduce) || slides_along_a_line(*reader.op))
        set_attribute(graph[copy], kPlainBlocksAttribute, 1);
      copies[input] = copy;
    }
  }
  for (std::size_t i = 0; i < count; ++i) {
    for (TensorId& input : graph.tensors[i].inputs) input = copies.contains(input) ? copies[input] : input;
  }
  return copies.empty() ? std::move(graph) : tidy(std::move(graph));
}

/// As in the decoding of boxes, where [1, boxes, 4] is cut into centres and sizes.
bool cuts_within_a_block(const Tensor& tensor) {
  constexpr std::int64_t kBlockChannels = 32;
  return tensor.is(kind::kSlice) && tensor.shape.size() == 3 && tensor.shape[2] < tensor.op->input(0)[2] &&
         tensor.op->input(0)[2] <= kBlockChannels;
}

bool moves_floats_at_rank_5(const Graph& graph, const Tensor& tensor) {
  if (tensor.shape.size() != 5 || !is_float(tensor.stored)) return false;
  return slow_form(*tensor.op) == SlowForm::kRepeat ||
         (tensor.is(kind::kTranspose) && !is_fused_shuffle(graph, tensor));
}

void mark_plain_blocks(Graph& graph) {
  const auto mark_plain = [](Tensor& tensor) {
    if (tensor.role == Role::kComputed) set_attribute(tensor, kPlainBlocksAttribute, 1);
  };
  for (Tensor& tensor : graph.tensors) {
    if (tensor.role != Role::kComputed) continue;
    const bool moves = cuts_within_a_block(tensor) || moves_floats_at_rank_5(graph, tensor);
    if (moves) mark_plain(graph[tensor.inputs[0]]);
    if ((moves && !tensor.is(kind::kTranspose)) || slides_along_a_line(*tensor.op)) mark_plain(tensor);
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
  mark_plain_blocks(model.graph);
  model.graph = with_inputs_turned(std::move(model.graph));
  return model;
}

}  // namespace hexfit
