// Functions, If, Loop and Scan as copies of their bodies. The copies are named as the importer names them.
#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "onnx/import/translators.h"
#include "onnx/write/flatten_steps.h"

namespace hexfit {
namespace {

constexpr int kOpsetWithoutBatchedScan = 9;

/// One value for each of `count` operands, where the attribute may list fewer.
Attributes::Ints for_each_operand(const file::Node& node, std::string_view attribute, std::size_t count) {
  Attributes::Ints values = node.attributes.ints(attribute);
  values.resize(count);
  return values;
}

/// A body gives `skipped` results that are of no use, the state for the next trip, and one part of each stacked result.
/// `arguments` gives a trip's operands from its state.
bool unroll(Draft& draft, const file::Node& node, std::int64_t trips, Draft::Names state, std::size_t skipped,
            const auto& arguments) {
  const file::Graph& body = *node.graphs[0].second;
  const std::size_t carried = state.size();
  if (body.outputs.size() < skipped + carried) return false;
  std::vector<Draft::Names> parts(body.outputs.size() - skipped - carried);
  if ((trips == 0 && !parts.empty()) || !draft.has_room(body, trips)) return false;
  Draft::Names outputs = node.outputs;
  outputs.resize(carried + parts.size());
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    Draft::Names results(skipped);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const bool is_last = i < carried && trip + 1 == trips;
      results.push_back(is_last ? outputs[i]
                                : draft.new_name(fmt::format("{}/{}", trip, body.outputs[skipped + i].name)));
    }
    draft.add_body("body", fmt::format("{}/{}/", node.name, trip), arguments(trip, state), results);
    for (std::size_t i = 0; i < carried; ++i) state[i] = results[skipped + i];
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[skipped + carried + i]);
  }
  for (std::size_t i = 0; i < carried && trips == 0; ++i) draft.add("Identity", {state[i]}, {}, outputs[i]);
  const Attributes::Ints axes = for_each_operand(node, "scan_output_axes", parts.size());
  const Attributes::Ints reversed = for_each_operand(node, "scan_output_directions", parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (reversed[i] != 0) std::ranges::reverse(parts[i]);
    draft.stack(parts[i], axes[i], outputs[carried + i]);
  }
  return true;
}

bool unroll_counted(Draft& draft, const file::Node& loop) {
  const std::optional<std::int64_t> trips = draft.trips(loop);
  const std::vector<file::ValueInfo>& declared = loop.graphs[0].second->inputs;
  if (!trips || loop.inputs.size() < 2 || declared.size() != loop.inputs.size()) return false;
  const auto shape_of = [&](int i) { return declared[i].shape && !declared[i].shape->empty() ? Dims{1} : Dims{}; };
  const auto arguments = [&](std::int64_t trip, Draft::Names state) {
    state.insert(state.begin(), {draft.constant(shape_of(0), {trip}), draft.constant(shape_of(1), {1}, DType::kBool)});
    return state;
  };
  return unroll(draft, loop, *trips, {loop.inputs.begin() + 2, loop.inputs.end()}, 1, arguments);
}

bool unroll_scan(Draft& draft, const file::Node& scan) {
  const file::Opsets& opsets = draft.file().opsets;
  const std::int64_t count = scan.attributes.integer("num_scan_inputs", 0);
  if (!opsets.contains("") || opsets.at("") < kOpsetWithoutBatchedScan || count < 1 || count > std::ssize(scan.inputs))
    return false;
  const auto sequences = scan.inputs.end() - count;
  const Attributes::Ints axes = for_each_operand(scan, "scan_input_axes", count);
  const Attributes::Ints reversed = for_each_operand(scan, "scan_input_directions", count);
  const Port* first = draft.port(sequences[0]);
  if (first == nullptr || axes[0] < -first->shape.size() || axes[0] >= first->shape.size()) return false;
  const std::int64_t trips = first->shape[static_cast<int>(axes[0] < 0 ? axes[0] + first->shape.size() : axes[0])];
  const auto arguments = [&](std::int64_t trip, Draft::Names state) {
    for (std::int64_t i = 0; i < count; ++i)
      state.push_back(draft.element(sequences[i], axes[i], reversed[i] != 0 ? trips - 1 - trip : trip));
    return state;
  };
  return unroll(draft, scan, trips, {scan.inputs.begin(), sequences}, 0, arguments);
}

}  // namespace

bool inline_function(Draft& draft, const file::Node& call) {
  const file::Model& file = draft.file();
  if (file.functions.empty()) return false;
  const auto found = file.functions.find(file::function_key(call.domain, call.op_type, call.overload));
  if (found == file.functions.end() || (call.domain.empty() && translators().find(call.op_type) != nullptr))
    return false;
  // Under another opset its nodes might mean something else.
  const auto agrees = [&](const auto& opset) {
    return !file.opsets.contains(opset.first) || file.opsets.at(opset.first) == opset.second;
  };
  if (!std::ranges::all_of(found->second.opsets, agrees) || !draft.has_room(found->second.body, 1)) return false;
  draft.add_body({}, call.name + "/", call.inputs, call.outputs);
  return true;
}

bool inline_branch(Draft& draft, const file::Node& node) {
  if (node.op_type != "If" || node.inputs.size() != 1) return false;
  const std::optional<Attributes::Ints> condition = draft.integers(node.inputs[0]);
  if (!condition || condition->size() != 1) return false;
  const std::string branch = (*condition)[0] != 0 ? "then_branch" : "else_branch";
  if (file::find_named(node.graphs, branch) == nullptr) return false;
  draft.add_body(branch, {}, {}, node.outputs);
  return true;
}

bool inline_both_branches(Draft& draft, const file::Node& node, Alternatives& alternatives) {
  if (node.op_type != "If" || node.inputs.size() != 1 || file::find_named(node.graphs, "then_branch") == nullptr ||
      file::find_named(node.graphs, "else_branch") == nullptr || draft.integers(node.inputs[0]))
    return false;
  const auto results_of = [&](const std::string& branch) {
    const Draft::Names names = mapped(node.outputs, [&](const std::string&) { return draft.new_name(branch); });
    draft.add_body(branch, {}, {}, names);
    return names;
  };
  const Draft::Names chosen = results_of("then_branch");
  const Draft::Names other = results_of("else_branch");
  const std::string condition = draft.add("Reshape", {node.inputs[0], draft.constant({0}, {})});
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    draft.add("Where", {condition, chosen[i], other[i]}, {}, node.outputs[i]);
    alternatives.emplace_back(chosen[i], other[i]);
  }
  return true;
}

bool unroll_loop(Draft& draft, const file::Node& node) {
  if (node.graphs.size() != 1 || node.graphs[0].first != "body") return false;
  return node.op_type == "Loop" ? unroll_counted(draft, node) : node.op_type == "Scan" && unroll_scan(draft, node);
}

}  // namespace hexfit
