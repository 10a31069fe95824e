#include "ir/ops/registry.h"

#include "ir/ops/catalogue.h"

namespace hexfit::ops {

std::span<const Registration> registry() {
  static constexpr auto kTable = std::to_array<Registration>({
      {kind::kElementwise, make_elementwise},
      {kind::kFused, make_fused},
      {kind::kReshape, make_reshape},
      {kind::kTranspose, make_transpose},
      {kind::kSlice, make_slice},
      {kind::kConcat, make_concat},
      {kind::kExpand, make_expand},
      {kind::kPad, make_pad},
      {kind::kConv, make_conv},
      {kind::kConvTranspose, make_conv},
      {kind::kPool, make_pool},
      {kind::kResize, make_resize},
      {kind::kMatMul, make_matmul},
      {kind::kExpertMatMul, make_expert_matmul},
      {kind::kAttention, make_attention},
      {kind::kRope, make_rope},
      {kind::kReduce, make_reduce},
      {kind::kNormalize, make_normalize},
      {kind::kTopK, make_top_k},
      {kind::kCumulative, make_cumulative},
      {kind::kGather, make_gather},
      {kind::kGatherElements, make_gather_elements},
      {kind::kGatherNd, make_gather_nd},
      {kind::kScatterElements, make_scatter_elements},
      {kind::kScatterNd, make_scatter_nd},
      {kind::kRecurrent, make_recurrent},
      {kind::kLinearAttention, make_linear_attention},
      {kind::kGridSample, make_grid_sample},
      {kind::kRoiPool, make_roi_pool},
      {kind::kLocalResponse, make_local_response},
      {kind::kDeterminant, make_determinant},
      {kind::kSuppression, make_suppression},
  });
  return kTable;
}

}  // namespace hexfit::ops
