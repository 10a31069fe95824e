#include "qualcomm/deploy/nodes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <span>

#include "base/text.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// Why a node is left to the CPU.
struct Rejection {
  std::string code;
  std::string cause;
  std::string fix;
};

class SupportCheck {
 public:
  SupportCheck(const Model& model, const SourceIndex& index, const Target& target)
      : model_(&model), index_(&index), target_(&target) {}

  [[nodiscard]] std::optional<Rejection> rejection(int node) const {
    if (auto found = for_type(node)) return found;
    if (auto found = for_rank(model_->source[node])) return found;
    for (const Tensor* kernel : index_->kernels(node)) {
      if (auto found = for_format(type(node), *kernel)) return found;
    }
    return std::nullopt;
  }

 private:
  static constexpr int kWrappersInARow = 4;

  [[nodiscard]] const std::string& type(int node) const { return model_->source[node].op_type; }

  [[nodiscard]] bool follows(int node, const ProviderRules::Types& types) const {
    for (int step = 0; step <= kWrappersInARow && !model_->source[node].inputs.empty(); ++step) {
      node = index_->producer(model_->source[node].inputs[0].name);
      if (node < 0) return false;
      if (!provider_rules().wrappers.contains(type(node))) return types.contains(type(node));
    }
    return false;
  }

  /// A fusion swallows what lies inside it, so each link has one reader.
  [[nodiscard]] bool leads_to(int node, std::span<const std::string> chain) const {
    while (!chain.empty()) {
      if (index_->readers(node).size() != 1) return false;
      node = index_->readers(node)[0];
      if (provider_rules().wrappers.contains(type(node))) continue;
      if (type(node) != chain.front()) return false;
      chain = chain.subspan(1);
    }
    return true;
  }

  [[nodiscard]] std::optional<Rejection> for_type(int node) const {
    const ProviderRules& rules = provider_rules();
    if (rules.supported.contains(type(node))) return std::nullopt;
    for (const ProviderRules::Fusion& fusion : rules.fusions) {
      if (fusion.op_type == type(node) && follows(node, fusion.after) && leads_to(node, fusion.before))
        return std::nullopt;
    }
    return Rejection{"cpu_fallback",
                     fmt::format("{} {}", rules.release,
                                 rules.absent.contains(type(node)) ? "does not take it" : "is not known to take it"),
                     "export it as simpler operators, or do that step outside the model"};
  }

  static std::optional<Rejection> for_rank(const SourceNode& node) {
    const ProviderRules& rules = provider_rules();
    if (rules.rank_rewritten.contains(node.op_type) || rules.wrappers.contains(node.op_type)) return std::nullopt;
    const auto range = rules.rank_ranges.find(node.op_type);
    const auto [least, most] = range != rules.rank_ranges.end() ? range->second : std::pair(0, rules.most_rank);
    for (const auto* ports : {&node.inputs, &node.outputs}) {
      if (ports->empty()) continue;
      const int rank = ports->front().shape.size();
      if (rank >= least && rank <= most) continue;
      return Rejection{"rank_limit",
                       fmt::format("it has rank {}, and the NPU takes {} {}", rank,
                                   rank > most ? "at most" : "at least", rank > most ? most : least),
                       "reshape its operands to a rank that the NPU takes"};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Rejection> for_format(const std::string& op_type, const Tensor& kernel) const {
    const ProviderRules& rules = provider_rules();
    const Graph& graph = model_->graph;
    // A step that a quantisation follows is stored as integers, and still reads the floats of the step before it.
    const bool reads_floats = !rules.wrappers.contains(op_type) && std::ranges::any_of(kernel.inputs, [&](TensorId id) {
      return computes_in_float(graph, graph[id]) && !graph[id].op->only_moves_data();
    });
    if (!target_->chip.fp16 && (reads_floats || computes_in_float(graph, kernel))) {
      return Rejection{"float_part_without_fp16",
                       fmt::format("it stays float, and {} has no fp16", full_name(*target_)),
                       "quantise that step too, or do it outside the model"};
    }
    if (kernel.inputs.size() < 2) return std::nullopt;
    const Tensor& weight = graph[kernel.inputs[1]];
    if (weight.role != Role::kWeight || !weight.quantization) return std::nullopt;
    if (rules.no_block_weights.contains(op_type) && weight.quantization->scale && weight.quantization->side_bits > 0) {
      return Rejection{"block_quantization", "its weights are dequantised in blocks",
                       "quantise them per channel, or export them as MatMulNBits"};
    }
    if (rules.wide_weights.contains(op_type) && bits(weight.stored) == 16 &&
        bits(graph[kernel.inputs[0]].stored) == 16 && target_->chip.arch < rules.wide_weights_arch) {
      return Rejection{"wide_weights",
                       fmt::format("16-bit weights with 16-bit activations need v{}, and {} is {}",
                                   rules.wide_weights_arch, full_name(*target_), target_->chip.version()),
                       "quantise the weights to 8 bits"};
    }
    return std::nullopt;
  }

  const Model* model_;
  const SourceIndex* index_;
  const Target* target_;
};

/// For each node, the earliest phase in which it can run, when the NPU has the even phases and the CPU the odd ones.
std::vector<int> phases_of(const Model& model, const SourceIndex& index, const std::vector<bool>& on_cpu) {
  std::vector<int> phases(on_cpu.size());
  for (int node = 0; node < std::ssize(phases); ++node) {
    if ((phases[node] % 2 == 1) != on_cpu[node]) ++phases[node];
    for (const int reader : index.readers(node)) phases[reader] = std::max(phases[reader], phases[node]);
  }
  // A conversion of an input that only the CPU reads is done there.
  for (int node = static_cast<int>(phases.size()) - 1; node >= 0; --node) {
    const std::vector<int>& readers = index.readers(node);
    if (phases[node] != 0 || readers.empty() || !provider_rules().wrappers.contains(model.source[node].op_type))
      continue;
    if (std::ranges::all_of(readers, [&](int reader) { return phases[reader] % 2 == 1; })) phases[node] = 1;
  }
  return phases;
}

double work_of(const std::vector<const Tensor*>& kernels) {
  double total = 0;
  for (const Tensor* kernel : kernels) {
    const Work work = kernel->op->work(kernel->op->whole());
    total += std::accumulate(work.vector.begin(), work.vector.end(), static_cast<double>(work.macs()));
  }
  return total;
}

void divide(const Model& model, const SourceIndex& index, const std::vector<bool>& on_cpu, CpuFallback& fallback) {
  const std::vector<int> phases = phases_of(model, index, on_cpu);
  std::map<int, double> work;
  for (int node = 0; node < std::ssize(phases); ++node) {
    if (phases[node] % 2 == 0 && !provider_rules().wrappers.contains(model.source[node].op_type))
      work[phases[node]] += work_of(index.kernels(node));
  }
  fallback.npu_parts = static_cast<int>(work.size());
  if (work.empty()) return;
  const int heaviest = std::ranges::max_element(work, [](auto& a, auto& b) { return a.second < b.second; })->first;
  std::set<std::string> crossing;
  std::set<std::string> from;
  std::set<std::string> to;
  for (int node = 0; node < std::ssize(phases); ++node) {
    for (const Port& input : model.source[node].inputs) {
      const int producer = index.producer(input.name);
      if (producer < 0 || phases[producer] == phases[node]) continue;
      if (crossing.insert(input.name).second)
        fallback.crossing_bytes += packed_bytes(input.type, input.shape.product());
      if (phases[node] == heaviest) from.insert(input.name);
      if (phases[producer] == heaviest) to.insert(input.name);
    }
  }
  for (const Port& output : model.outputs) {
    const int producer = index.producer(output.name);
    if (producer >= 0 && phases[producer] == heaviest) to.insert(output.name);
  }
  fallback.from.assign(from.begin(), from.end());
  fallback.to.assign(to.begin(), to.end());
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_/.:-";
  if (word.find_first_not_of(kPlain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

Warning division_warning(const CpuFallback& fallback, const std::string& first_node) {
  std::string options;
  for (const std::string& name : fallback.from) options += " --from " + shell_word(name);
  for (const std::string& name : fallback.to) options += " --to " + shell_word(name);
  return {"npu_parts", first_node,
          fmt::format("the CPU's nodes leave {}, with {} crossing between parts; the figures count every "
                      "node as if it ran on the NPU",
                      count_of(fallback.npu_parts, "NPU part"), format_bytes(fallback.crossing_bytes)),
          fallback.to.empty() ? "" : "plan the heaviest NPU part alone with" + printable(options)};
}

}  // namespace

SourceIndex::SourceIndex(const Model& model) : readers_(model.source.size()), kernels_(model.source.size()) {
  std::unordered_map<std::string_view, int> by_name;
  for (int node = 0; node < std::ssize(model.source); ++node) {
    for (const Port& input : model.source[node].inputs) {
      const int from = producer(input.name);
      if (from >= 0 && (readers_[from].empty() || readers_[from].back() != node)) readers_[from].push_back(node);
    }
    for (const Port& output : model.source[node].outputs) producers_[output.name] = node;
    by_name.emplace(model.source[node].name, node);
  }
  for (const Tensor& tensor : model.graph.tensors) {
    const auto found = by_name.find(tensor.layer);
    if (tensor.role == Role::kComputed && found != by_name.end()) kernels_[found->second].push_back(&tensor);
  }
}

int SourceIndex::producer(std::string_view tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? -1 : found->second;
}

bool computes_in_float(const Graph& graph, const Tensor& tensor) {
  return tensor.role == Role::kComputed && is_float(tensor.stored) &&
         std::ranges::any_of(tensor.inputs, [&](TensorId input) { return is_float(graph[input].stored); });
}

void check_fallback(const Model& model, const SourceIndex& index, const Target& target, Deployment& result) {
  struct Kind {
    const SourceNode* first;
    Rejection rejection;
    int count;
  };
  const SupportCheck support(model, index, target);
  std::vector<Kind> kinds;
  std::map<std::string, std::size_t> places;
  std::vector<bool> on_cpu(model.source.size());
  for (int node = 0; node < std::ssize(on_cpu); ++node) {
    const std::optional<Rejection> rejection = support.rejection(node);
    if (!rejection) continue;
    const SourceNode& source = model.source[node];
    on_cpu[node] = true;
    result.rejected.push_back({source.name, source.outputs.empty() ? "" : source.outputs[0].name});
    ++result.fallback.cpu_ops[source.op_type];
    const auto [place, is_new] = places.emplace(source.op_type + " " + rejection->cause, kinds.size());
    if (is_new) kinds.push_back({&source, *rejection, 0});
    ++kinds[place->second].count;
  }
  if (kinds.empty()) return;
  divide(model, index, on_cpu, result.fallback);
  for (const auto& [first, rejection, count] : kinds) {
    result.add({rejection.code, first->name,
                fmt::format("{}{} is expected to fall back to the CPU: {}", printable(first->op_type),
                            count > 1 ? fmt::format(" ({} nodes)", count) : "", rejection.cause),
                rejection.fix},
               result.fallback.npu_parts > 0 ? Deployable::kPartly : Deployable::kNo);
  }
  result.add(division_warning(result.fallback, kinds[0].first->name));
}

}  // namespace hexfit
