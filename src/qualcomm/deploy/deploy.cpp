#include "qualcomm/deploy/deploy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/ranges.h"
#include "base/text.h"
#include "plan/sizes.h"
#include "qualcomm/deploy/cuts.h"
#include "qualcomm/deploy/nodes.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// The operators that compile as fp16 but not as bf16, in small networks with SDK 2.51 for X2 Elite. Pow is one too,
/// but is nearly always part of a norm that ONNX Runtime fuses.
void check_bf16_operators(const Model& model, Deployment& result) {
  constexpr auto kFail = std::to_array<std::string_view>({"DepthToSpace", "Resize", "SpaceToDepth"});
  constexpr auto kFallBack = std::to_array<std::string_view>(
      {"Abs",         "Atan",      "Ceil",      "Cos",        "CumSum",          "Elu",  "Floor",
       "HardSigmoid", "HardSwish", "Log",       "LogSoftmax", "LpNormalization", "Max",  "Min",
       "Neg",         "ReduceMax", "ReduceMin", "Round",      "ScatterElements", "Sign", "Sin",
       "Softplus",    "Tanh",      "TopK"});
  result.notes.emplace_back(
      "For bf16, give the provider a float32 file and htp_bf16_enable, which converts all of it; `hexfit export "
      "--precision bf16` writes that option.");
  if (model.from_config) return;
  std::set<std::string_view> named;
  for (const SourceNode& node : model.source) {
    const bool fails = contains(kFail, node.op_type);
    if (!fails && !contains(kFallBack, node.op_type)) continue;
    if (node.inputs.empty() || node.inputs[0].type != DType::kFloat32) continue;
    if (!fails) ++result.fallback.cpu_ops[node.op_type];
    if (!named.insert(node.op_type).second) continue;
    result.add({"no_bf16", node.name,
                fmt::format("the NPU has no {} in bf16, so {}", node.op_type,
                            fails ? "the compile fails" : "it runs on the CPU"),
                "ask for fp16 in place of bf16"},
               fails ? Deployable::kNo : Deployable::kPartly);
  }
}

/// Adds the warning, and returns false, if the chip lacks the number format of the whole model.
bool check_formats(const Model& model, const Target& target, Deployment& result) {
  const Graph& graph = model.graph;
  const bool quantised = std::ranges::any_of(
      graph.tensors, [](const Tensor& tensor) { return tensor.role == Role::kComputed && tensor.quantization; });
  bool converts_to_bf16 = false;
  for (const Tensor& tensor : graph.tensors) {
    if (!computes_in_float(graph, tensor)) continue;
    if (!target.chip.fp16 && !quantised) {
      result.add({"no_fp16", tensor.layer, full_name(target) + " has no fp16, so it will refuse this float model",
                  "quantise the model; --precision w8a8 shows what that would give"},
                 Deployable::kNo);
      return false;
    }
    if (tensor.stored != DType::kBFloat16) continue;
    // The provider reaches bf16 only by converting float32 itself.
    if (tensor.type == DType::kBFloat16) {
      result.add({"no_bf16", tensor.layer, "the provider takes no model that is itself bfloat16",
                  target.chip.bf16 ? "export the model as float32, and pass --precision bf16"
                                   : "export the model as float32 or fp16"},
                 Deployable::kNo);
      return false;
    }
    if (!target.chip.bf16) {
      result.add(
          {"no_bf16", tensor.layer, full_name(target) + " is not known to have bf16, so it may refuse this model",
           "ask for fp16 in place of bf16, or choose a --target that has it"},
          Deployable::kNo);
      return false;
    }
    converts_to_bf16 = true;
  }
  if (converts_to_bf16) check_bf16_operators(model, result);
  return true;
}

void check_machine(const Machine& machine, Deployment& result) {
  const Target& target = machine.target;
  if (target.chip.vtcm().count() > 0 && machine.vtcm > target.chip.vtcm()) {
    result.add({"vtcm_above_chip", "",
                fmt::format("a budget of {} is above the {} of VTCM that {} has, so the chip will refuse it",
                            format_bytes(machine.vtcm), format_bytes(target.chip.vtcm()), full_name(target)),
                "leave --vtcm out, or choose a larger --target"},
               Deployable::kNo);
  }
  if (machine.cores > target.chip.cores) {
    result.add({"cores_above_chip", "",
                fmt::format("{} cores are more than the {} that {} has, so the chip will refuse this plan",
                            machine.cores, target.chip.cores, full_name(target)),
                fmt::format("pass --cores {}, or choose a larger --target", target.chip.cores)},
               Deployable::kNo);
  }
}

/// Only a risk: recent releases have compiled such a node at several times their budget.
void check_tiling(const Model& model, const SourceIndex& index, Bytes vtcm, Deployment& result) {
  std::vector<std::pair<std::int64_t, const SourceNode*>> large;
  for (int node = 0; node < std::ssize(model.source); ++node) {
    const SourceNode& source = model.source[node];
    if (!provider_rules().hard_to_tile.contains(source.op_type) || source.inputs.empty()) continue;
    if (index.kernels(node).empty()) continue;
    const std::int64_t bytes = packed_bytes(index.kernels(node).back()->stored, source.inputs[0].shape.product());
    if (bytes > vtcm.count()) large.emplace_back(bytes, &source);
  }
  std::ranges::stable_sort(large, [](auto& a, auto& b) { return a.first > b.first; });
  for (const auto& [bytes, source] : large) {
    result.add(
        {"op_larger_than_vtcm", source->name,
         fmt::format("{} on {} is {}, larger than the {} of VTCM; Qualcomm's compiler may fail to tile it "
                     "(error 1002)",
                     source->op_type, to_string(source->inputs[0].shape), format_bytes(bytes), format_bytes(vtcm)),
         "try `hexfit compare --compile`; if that fails, use smaller inputs or a newer SDK"});
  }
}

void check_ranks(const Model& model, Deployment& result) {
  const ProviderRules& rules = provider_rules();
  std::vector<const SourceNode*> slow;
  std::vector<const SourceNode*> above;
  for (const SourceNode& node : model.source) {
    const int rank = node.outputs.empty() ? 0 : node.outputs[0].shape.size();
    if (rank == rules.most_rank && rules.slow_at_most_rank.contains(node.op_type)) slow.push_back(&node);
    if (rank > rules.most_rank && rules.rank_rewritten.contains(node.op_type)) above.push_back(&node);
  }
  const auto subject = [](const std::vector<const SourceNode*>& nodes) {
    const Dims& shape = nodes[0]->outputs[0].shape;
    return fmt::format("{} has rank {} ({}){}", nodes[0]->op_type, shape.size(), to_string(shape),
                       nodes.size() > 1 ? fmt::format(", the first of {} such nodes", nodes.size()) : "");
  };
  if (!slow.empty()) {
    result.add({"high_rank", slow[0]->name, subject(slow) + "; that runs on the NPU, but can double the time",
                fmt::format("merge axes that stay together, to reach rank {}", rules.most_rank - 1)});
  }
  if (!above.empty()) {
    result.add({"rank_rewritten", above[0]->name,
                fmt::format("{}; the limit is {}. The provider rewrites common cases, and leaves the rest to the CPU",
                            subject(above), rules.most_rank),
                "merge axes that stay together, or check with `hexfit compare --compile`"});
  }
}

void note_squares(const Model& model, const SourceIndex& index, Deployment& result) {
  const ProviderRules& rules = provider_rules();
  std::vector<const SourceNode*> norms;
  for (int node = 0; node < std::ssize(model.source); ++node) {
    const std::vector<int>& readers = index.readers(node);
    if (rules.squares.contains(model.source[node].op_type) && readers.size() == 1 &&
        rules.sums.contains(model.source[readers[0]].op_type))
      norms.push_back(&model.source[node]);
  }
  if (norms.empty() || !computes_in_fp16(model)) return;
  result.notes.push_back(fmt::format(
      "Norms that are written out square their inputs ({} here, the first at {}), which is infinite in fp16 "
      "from 256 up. If outputs are NaN, export them as norm operators.",
      norms.size(), printable(norms[0]->name)));
}

Allocation allocation_of(const Graph& graph, std::int64_t spill_buffer_bytes) {
  Allocation allocation{.spill_buffer = spill_buffer_bytes};
  for (const Tensor& tensor : graph.tensors) {
    if (tensor.role == Role::kWeight) allocation.weights += packed_size(tensor);
    if (tensor.role == Role::kInput) allocation.inputs += packed_size(tensor);
  }
  for (const Output& output : graph.outputs) allocation.outputs += packed_size(graph[output.tensor]);
  return allocation;
}

StepChain chain_of(const Graph& graph) {
  const std::vector<bool> is_output = output_flags(graph);
  std::vector<std::size_t> last_reader(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    for (const TensorId input : graph.tensors[i].inputs) last_reader[index(input)] = i;
  }
  StepChain chain;
  std::int64_t live = 0;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    chain.items.push_back({packed_size(tensor), tensor.role == Role::kWeight});
    if (tensor.starts_in_ddr()) continue;
    StepChain::Step step{.crossing_bytes = live, .cost = static_cast<double>(live)};
    if (is_output[i]) step.items.push_back(static_cast<int>(i));
    if (last_reader[i] > i) live += chain.items[i].bytes;
    for (const TensorId input : std::set(tensor.inputs.begin(), tensor.inputs.end())) {
      if (graph[input].starts_in_ddr()) {
        step.items.push_back(static_cast<int>(index(input)));
      } else if (last_reader[index(input)] == i) {
        live -= chain.items[index(input)].bytes;
      }
    }
    chain.steps.push_back(std::move(step));
  }
  return chain;
}

std::int64_t cache_input_bytes(const Model& model) {
  std::set<std::string_view> names;
  for (const KvCache& cache : model.caches) names.insert(cache.past);
  std::int64_t bytes = 0;
  for (const Tensor& tensor : model.graph.tensors) {
    if (tensor.role == Role::kInput && names.contains(tensor.name)) bytes += packed_size(tensor);
  }
  return bytes;
}

void check_size(const Model& model, Deployment& result) {
  const ProviderRules& rules = provider_rules();
  const Allocation& size = result.allocation;
  result.min_parts = 1;
  if (size.total() <= rules.cap_bytes) return;
  result.min_parts = fewest_parts(chain_of(model.graph), rules.cap_bytes - size.spill_buffer);
  const bool refused = size.total() - cache_input_bytes(model) > rules.later_cap_bytes;
  result.add(
      {"graph_size_cap", "",
       fmt::format("the graph allocates {} ({} of weights, {} of inputs, {} of outputs, {} of spill buffer), over the "
                   "{} cap on a graph {} the {} that {} allows beside KV inputs",
                   format_bytes(size.total()), format_bytes(size.weights), format_bytes(size.inputs),
                   format_bytes(size.outputs), format_bytes(size.spill_buffer), format_bytes(rules.cap_bytes),
                   refused ? "and over" : "of older releases, but within", format_bytes(rules.later_cap_bytes),
                   rules.later_release),
       result.min_parts
           ? fmt::format("cut it into {} parts with `hexfit split --parts auto`, or quantise it", *result.min_parts)
           : "no cut helps, as one layer with the spill buffer passes the cap: quantise it, or use smaller inputs"},
      refused ? Deployable::kNo : Deployable::kYes);
}

}  // namespace

std::string_view name(Deployable verdict) {
  if (verdict == Deployable::kYes) return "yes";
  return verdict == Deployable::kPartly ? "partly" : "no";
}

void Deployment::add(Warning warning, Deployable outcome) {
  if (outcome > verdict) {
    verdict = outcome;
    cause = warning;
  }
  warnings.push_back(std::move(warning));
}

Deployment check_deployment(const Model& model, const Machine& machine, std::int64_t spill_buffer_bytes) {
  Deployment result{.allocation = allocation_of(model.graph, spill_buffer_bytes)};
  const SourceIndex index(model);
  Target target = machine.target;
  // A model that is refused whole is not also listed step by step.
  if (!check_formats(model, target, result)) target.chip.fp16 = true;
  check_machine(machine, result);
  check_size(model, result);
  // The nodes of a decoder built from its config are ours, and say nothing of how it will be exported.
  if (model.from_config) return result;
  check_fallback(model, index, target, result);
  check_tiling(model, index, machine.vtcm, result);
  check_ranks(model, result);
  note_squares(model, index, result);
  return result;
}

}  // namespace hexfit
