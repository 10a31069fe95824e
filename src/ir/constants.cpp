#include "ir/constants.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "ir/builder.h"

namespace hexfit {
namespace {

using Values = std::shared_ptr<const Patch>;

/// Shapes, axes, scales and masks of this size may be read while planning, and are kept once worked out.
constexpr std::int64_t kSmallElements = std::int64_t{1} << 16;
/// The most work of any one step towards such a value.
constexpr double kSmallEffort = 1 << 21;
/// The most work of all such steps together, which also bounds the values that are kept. Shape arithmetic is free.
constexpr double kTotalEffort = 1 << 26;
constexpr double kFreeEffort = 64;

class Literal final : public Constant {
 public:
  explicit Literal(Patch values) : values_(std::make_shared<const Patch>(std::move(values))) {}
  [[nodiscard]] bool available() const override { return true; }
  [[nodiscard]] Values load() const override { return values_; }

 private:
  Values values_;
};

class Absent final : public Constant {
 public:
  explicit Absent(std::string cause) : cause_(std::move(cause)) {}
  [[nodiscard]] bool available() const override { return false; }
  [[nodiscard]] Values load() const override { throw BadInput(cause_); }

 private:
  std::string cause_;
};

/// A chain of these is as long as a file makes it, so nothing here recurses.
class Derived final : public Constant {
 public:
  using Compute = std::function<Patch(std::span<const Patch>)>;

  Derived(Derivation derivation, double effort, Compute compute)
      : derivation_(std::move(derivation)), compute_(std::move(compute)), own_effort_(effort), effort_(effort) {
    for (const ConstantPtr& source : derivation_.sources) {
      available_ = available_ && source->available();
      if (const Derived* derived = from(*source)) effort_ = std::max(effort_, derived->effort_);
    }
  }
  Derived(const Derived&) = delete;
  Derived& operator=(const Derived&) = delete;

  ~Derived() override {
    std::vector<ConstantPtr> open = std::move(derivation_.sources);
    while (!open.empty()) {
      const ConstantPtr last = std::move(open.back());
      open.pop_back();
      const Derived* derived = last.use_count() == 1 ? from(*last) : nullptr;
      if (derived == nullptr) continue;
      for (ConstantPtr& source : derived->derivation_.sources) open.push_back(std::move(source));
      derived->derivation_.sources.clear();
    }
  }

  [[nodiscard]] static const Derived* from(const Constant& constant) { return dynamic_cast<const Derived*>(&constant); }
  [[nodiscard]] const Derivation& derivation() const { return derivation_; }
  [[nodiscard]] double effort() const { return effort_; }
  [[nodiscard]] bool available() const override { return available_; }

  [[nodiscard]] Values load() const override {
    double spent = -std::numeric_limits<double>::infinity();
    return load_within_limit(spent);
  }

  /// Null if a step would take `spent` past kTotalEffort.
  [[nodiscard]] Values load_within_limit(double& spent) const {
    if (Values values = cached()) return values;
    std::unordered_map<const Constant*, Values> done;
    std::vector<const Constant*> open{this};
    while (!open.empty()) {
      throw_if_interrupted();
      const Constant* at = open.back();
      const Derived* derived = from(*at);
      Values& values = done[at];
      if (!values) values = derived != nullptr ? derived->cached() : at->load();
      if (!values) {
        const double effort = derived->own_effort_ > kFreeEffort ? derived->own_effort_ : 0;
        if (effort > 0 && spent + effort > kTotalEffort) return nullptr;
        const std::size_t waiting = open.size();
        for (const ConstantPtr& source : derived->derivation_.sources) {
          if (!done[source.get()]) open.push_back(source.get());
        }
        if (open.size() > waiting) continue;
        spent += effort;
        values = derived->work_out(done);
      }
      open.pop_back();
    }
    return done[this];
  }

 private:
  [[nodiscard]] Values cached() const {
    const std::scoped_lock lock(mutex_);
    return in_use_.lock();
  }

  [[nodiscard]] Values work_out(const std::unordered_map<const Constant*, Values>& done) const {
    const auto inputs = mapped(derivation_.sources, [&](const ConstantPtr& source) { return *done.at(source.get()); });
    auto values = std::make_shared<const Patch>(compute_(inputs));
    const std::scoped_lock lock(mutex_);
    in_use_ = values;
    if (std::ssize(values->values) <= kSmallElements) kept_ = values;
    return values;
  }

  mutable Derivation derivation_;  // Only a destructor changes it.
  Compute compute_;
  double own_effort_;
  double effort_;  ///< Of the dearest step towards it.
  bool available_ = true;
  mutable std::mutex mutex_;
  mutable std::weak_ptr<const Patch> in_use_;
  mutable Values kept_;
};

double effort_of(const Operator& op) {
  const Work work = op.work(op.whole());
  auto effort = static_cast<double>(op.shape().product());
  for (const Product& product : work.products) effort = std::max(effort, mac_count(product));
  for (const std::int64_t count : work.vector) effort = std::max(effort, static_cast<double>(count));
  for (const Dims& input : op.definition().inputs) effort = std::max(effort, static_cast<double>(input.product()));
  return effort;
}

}  // namespace

ConstantPtr make_constant(Patch values) { return std::make_shared<Literal>(std::move(values)); }

ConstantPtr absent_constant(std::string cause) { return std::make_shared<Absent>(std::move(cause)); }

ConstantPtr derived_constant(OperatorPtr op, std::vector<ConstantPtr> sources, DType type) {
  const double effort = effort_of(*op);
  auto compute = [op, type](std::span<const Patch> inputs) {
    Patch result = evaluate(*op, inputs);
    if (is_float(type)) {
      for (double& value : result.values) value = rounded(type, value);
    }
    return result;
  };
  return std::make_shared<Derived>(Derivation{std::move(op), std::move(sources)}, effort, std::move(compute));
}

ConstantPtr computed_constant(std::int64_t elements, std::vector<ConstantPtr> sources,
                              std::function<Patch(std::span<const Patch>)> compute) {
  return std::make_shared<Derived>(Derivation{nullptr, std::move(sources)}, static_cast<double>(elements),
                                   std::move(compute));
}

const Derivation* derivation_of(const Constant& constant) {
  const Derived* derived = Derived::from(constant);
  return derived != nullptr ? &derived->derivation() : nullptr;
}

Values cheap_values(const Constant& constant, std::int64_t elements) {
  double spent = 0;
  return cheap_values(constant, elements, spent);
}

Values cheap_values(const Constant& constant, std::int64_t elements, double& spent) {
  if (elements > kSmallElements || !constant.available()) return nullptr;
  const Derived* derived = Derived::from(constant);
  if (derived == nullptr) return constant.load();
  return derived->effort() > kSmallEffort ? nullptr : derived->load_within_limit(spent);
}

bool same_values(const ConstantPtr& a, const ConstantPtr& b) {
  if (a == b) return true;
  // A weight that is given is no larger than its file, so its count does not matter.
  const Values first = a && b ? cheap_values(*a, 0) : nullptr;
  const Values second = first ? cheap_values(*b, 0) : nullptr;
  return second && first->values == second->values;
}

double mac_count(const Product& product) {
  return static_cast<double>(product.batch) * static_cast<double>(product.m) * static_cast<double>(product.k) *
         static_cast<double>(product.n);
}

std::int64_t to_int64(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  if (value <= -0x1p63) return std::numeric_limits<std::int64_t>::min();
  return static_cast<std::int64_t>(value);
}

}  // namespace hexfit
