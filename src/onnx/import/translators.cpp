#include "onnx/import/translators.h"

#include <utility>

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
  std::vector<std::string> result;
  result.reserve(table_.size());
  for (const auto& entry : table_) result.push_back(entry.first);
  return result;
}

const TranslatorTable& translators() {
  static const TranslatorTable table = [] {
    TranslatorTable all;
    add_attention(all);
    add_block_quantized(all);
    add_control_flow(all);
    add_convolution(all);
    add_data_dependent(all);
    add_dynamic_quantized(all);
    add_elementwise(all);
    add_generators(all);
    add_indexing(all);
    add_microsoft_attention(all);
    add_microsoft_experts(all);
    add_microsoft_layers(all);
    add_movement(all);
    add_normalization(all);
    add_products(all);
    add_quantized(all);
    add_reductions(all);
    add_resize(all);
    add_sequences(all);
    add_einsum(all);
    add_recurrent(all);
    add_sampling(all);
    add_selection(all);
    add_signal(all);
    add_specialised(all);
    add_state_space(all);
    return all;
  }();
  return table;
}

}  // namespace hexfit
