// Where a model keeps only a few rows of a result, such as a class token, the layers before it compute only those.
#include "rewrite/match/selection.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value selected_early(Editor& edit, Value value) {
  const std::optional<Selection> selection = value->fixed ? std::nullopt : selection_by(value);
  if (!selection) return nullptr;
  const Value source = value->input(0);
  const auto is_read = [](const Tensor& output) { return output.is_output || !output.readers.empty(); };
  if (!source->read_once() || std::ranges::count_if(value->node->outputs, is_read) > 1 ||
      2 * value->elements() > source->elements())
    return nullptr;
  const Part part = compute_part(edit, source, *selection);
  return part.products > 0 ? edit.reshape(part.value, value->shape) : nullptr;
}

}  // namespace

Rewrite select_early() {
  return {.name = "select-early",
          .summary = "compute only the rows that a later Slice or Gather keeps",
          .evidence = "BERT with a head for masked words: 35.4 to 29.4 ms.",
          .apply = one_pass<selected_early>};
}

}  // namespace hexfit::rewrite
