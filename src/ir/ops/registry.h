// Every kind of operator, with the function that makes it.
#pragma once

#include <span>
#include <string_view>

#include "ir/ops/operator.h"

namespace hexfit::ops {

using Factory = OperatorPtr(Operator::Definition);

struct Registration {
  std::string_view kind;
  Factory* make;
};

[[nodiscard]] std::span<const Registration> registry();

Factory make_elementwise, make_fused;
Factory make_reshape, make_transpose, make_slice, make_concat, make_expand, make_pad;
Factory make_conv, make_pool, make_resize;
Factory make_matmul, make_expert_matmul, make_attention, make_rope;
Factory make_reduce, make_normalize, make_top_k, make_cumulative;
Factory make_gather, make_gather_elements, make_gather_nd, make_scatter_elements, make_scatter_nd;
Factory make_recurrent, make_linear_attention, make_grid_sample, make_roi_pool, make_local_response, make_determinant;
Factory make_suppression;

}  // namespace hexfit::ops
