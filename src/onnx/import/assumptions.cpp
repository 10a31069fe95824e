#include "onnx/import/assumptions.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "ir/ops/catalogue.h"
#include "onnx/import/dimensions.h"

namespace hexfit {
namespace {

/// Shape arithmetic handles a shape, or two numbers for each axis.
constexpr std::int64_t kShapeElements = std::int64_t{2} * kMaxRank;
constexpr int kMaxSteps = 64;

class ShapeTracer {
 public:
  ShapeTracer(const Builder& builder, Assumptions& assumptions) : builder_(&builder), assumptions_(&assumptions) {}

  const std::optional<Patch>& values(TensorId id, int depth) {
    if (const auto found = done_.find(id); found != done_.end()) return found->second;
    std::optional<Patch> result = work_out(id, depth);
    return done_[id] = std::move(result);
  }

  [[nodiscard]] std::vector<std::string> wanted() const { return untraceable_ ? std::vector<std::string>{} : wanted_; }

 private:
  std::optional<Patch> work_out(TensorId id, int depth) {
    if (const std::shared_ptr<const Patch> known = builder_->known(id)) return *known;
    const Tensor& tensor = (*builder_)[id];
    if (depth >= kMaxSteps || !is_shape_arithmetic(tensor)) return assumed(tensor);
    std::vector<Patch> inputs;
    for (const TensorId input : tensor.inputs) {
      if (const std::optional<Patch>& part = values(input, depth + 1)) inputs.push_back(*part);
    }
    if (inputs.size() < tensor.inputs.size()) return std::nullopt;
    return evaluate(*tensor.op, inputs);
  }

  /// The trace ends at the first integers that come from real numbers, or from many values.
  [[nodiscard]] bool is_shape_arithmetic(const Tensor& tensor) const {
    if (tensor.role != Role::kComputed || tensor.shape.product() > kShapeElements) return false;
    return std::ranges::all_of(tensor.inputs, [&](TensorId id) {
      if (builder_->known(id)) return true;
      const Tensor& input = (*builder_)[id];
      // Within one node it ends at the result, which has the model's name, and not at a helper tensor.
      const bool helper = input.role == Role::kComputed && input.layer == tensor.layer;
      if (helper && tensor.op->kind() == kind::kReshape && !is_shape_arithmetic(input)) return false;
      const bool rearranged = tensor.op->only_moves_data() && tensor.op->kind() != kind::kSlice;
      const std::int64_t most = tensor.op->kind() == kind::kElementwise || rearranged ? kShapeElements : 1;
      return input.shape.product() <= most && (!is_float(input.type) || comes_from_integers(input));
    });
  }

  [[nodiscard]] bool comes_from_integers(const Tensor& start) const {
    const Tensor* tensor = &start;
    for (int step = 0; step < kMaxSteps && is_float(tensor->type); ++step) {
      if (tensor->inputs.empty() || tensor->shape.product() > kShapeElements) return false;
      tensor = &(*builder_)[tensor->inputs[0]];
    }
    return !is_float(tensor->type) && tensor->shape.product() <= kShapeElements;
  }

  std::optional<Patch> assumed(const Tensor& tensor) {
    const std::int64_t count = tensor.shape.product();
    if (is_float(tensor.type) || tensor.role == Role::kWeight || count > kShapeElements) {
      untraceable_ = true;
      return std::nullopt;
    }
    Patch result{.box = Box::whole(tensor.shape)};
    for (std::int64_t i = 0; i < count; ++i) {
      const std::string name = count == 1 ? tensor.name : fmt::format("{}[{}]", tensor.name, i);
      if (const std::optional<std::int64_t> value = assumptions_->take(name)) {
        result.values.push_back(static_cast<double>(*value));
      } else {
        wanted_.push_back(name);
      }
    }
    return std::ssize(result.values) == count ? std::optional(result) : std::nullopt;
  }

  const Builder* builder_;
  Assumptions* assumptions_;
  std::map<TensorId, std::optional<Patch>> done_;
  std::vector<std::string> wanted_;
  bool untraceable_ = false;
};

}  // namespace

Assumptions::Assumptions(const ImportOptions::Named& given) {
  for (const auto& [name, value] : given) given_[name] = value;
}

std::optional<std::int64_t> Assumptions::take(const std::string& name) {
  const auto found = given_.find(name);
  if (found == given_.end()) return std::nullopt;
  used_.insert(name);
  return found->second;
}

Assumptions::Traced Assumptions::values_of(const Builder& builder, TensorId tensor) {
  ShapeTracer tracer(builder, *this);
  Traced traced{.values = tracer.values(tensor, 0)};
  traced.wanted = tracer.wanted();
  return traced;
}

ImportOptions::Named Assumptions::used() const {
  return mapped(used_, [&](const std::string& name) { return std::pair(name, given_.at(name)); });
}

std::vector<std::string> Assumptions::unused() const {
  std::vector<std::string> names;
  for (const auto& entry : given_) {
    if (!used_.contains(entry.first)) names.push_back(entry.first);
  }
  return names;
}

std::string assume_advice(const std::vector<std::string>& names) {
  std::string advice = names.empty() ? "" : "add";
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (seen.insert(name).second) advice += " " + option_text("--assume", name);
  }
  return advice;
}

}  // namespace hexfit
