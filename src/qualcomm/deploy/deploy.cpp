#include "qualcomm/deploy/deploy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "base/ranges.h"
#include "base/text.h"
#include "ir/file_graph.h"
#include "plan/sizes.h"
#include "qualcomm/deploy/cuts.h"
#include "qualcomm/deploy/fallback.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// Adds the warning, and returns false, if the chip lacks the number format of the whole model.
bool check_formats(const Model& model, const Target& target, Deployment& result) {
  const Graph& graph = model.graph;
  const bool quantised =
      std::ranges::any_of(graph.tensors,
                          [](const Tensor& tensor) { return tensor.role == Role::kComputed && tensor.quantization; }) ||
      find_by(*model.source, "DynamicQuantizeLinear", &SourceNode::op_type) != nullptr;
  bool converts_to_bf16 = false;
  for (const Tensor& tensor : graph.tensors) {
    if (!computes_in_float(graph, tensor)) continue;
    if (!target.chip.fp16 && !quantised) {
      result.add({"no_fp16", tensor.layer, full_name(target) + " has no fp16, so it will refuse this float model",
                  "quantise the model, with `hexfit optimize --precision w8a8 --calibration DATA.npz`; --precision "
                  "w8a8 shows what that would give"},
                 Deployable::kNo);
      return false;
    }
    if (tensor.stored != DType::kBFloat16) continue;
    // The provider reaches bf16 only by converting float32 itself.
    if (tensor.type == DType::kBFloat16) {
      const auto is_given = [&](TensorId id) { return graph[id].starts_in_ddr() && graph[id].type == tensor.type; };
      if (std::ranges::none_of(tensor.inputs, is_given)) continue;  // A cast inside the model only falls back.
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
  if (converts_to_bf16) {
    result.notes.emplace_back(
        "For bf16, give the provider a float32 file and htp_bf16_enable, which converts all of it; `hexfit export "
        "--precision bf16` writes that option.");
  }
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
void check_tiling(const Model& model, Bytes vtcm, Deployment& result) {
  std::vector<const SourceNode*> nodes;
  std::unordered_map<std::string_view, const Tensor*> last_kernels;
  for (const SourceNode& source : *model.source) {
    if (!provider_rules().hard_to_tile.contains(source.op_type) || source.inputs.empty()) continue;
    if (last_kernels.try_emplace(source.name).second) nodes.push_back(&source);
  }
  for (const Tensor& tensor : model.graph.tensors) {
    const auto found = last_kernels.find(tensor.layer);
    if (found != last_kernels.end() && tensor.role == Role::kComputed) found->second = &tensor;
  }
  std::vector<std::pair<std::int64_t, const SourceNode*>> large;
  for (const SourceNode* source : nodes) {
    const Tensor* kernel = last_kernels[source->name];
    const std::int64_t bytes = kernel != nullptr ? packed_bytes(kernel->stored, source->inputs[0].shape.product()) : 0;
    if (bytes > vtcm.count()) large.emplace_back(bytes, source);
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
  const std::vector<SourceNode> slow = filtered(*model.source, [&](const SourceNode& node) {
    return rules.slow_at_high_rank.contains(node.op_type) && !node.outputs.empty() &&
           node.outputs[0].shape.size() == rules.high_rank;
  });
  if (slow.empty()) return;
  result.add({"high_rank", slow[0].name,
              fmt::format("{} has rank {} ({}){}; that runs on the NPU, but can double the time", slow[0].op_type,
                          rules.high_rank, to_string(slow[0].outputs[0].shape),
                          slow.size() > 1 ? fmt::format(", the first of {} such nodes", slow.size()) : ""),
              fmt::format("merge axes that stay together, to reach rank {}", rules.high_rank - 1)});
}

void note_squares(const Model& model, Deployment& result) {
  const ProviderRules& rules = provider_rules();
  std::vector<const SourceNode*> norms;
  std::unordered_map<std::string_view, std::vector<const SourceNode*>> readers;  // Of each square.
  for (const SourceNode& node : *model.source) {
    for (const Port& input : node.inputs) {
      if (const auto square = readers.find(input.name); square != readers.end()) square->second.push_back(&node);
    }
    if (!rules.squares.contains(node.op_type) || node.outputs.empty()) continue;
    readers.try_emplace(node.outputs[0].name);
    norms.push_back(&node);
  }
  std::erase_if(norms, [&](const SourceNode* square) {
    const std::vector<const SourceNode*>& next = readers[square->outputs[0].name];
    return next.size() != 1 || !rules.sums.contains(next[0]->op_type);
  });
  if (norms.empty() || !computes_in_fp16(model)) return;
  result.notes.push_back(fmt::format(
      "Norms that are written out square their inputs ({} here, the first at {}), which is infinite in fp16 "
      "from 256 up. If outputs are NaN, make them norm operators: `hexfit optimize --only fuse-norms`.",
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

/// Only an ONNX file can be split, and only a float model can be quantised.
std::string size_fix(const Model& model, const std::optional<int>& parts) {
  double wide_bytes = 0;
  double all_bytes = 0;
  for (const Tensor& tensor : model.graph.tensors) {
    if (tensor.role != Role::kWeight) continue;
    all_bytes += static_cast<double>(packed_size(tensor));
    wide_bytes += is_float(tensor.stored) ? static_cast<double>(packed_size(tensor)) : 0;
  }
  const char* narrower = 2 * wide_bytes > all_bytes ? ", or quantise it" : "";
  if (!parts)
    return fmt::format("no cut helps, as one layer with the spill buffer passes the cap: use smaller inputs{}",
                       narrower);
  if (model.from_config) return fmt::format("export it as {} parts, each with some of the layers{}", *parts, narrower);
  return fmt::format("cut it into {} parts with `hexfit split --parts auto`{}", *parts, narrower);
}

/// Only an encodings file can ask for this. A QDQ file says where the codes become floats.
void check_mixed_types(const Model& model, Deployment& result) {
  if (std::ranges::none_of(model.file_graph->tensors, [](const FileTensor& one) { return one.encoded.has_value(); }))
    return;
  for (const FileNode& node : model.file_graph->nodes) {
    if (node.op_type != "MatMul" || node.inputs.size() != 2 || std::ranges::min(node.inputs) < 0) continue;
    const FileTensor& a = model.file_graph->tensors[node.inputs[0]];
    const FileTensor& b = model.file_graph->tensors[node.inputs[1]];
    if (a.values || b.values || !a.encoded || !b.encoded || is_float(*a.encoded) == is_float(*b.encoded)) continue;
    result.add(
        {"mixed_types", node.name,
         fmt::format(
             "the encodings make MatMul multiply {} by {}, on which Qualcomm's compiler has been reported to fail",
             name(*a.encoded), name(*b.encoded)),
         fmt::format("give \"{}\" and \"{}\" encodings of the same kind, both integer or both float", printable(a.name),
                     printable(b.name))});
  }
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
       size_fix(model, result.min_parts)},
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

Deployment check_deployment(const Model& model, const Machine& machine, const DeployOptions& options) {
  Deployment result{.allocation = allocation_of(model.graph, options.spill_buffer_bytes)};
  Machine lenient = machine;
  // A model that is refused whole is not also listed step by step.
  if (!check_formats(model, machine.target, result)) lenient.target.chip.fp16 = true;
  check_machine(machine, result);
  check_size(model, result);
  // The nodes of a decoder built from its config are ours, and say nothing of how it will be exported.
  if (model.from_config) return result;
  check_fallback(model, lenient, options, result);
  check_mixed_types(model, result);
  check_tiling(model, machine.vtcm, result);
  check_ranks(model, result);
  note_squares(model, result);
  return result;
}

}  // namespace hexfit
