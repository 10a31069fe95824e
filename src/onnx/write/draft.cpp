#include "onnx/write/draft.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "ir/builder.h"
#include "ir/constants.h"
#include "onnx/import/assumptions.h"

namespace hexfit {
namespace {

/// A graph of more nodes takes Qualcomm's compiler many minutes.
constexpr std::int64_t kMostNodesOnceUnrolled = 32'768;
constexpr int kOpsetWithAxesAsOperand = 13;

void reserve_names(const file::Graph& graph, file::UniqueNames& names) {
  for (const file::ValueInfo& input : graph.inputs) names.reserve(input.name);
  for (const file::Tensor& weight : graph.initializers) names.reserve(weight.name);
  for (const file::Node& node : graph.nodes) {
    names.reserve(node.name);
    for (const std::string& name : node.outputs) names.reserve(name);
    for (const auto& [key, inner] : node.graphs) reserve_names(*inner, names);
  }
}

std::string trip_list_name(const file::Node& loop) { return fmt::format("hexfit.trips.{}", loop.position); }

/// Gives a Loop one more result, which lists its trips. The importer then counts them, however the loop ends.
bool list_trips(file::Node& node) {
  if (node.op_type != "Loop" || !node.domain.empty() || node.graphs.size() != 1) return false;
  const auto body = std::make_shared<file::Graph>(*node.graphs[0].second);
  if (body->inputs.empty() || body->outputs.empty()) return false;
  node.outputs.resize(body->outputs.size() - 1);
  node.outputs.push_back(trip_list_name(node));
  body->outputs.push_back({.name = body->inputs[0].name});
  node.graphs[0].second = body;
  return true;
}

}  // namespace

Draft::Draft(file::Document document, const ImportOptions& options)
    : document_(std::move(document)),
      options_(options),
      file_(document_.contents()),
      unrolled_nodes_(std::ssize(file_.graph.nodes)) {
  reserve_names(file_.graph, names_);
  for (const file::Node& node : file_.graph.nodes) {
    for (const std::string& name : node.outputs) producers_[name] = &node;
  }
  for (const std::string& name : options.from) producers_.erase(name);
}

Survey& Draft::survey() {
  if (survey_) return *survey_;
  file::Model probed = file_;
  file::Selection part = file::select(probed.graph, options_.from, options_.to);
  for (file::Node& node : probed.graph.nodes) {
    if (!node.graphs.empty() && contains(part.nodes, &node) && list_trips(node))
      part.outputs.push_back(node.outputs.back());
  }
  for (const file::ValueInfo& input : part.inputs) {
    if (input.foreign.empty() && !contains(options_.from, input.name)) part.outputs.push_back(input.name);
  }
  for (const file::Tensor* weight : part.initializers) part.outputs.push_back(weight->name);
  Survey& survey = survey_.emplace(survey_of(probed, part, options_));
  for (std::size_t i = 0; i < survey.model.outputs.size(); ++i) surveyed_[survey.model.outputs[i].name] = i;
  return survey;
}

const file::Node* Draft::producer(const std::string& name) const {
  return producers_.contains(name) ? producers_.at(name) : nullptr;
}

bool Draft::is_needed(const std::string& name) const {
  return contains(file::select(file_.graph, options_.from, options_.to).nodes, producer(name));
}

const Port* Draft::port(const std::string& name) {
  const Survey& known = survey();
  if (known.uncertain.contains(name)) return nullptr;
  return surveyed_.contains(name) ? &known.model.outputs[surveyed_.at(name)]
                                  : find_by(known.model.inputs, name, &Port::name);
}

std::optional<Attributes::Ints> Draft::integers(const std::string& name) {
  if (port(name) == nullptr || !surveyed_.contains(name)) return std::nullopt;
  Graph& graph = survey().model.graph;
  const std::optional<Patch> known =
      Assumptions(options_.assumed).values_of(Builder(graph), graph.outputs[surveyed_.at(name)].tensor).values;
  return known ? std::optional(mapped(known->values, to_int64)) : std::nullopt;
}

std::optional<std::int64_t> Draft::trips(const file::Node& loop) {
  const Survey& known = survey();
  const auto is_uncertain = [&](const std::string& name) { return known.uncertain.contains(name); };
  const auto is_within = [&](const Warning& gap) {
    return gap.node == loop.name || gap.node.starts_with(loop.name + "/");
  };
  if (!surveyed_.contains(trip_list_name(loop)) || std::ranges::any_of(reads_of(loop), is_uncertain) ||
      std::ranges::any_of(known.model.missing, is_within))
    return std::nullopt;
  return known.model.outputs[surveyed_.at(trip_list_name(loop))].shape[0];
}

void Draft::keep() {
  nodes_.push_back({.inputs = node_->inputs, .outputs = node_->outputs, .copy_of = node_->position});
}

bool Draft::has_room(const file::Graph& body, std::int64_t copies) {
  const std::int64_t each = std::ssize(body.nodes) + std::ssize(body.inputs);
  if (each > 0 && copies > (kMostNodesOnceUnrolled - unrolled_nodes_) / each) return false;
  unrolled_nodes_ += copies * each;
  return true;
}

void Draft::add_body(std::string attribute, std::string prefix, Names inputs, Names outputs) {
  nodes_.push_back({.inputs = std::move(inputs),
                    .outputs = std::move(outputs),
                    .copy_of = node_->position,
                    .body = file::NewNode::Body{std::move(attribute), std::move(prefix)}});
}

std::string Draft::new_name(const std::string& suffix) { return names_.unique(node_->name + "/" + suffix); }

std::string Draft::add(const std::string& type, Names inputs, NewAttributes attributes, std::string output) {
  const std::string name = new_name(type);
  if (output.empty()) output = names_.unique(name + "_output");
  nodes_.push_back({type, std::move(inputs), {output}, std::move(attributes), name});
  return output;
}

std::string Draft::constant(const Dims& shape, const Attributes::Ints& values, DType type) {
  constants_.push_back(
      {new_name("constant"), shape, type, make_constant({Box::whole(shape), {values.begin(), values.end()}})});
  return constants_.back().name;
}

std::string Draft::element(const std::string& x, std::int64_t axis, std::int64_t index) {
  return add("Gather", {x, constant({}, {index})}, {{"axis", axis}});
}

std::string Draft::stack(const Names& parts, std::int64_t axis, std::string output) {
  const bool as_operand = !file_.opsets.contains("") || file_.opsets.at("") >= kOpsetWithAxesAsOperand;
  const std::string axes = as_operand ? constant({1}, {axis}) : "";
  const Names slabs = mapped(parts, [&](const std::string& part) {
    return as_operand ? add("Unsqueeze", {part, axes}) : add("Unsqueeze", {part}, {{"axes", Attributes::Ints{axis}}});
  });
  return add("Concat", slabs, {{"axis", axis}}, std::move(output));
}

file::Document Draft::finish() && {
  document_.add_initializers(constants_);
  document_.set_nodes(nodes_);
  return std::move(document_);
}

}  // namespace hexfit
