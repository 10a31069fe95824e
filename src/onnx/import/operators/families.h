// Each file of this folder translates one family of ONNX operators. A new one is named here and in translators.cpp.
#pragma once

#include "onnx/import/translators.h"

namespace hexfit {

void add_attention(TranslatorTable& table);
void add_block_quantized(TranslatorTable& table);
void add_control_flow(TranslatorTable& table);
void add_convolution(TranslatorTable& table);
void add_data_dependent(TranslatorTable& table);
void add_dynamic_quantized(TranslatorTable& table);
void add_elementwise(TranslatorTable& table);
void add_generators(TranslatorTable& table);
void add_indexing(TranslatorTable& table);
void add_microsoft_attention(TranslatorTable& table);
void add_microsoft_experts(TranslatorTable& table);
void add_microsoft_layers(TranslatorTable& table);
void add_movement(TranslatorTable& table);
void add_normalization(TranslatorTable& table);
void add_products(TranslatorTable& table);
void add_quantized(TranslatorTable& table);
void add_reductions(TranslatorTable& table);
void add_resize(TranslatorTable& table);
void add_sequences(TranslatorTable& table);
void add_einsum(TranslatorTable& table);
void add_recurrent(TranslatorTable& table);
void add_sampling(TranslatorTable& table);
void add_selection(TranslatorTable& table);
void add_signal(TranslatorTable& table);
void add_specialised(TranslatorTable& table);
void add_state_space(TranslatorTable& table);

}  // namespace hexfit
