#include "ir/ops/operator.h"

#include <fmt/format.h>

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

OperatorPtr make_operator(std::string_view kind, Attributes attributes, std::vector<Dims> inputs) {
  for (const Dims& shape : inputs) checked_elements(shape);
  const auto kinds = ops::registry();
  const ops::Registration* row = find_by(kinds, kind, &ops::Registration::kind);
  if (row == nullptr) throw BadInput(fmt::format("there is no operator of the kind \"{}\"", printable(kind)));
  return row->make({std::string(kind), std::move(attributes), std::move(inputs)});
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
