// A rotary embedding as products with the rows of its tables. That needs no newer opset, as ONNX's own operator would.
#include "rewrite/expand/expansion.h"
#include "rewrite/expand/heads.h"

namespace hexfit::rewrite::write_out {
namespace {

std::vector<Value> spelled_rotary(Editor& edit, Value site) {
  const bool is_standard = site->is("RotaryEmbedding");
  if (!is_standard && !site->is("com.microsoft.RotaryEmbedding")) return {};
  const Value x = site->input(0);
  const int first_table = is_standard ? 1 : 2;
  const std::int64_t table_pairs = site->input(first_table)->shape.back();
  const std::int64_t named_heads = site->attributes().integer("num_heads", 0);
  Dims shape = x->shape;
  if (x->rank() == 3) {
    const std::int64_t heads = named_heads > 0 ? named_heads : shape[2] / (2 * table_pairs);
    shape = {shape[0], shape[1], heads, shape[2] / heads};
  }
  const std::int64_t turned = site->attributes().integer("rotary_embedding_dim", 0);
  const std::int64_t pairs = turned > 0 ? turned / 2 : is_standard ? shape[3] / 2 : table_pairs;
  const std::int64_t tokens = shape[x->rank() == 3 ? 1 : 2];
  Value positions = site->input(is_standard ? 3 : 1);
  if (!is_standard && positions->elements() == 1) {  // That of the first token.
    positions = edit.reshape(positions, {1, 1});
    if (tokens > 1) positions = plus(edit, positions, count_up(edit, {1, tokens}, positions->type));
  }
  const auto table = [&](int operand) {
    Value rows = edit.slice(site->input(operand), site->input(operand)->rank() - 1, 0, pairs);
    if (positions != nullptr) rows = edit.gather(rows, 0, positions);
    const std::int64_t batch = rows->shape[0];
    return edit.reshape(rows, x->rank() == 3 ? Dims{batch, tokens, 1, pairs} : Dims{batch, 1, tokens, pairs});
  };
  const Value cos = table(first_table);
  const Value sin = table(first_table + 1);
  return {edit.reshape(rotated(edit, edit.reshape(x, shape), cos, sin, flag(site, "interleaved")), x->shape)};
}

}  // namespace

Rewrite spell_rotary() {
  return {.name = "spell-rotary",
          .summary = "write a rotary embedding as products with its cosines and sines",
          .choice = Choice::kRepair,
          .evidence = "The provider takes ONNX's RotaryEmbedding, but not ONNX Runtime's.",
          .apply = one_expansion<spelled_rotary>};
}

}  // namespace hexfit::rewrite::write_out
