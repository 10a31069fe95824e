// Each file of this folder translates one family of ONNX operators. A new one is named here and in translators.cpp.
#pragma once

#include "onnx/import/translators.h"

namespace hexfit {

using AddFamily = void(TranslatorTable& table);

AddFamily add_attention, add_block_quantized, add_control_flow, add_convolution, add_data_dependent,
    add_dynamic_quantized, add_einsum, add_elementwise, add_generators, add_group_query, add_indexing,
    add_microsoft_attention, add_microsoft_experts, add_microsoft_layers, add_movement, add_normalization, add_products,
    add_quantized, add_recurrent, add_reductions, add_resize, add_sampling, add_selection, add_sequences, add_signal,
    add_state_space;

}  // namespace hexfit
