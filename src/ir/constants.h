// Weights that are worked out from other weights, only when their values are asked for.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace hexfit {

/// How a weight follows from others. The sources' shapes are the operator's inputs.
struct Derivation {
  OperatorPtr op;  ///< Null for a `computed_constant`.
  std::vector<ConstantPtr> sources;
};

/// The result of `op` on `sources`, rounded to `type` if that is a float type.
[[nodiscard]] ConstantPtr derived_constant(OperatorPtr op, std::vector<ConstantPtr> sources, DType type);

/// The result of any function of `sources`. `elements` is about how many values it handles.
[[nodiscard]] ConstantPtr computed_constant(std::int64_t elements, std::vector<ConstantPtr> sources,
                                            std::function<Patch(std::span<const Patch>)> compute);

/// Null for a weight that is given rather than derived.
[[nodiscard]] const Derivation* derivation_of(const Constant& constant);

/// The values of a weight of this many elements, if it is available and neither it nor any step towards it is large.
[[nodiscard]] std::shared_ptr<const Patch> cheap_values(const Constant& constant, std::int64_t elements);
/// The same for a caller that asks for many: `spent` sums their work, and past a limit only tiny steps are taken.
[[nodiscard]] std::shared_ptr<const Patch> cheap_values(const Constant& constant, std::int64_t elements, double& spent);

/// Whether two scales or zero points are known to be equal. Either may be null. Nothing large is worked out.
[[nodiscard]] bool same_values(const ConstantPtr& a, const ConstantPtr& b);

/// `Product::macs` as a real number, which cannot overflow.
[[nodiscard]] double mac_count(const Product& product);

/// Truncates, and saturates: INT64_MAX, which ends a slice, has no exact double. NaN gives 0.
[[nodiscard]] std::int64_t to_int64(double value);

}  // namespace hexfit
