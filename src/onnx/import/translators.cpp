#include "onnx/import/translators.h"

#include <utility>

#include "base/ranges.h"
#include "onnx/import/operators/families.h"

namespace hexfit {

std::string qualified_name(std::string_view domain, std::string_view op_type) {
  return domain.empty() ? std::string(op_type) : std::string(domain) + "." + std::string(op_type);
}

void TranslatorTable::add(std::string_view domain, std::string_view op_type, Translator translator) {
  const std::string name = qualified_name(domain, op_type);
  if (!table_.emplace(name, std::move(translator)).second) throw Bug(name + " has two translators");
}

const Translator* TranslatorTable::find(std::string_view name) const {
  const auto found = table_.find(name);
  return found == table_.end() ? nullptr : &found->second;
}

std::vector<std::string> TranslatorTable::names() const {
  return mapped(table_, [](const auto& entry) { return entry.first; });
}

const TranslatorTable& translators() {
  static const TranslatorTable table = [] {
    TranslatorTable all;
    for (AddFamily* add : {add_attention,
                           add_block_quantized,
                           add_control_flow,
                           add_convolution,
                           add_data_dependent,
                           add_dynamic_quantized,
                           add_einsum,
                           add_elementwise,
                           add_generators,
                           add_group_query,
                           add_indexing,
                           add_microsoft_attention,
                           add_microsoft_experts,
                           add_microsoft_layers,
                           add_movement,
                           add_normalization,
                           add_products,
                           add_quantized,
                           add_recurrent,
                           add_reductions,
                           add_resize,
                           add_sampling,
                           add_selection,
                           add_sequences,
                           add_signal,
                           add_state_space}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace hexfit
