#include "qualcomm/support/support.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/ranges.h"
#include "base/text.h"
#include "qualcomm/support/facts.h"
#include "qualcomm/support/fusions.h"
#include "qualcomm/support/vtcm_limits.h"

namespace hexfit::support {
namespace {

std::string spelled_type(const std::string& type) {
  const bool codes = type.size() < 4;
  return codes ? fmt::format("{}int{} codes", type[0] == 'q' ? "u" : "", type.substr(1)) : type;
}

class Judge {
 public:
  Judge(const RuntimeGraph& graph, const Machine& machine, const PrecisionOptions& precision)
      : machine_(&machine), formats_(graph, precision) {}

  [[nodiscard]] std::optional<Rejection> rejection(const Node& node) const {
    if (node.fused_into != nullptr || (node.is_coding() && formats_.is_quantized(node))) return std::nullopt;
    const Facts facts(node, formats_, machine_->target.chip);
    if (node.fused) return overflow_of(node, formats_, *machine_);
    if (auto found = by_limits(facts, Stage::kSession)) return found;
    if (auto found = by_limits(facts, Stage::kProvider)) return found;
    if (!rules().of(node.type).built) {
      return Rejection{"cpu_fallback", rules().release + " does not take this operator",
                       "export it as simpler operators, or do that step outside the model"};
    }
    if (auto found = by_shape(node)) return found;
    if (auto found = by_backend(facts)) return after_layout_change(node, std::move(*found));
    if (auto found = by_limits(facts, Stage::kCompile)) return found;
    return overflow_of(node, formats_, *machine_);
  }

 private:
  static std::optional<Rejection> by_limits(const Facts& facts, Stage stage) {
    const Operator& own = rules().of(facts.node().type);
    for (const std::vector<Limit>* limits : {&own.limits, &rules().general}) {
      for (const Limit& limit : *limits) {
        if (limit.stage != stage || !facts.hold(limit.when) || facts.hold_any(limit.unless)) continue;
        return Rejection{limit.code, facts.filled(limit.cause), facts.filled(limit.fix),
                         stage == Stage::kCompile || stage == Stage::kSession, facts.hold_any(limit.repaired)};
      }
      if (!own.built) break;
    }
    return std::nullopt;
  }

  static std::optional<Rejection> by_shape(const Node& node) {
    for (const auto* edges : {&node.inputs, &node.outputs}) {
      for (const Edge* edge : *edges) {
        if (edge == nullptr || edge->opened_by == nullptr) continue;
        if (edge->opened_by != &node) return Rejection{.code = "open_shape", .follows = edge->opened_by};
        return Rejection{"open_shape", "the shape of its result is not known before the run",
                         "export it with constant sizes, or do that step outside the model"};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Rejection> by_backend(const Facts& facts) const {
    const Node& node = facts.node();
    const std::string type = facts.type();
    if (type == "float" && !machine_->target.chip.fp16 && !rules().without_fp16.contains(node.type)) {
      const bool has_codes = formats_.of_operand(node, 0) && formats_.of_result(node, 0);
      return Rejection{"float_part_without_fp16",
                       fmt::format("{}, and {} has no fp16",
                                   has_codes ? "it is run in float between its Q and DQ" : "it stays float",
                                   full_name(machine_->target)),
                       has_codes ? "write it with other operators, or do that step outside the model"
                                 : "quantise that step too, or do it outside the model"};
    }
    if (auto found = by_limits(facts, Stage::kBackend)) return found;
    const auto& ranks = rules().of(node.type).most_rank;
    if (type.empty() || ranks.empty()) return std::nullopt;
    const auto most = ranks.find(type);
    if (most == ranks.end() || most->second == 0) {
      return Rejection{"unsupported_type", fmt::format("the NPU does not take it for {}", spelled_type(type)),
                       formats_.is_quantized(node)
                           ? "quantise it to uint8"
                           : "cast its operands to a type that it takes, such as float32 or int32"};
    }
    if (facts.rank() <= most->second) return std::nullopt;
    return Rejection{.code = "rank_limit",
                     .cause = fmt::format("it has rank {}, and the NPU takes at most {}", facts.rank(), most->second),
                     .fix = fmt::format("merge axes that stay together, to reach rank {}", most->second),
                     .repaired = facts.hold_any(rules().rank_repaired)};
  }

  /// The provider asks the backend about such a node only once ONNX Runtime has made it channel-last, and the CPU has
  /// no kernel for that form.
  static Rejection after_layout_change(const Node& node, Rejection rejection) {
    if (!rules().channel_last.contains(node.type) || node.branch_of != nullptr) return rejection;
    rejection.cause += "; it is channel-last by then, and cannot go back to the CPU";
    rejection.stops_compile = true;
    return rejection;
  }

  const Machine* machine_;
  Formats formats_;
};

/// An If goes to the NPU with both its branches or not at all. What is fused goes with its group.
void spread(Support& support) {
  auto& rejections = support.rejections;
  for (const Node& node : support.graph->nodes()) {
    std::optional<Rejection>& own = rejections[node.position];
    if (!own || node.branch_of == nullptr || rejections[node.branch_of->position]) continue;
    rejections[node.branch_of->position] =
        Rejection{.code = "cpu_fallback",
                  .cause = fmt::format("a branch holds {} \"{}\", which the NPU does not take", node.type,
                                       printable(node.file->name)),
                  .fix = "export each branch as a model of its own",
                  .stops_compile = node.branch_of->holds_weight,
                  .repaired = own->repaired};
  }
  for (const Node& node : std::views::reverse(support.graph->nodes())) {
    const Node* head = node.branch_of != nullptr ? node.branch_of : node.fused_into;
    if (head != nullptr && rejections[head->position]) rejections[node.position] = Rejection{.follows = head};
  }
}

Support judged(const FileGraph& file, const Machine& machine, const PrecisionOptions& precision, bool fix_weights) {
  Support support{std::make_unique<RuntimeGraph>(file, fix_weights)};
  fuse(*support.graph, machine.target.chip);
  const Judge judge(*support.graph, machine, precision);
  support.rejections = mapped(support.graph->nodes(), [&](const Node& node) { return judge.rejection(node); });
  spread(support);
  return support;
}

/// A node that would be taken with constant weights has their listing for its cause.
void blame_listed_weights(Support& support, const Support& if_constant) {
  std::set<const FileNode*> rejected_anyway;
  for (const Node& node : if_constant.graph->nodes()) {
    if (if_constant.rejections[node.position]) rejected_anyway.insert(node.file);
  }
  for (const Node& node : support.graph->nodes()) {
    std::optional<Rejection>& own = support.rejections[node.position];
    if (!own || own->follows != nullptr || rejected_anyway.contains(node.file)) continue;
    own = Rejection{"weights_as_inputs", "its weights are also listed as inputs, so they are not constant",
                    "export it with keep_initializers_as_inputs=False", own->stops_compile, true};
  }
}

}  // namespace

Support judge(const FileGraph& file, const Machine& machine, const PrecisionOptions& precision) {
  Support support = judged(file, machine, precision, false);
  if (find_by(file.tensors, FileTensor::Origin::kListedWeight, &FileTensor::origin) != nullptr)
    blame_listed_weights(support, judged(file, machine, precision, true));
  return support;
}

}  // namespace hexfit::support
