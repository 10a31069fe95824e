#include "ir/ops/operator.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <array>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "ir/ops/registry.h"

namespace hexfit {

void Operator::set_domain(const Dims& shape, const Dims& reduction) {
  checked_elements(shape);
  checked_elements(reduction);
  shape_ = shape;
  reduction_ = reduction;
}

AxisRoles Operator::roles(std::span<const AxisRoles> inputs) const {
  for (int i = 0; i < input_count(); ++i) {
    if (inputs[i].channel >= 0 && input(i).size() == shape_.size()) return inputs[i];
  }
  return {};
}

std::uint64_t hash_of(const Operator::Definition& definition) {
  std::uint64_t hash = 0;
  const auto mix = [&](const auto& values) {
    const std::span all(values.begin(), values.end());
    hash = XXH3_64bits_withSeed(all.data(), all.size_bytes(), hash);
  };
  mix(definition.kind);
  for (const auto& [name, value] : definition.attributes.entries()) {
    mix(name);
    std::visit(mix, value);
  }
  for (const Dims& shape : definition.inputs) mix(shape);
  return hash;
}

OperatorPtr make_operator(std::string_view kind, Attributes attributes, std::vector<Dims> inputs) {
  for (const Dims& shape : inputs) checked_elements(shape);
  const auto kinds = ops::registry();
  const ops::Registration* row = find_by(kinds, kind, &ops::Registration::kind);
  if (row == nullptr) throw BadInput(fmt::format("there is no operator of the kind \"{}\"", printable(kind)));
  // Layers and unrolled loops repeat a few operators very often. They never change, so recent ones are shared, and a
  // pass over a long graph finds them in the processor's cache.
  constexpr std::size_t kRemembered = 256;
  thread_local std::array<std::pair<std::uint64_t, std::weak_ptr<const Operator>>, kRemembered> recent;
  Operator::Definition definition{std::string(kind), std::move(attributes), std::move(inputs)};
  const std::uint64_t hash = hash_of(definition);
  auto& [known_hash, known] = recent[hash % kRemembered];
  OperatorPtr op = known_hash == hash ? known.lock() : nullptr;
  if (op == nullptr || op->definition() != definition) op = row->make(std::move(definition));
  known_hash = hash;
  known = op;
  return op;
}

Patch evaluate(const Operator& op, std::span<const Patch> inputs) {
  const Slice slice = op.whole();
  Patch out = Patch::filled(slice.out, 0);
  if (slice.out.empty()) return out;
  std::vector<double> state(op.reduction().empty() ? 0 : op.state_elements(slice.out));
  op.compute(inputs, slice, state, out);
  return out;
}

}  // namespace hexfit
