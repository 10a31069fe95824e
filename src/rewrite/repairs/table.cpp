#include "rewrite/repairs/table.h"

namespace hexfit::rewrite {
namespace restate {

Rewrite drop_empty();
Rewrite select_by_mask();
Rewrite max_pool_by_axes();
Rewrite pool_as_conv();
Rewrite col2im_as_conv();
Rewrite fill_dilation();
Rewrite einsum_as_matmul();
Rewrite plain_gemm();
Rewrite resize_by_axes();
Rewrite pad_by_axes();
Rewrite reshape_norms();
Rewrite spell_norms();
Rewrite spell_functions();
Rewrite spell_reductions();
Rewrite scan_forwards();
Rewrite whole_indices();
Rewrite spell_integers();
Rewrite merge_axes();

}  // namespace restate

std::vector<Rewrite> repairs() {
  // What changes an operator comes before what changes only its rank.
  return {restate::drop_empty(),       restate::select_by_mask(),   restate::max_pool_by_axes(),
          restate::pool_as_conv(),     restate::col2im_as_conv(),   restate::fill_dilation(),
          restate::einsum_as_matmul(), restate::plain_gemm(),       restate::resize_by_axes(),
          restate::pad_by_axes(),      restate::reshape_norms(),    restate::spell_norms(),
          restate::spell_functions(),  restate::spell_reductions(), restate::scan_forwards(),
          restate::whole_indices(),    restate::spell_integers(),   restate::merge_axes()};
}

}  // namespace hexfit::rewrite
