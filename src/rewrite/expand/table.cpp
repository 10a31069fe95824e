#include "rewrite/expand/table.h"

#include "rewrite/expand/opening.h"

namespace hexfit::rewrite {
namespace write_out {

Rewrite gain_last();
Rewrite default_activations();
Rewrite unroll_recurrent();
Rewrite unfuse_layers();
Rewrite spell_rotary();
Rewrite spell_attention();
Rewrite qlinear_as_qdq();
Rewrite plain_nbits();
Rewrite widen_activations();
Rewrite dequantize_weights();
Rewrite fourier_as_matmul();
Rewrite split_conv();
Rewrite spell_sampling();

}  // namespace write_out

std::vector<Rewrite> expansions() {
  std::vector<Rewrite> all = openings();
  // Of two repairs for one operator, the one that changes less comes first.
  all.insert(all.end(), {
                            write_out::gain_last(),
                            write_out::default_activations(),
                            write_out::unroll_recurrent(),
                            write_out::unfuse_layers(),
                            write_out::spell_rotary(),
                            write_out::spell_attention(),
                            write_out::qlinear_as_qdq(),
                            write_out::plain_nbits(),
                            write_out::widen_activations(),
                            write_out::dequantize_weights(),
                            write_out::fourier_as_matmul(),
                            write_out::split_conv(),
                            write_out::spell_sampling(),
                        });
  return all;
}

}  // namespace hexfit::rewrite
