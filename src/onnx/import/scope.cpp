#include "onnx/import/scope.h"

#include <utility>

#include "onnx/document/limits.h"

namespace hexfit {
namespace {

bool copy_attribute(const file::Node& from, const std::string& source, file::Node& to, const std::string& name) {
  if (const Attributes::Value* value = file::find_named(from.attributes.entries(), source)) {
    to.attributes.set(name, *value);
  } else if (const file::Tensor* tensor = file::find_named(from.tensors, source)) {
    to.tensors.emplace_back(name, *tensor);
  } else if (const auto* graph = file::find_named(from.graphs, source)) {
    to.graphs.emplace_back(name, *graph);
  } else {
    return false;
  }
  return true;
}

}  // namespace

Value Value::sequence(std::vector<TensorId> items) {
  if (std::ssize(items) > kMaxTrips) throw OverLimit("tensors in a sequence", kMaxTrips);
  return {.kind = Kind::kSequence, .items = std::make_shared<const std::vector<TensorId>>(std::move(items))};
}

Scope Scope::nested(const file::Graph& graph, const std::string& prefix) const {
  if (depth_ >= kMaxNesting) throw OverLimit("levels of subgraphs and function calls", kMaxNesting);
  Scope inner(graph, *opsets_);
  inner.outer_ = this;
  inner.sees_outer_ = true;
  inner.caller_ = caller_;
  inner.defaults_ = defaults_;
  inner.depth_ = depth_ + 1;
  inner.prefix_ = prefix_ + prefix;
  return inner;
}

Scope Scope::called(const file::Function& function, const file::Node& caller) const {
  Scope inner = nested(function.body, caller.name + "/");
  inner.opsets_ = &function.opsets;
  inner.sees_outer_ = false;
  inner.caller_ = &caller;
  inner.defaults_ = &function.defaults;
  return inner;
}

std::optional<int> Scope::opset(std::string_view domain) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (const auto found = scope->opsets_->find(domain); found != scope->opsets_->end()) return found->second;
  }
  return std::nullopt;
}

const Value* Scope::find(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->sees_outer_ ? scope->outer_ : nullptr) {
    if (const auto found = scope->values_.find(name); found != scope->values_.end()) return &found->second;
  }
  return nullptr;
}

const file::ValueInfo* Scope::declared(const std::string& name) {
  if (!declared_) {
    declared_.emplace();
    for (const auto* list : {&graph_->outputs, &graph_->value_info}) {
      for (const file::ValueInfo& info : *list) {
        if (info.shape && info.type) declared_->emplace(info.name, &info);
      }
    }
  }
  const auto found = declared_->find(name);
  return found == declared_->end() ? nullptr : found->second;
}

file::Node Scope::resolved(const file::Node& node) const {
  file::Node result = node;
  if (caller_ == nullptr) return result;
  for (const auto& [name, source] : node.references) {
    if (!copy_attribute(*caller_, source, result, name)) copy_attribute(*defaults_, source, result, name);
  }
  return result;
}

}  // namespace hexfit
