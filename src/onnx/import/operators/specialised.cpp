// ONNX operators that are each one operator of ours, unchanged.
#include "ir/ops/specialised.h"

#include "onnx/import/operators/families.h"

namespace hexfit {

void add_specialised(TranslatorTable& table) {
  table.add("LRN", [](NodeContext& node) {
    Attributes attributes;
    attributes.set_int("size", node.integer("size")).set_real("alpha", node.real("alpha", 1e-4));
    attributes.set_real("beta", node.real("beta", 0.75)).set_real("bias", node.real("bias", 1));
    node.set_output(0, node.builder().apply(kind::kLocalResponse, attributes, {node.input(0)}));
  });
  table.add("Det", [](NodeContext& node) {
    node.set_output(0, node.builder().apply(kind::kDeterminant, {}, {node.input(0)}));
  });
}

}  // namespace hexfit
