// The best partial answer: how a session goes on past a node that it cannot translate.
#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "onnx/import/session.h"
#include "onnx/import/translators.h"

namespace hexfit {

void Session::report(const file::Node& node, std::string code, const std::string& cause, std::string fix) {
  const std::string message = printable(fmt::format("{}: {}", qualified_name(node.domain, node.op_type), cause));
  model_->missing.push_back({std::move(code), scope_->full_name(node.name), message, std::move(fix)});
}

void Session::cut_before(const file::Node& node) {
  const auto keep = [&](TensorId tensor) {
    if (builder_[tensor].role == Role::kComputed) model_->graph.outputs.push_back({{}, tensor});
  };
  for (const auto* names : {&node.inputs, &node.captures}) {
    for (const std::string& name : *names) {
      const Value read = value(name);
      if (read.kind == Value::Kind::kTensor) keep(read.tensor);
      if (read.kind != Value::Kind::kSequence) continue;
      for (const TensorId item : *read.items) keep(item);
    }
  }
}

std::string Session::length_name(const file::Node& node) const {
  const std::string& output = node.outputs.empty() ? node.name : node.outputs[0];
  std::vector<std::string> open;
  if (const file::ValueInfo* info = scope_->declared(output)) {
    for (const file::Dim& dim : *info->shape) {
      if (dim.value < 0 && !symbol_value(symbols_, dim.name)) open.push_back(dim.name);
    }
  }
  const bool named = open.size() == 1 && open[0].size() > 1 && !is_placeholder(open[0]);
  return named ? open[0] : scope_->full_name(output);
}

std::optional<Dims> Session::declared_shape(const std::string& name, std::vector<std::string>& wanted) {
  const file::ValueInfo* info = scope_->declared(name);
  if (info == nullptr || std::ssize(*info->shape) > kMaxRank) return std::nullopt;
  Dims shape;
  for (int axis = 0; axis < std::ssize(*info->shape); ++axis) {
    const file::Dim& dim = (*info->shape)[axis];
    const std::string label =
        is_placeholder(dim.name) ? fmt::format("{}[{}]", scope_->full_name(name), axis) : dim.name;
    std::optional<std::int64_t> extent = dim.value >= 0 ? dim.value : symbol_value(symbols_, label);
    if (!extent) extent = assumptions_.take(label);
    if (extent) {
      shape.push_back(*extent);
    } else {
      wanted.push_back(label);
    }
  }
  return shape.size() == std::ssize(*info->shape) ? std::optional(shape) : std::nullopt;
}

void Session::give_up(const file::Node& node, bool follows_gap) {
  cut_before(node);
  if (follows_gap) ++skipped_;
  std::vector<std::string> wanted;
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    set_result(i, Value::unsized());
    const std::optional<Dims> shape = declared_shape(node.outputs[i], wanted);
    if (!shape) continue;
    // A shape that we could not work out is of no use as an input: its readers would only report the same gap again.
    const DType type = *scope_->declared(node.outputs[i])->type;
    if (follows_gap && type == DType::kInt64 && checked_elements(*shape) <= kMaxRank) continue;
    set_result(i, Value::of(builder_.input(scope_->full_name(node.outputs[i]), *shape, type)));
  }
  if (!follows_gap && !wanted.empty() && model_->missing.back().code == "unknown_op") {
    model_->missing.back().fix += fmt::format("; to size what follows it, {}", assume_advice(wanted));
  }
}

}  // namespace hexfit
