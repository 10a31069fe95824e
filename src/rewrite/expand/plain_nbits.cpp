// MatMulNBits without what the provider refuses in it. The weights stay packed.
//
//     a bias           becomes an Add
//     another rank     is reshaped to 3
//     a ragged depth   is padded with zeros to whole blocks
//     g_idx            sorts the input's channels, and the codes, by their block
#include <algorithm>
#include <numeric>

#include "base/ranges.h"
#include "rewrite/expand/expansion.h"
#include "rewrite/expand/packed_weights.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

/// The channel for each place in whole blocks. A spare place takes channel `depth`, which is a zero of the padding.
/// Nothing if the blocks are not known, or one has too many channels.
std::optional<std::vector<std::int64_t>> channels_by_block(Value groups, const PackedWeights& weights) {
  if (!groups->constant || !groups->constant->available()) return std::nullopt;
  const std::shared_ptr<const Patch> known = groups->constant->load();
  std::vector<std::int64_t> channels(weights.blocks * weights.block, weights.depth);
  std::vector<std::int64_t> filled(weights.blocks);
  for (std::int64_t channel = 0; channel < weights.depth; ++channel) {
    const auto block = static_cast<std::int64_t>(known->values[channel]);
    if (block < 0 || block >= weights.blocks || filled[block] == weights.block) return std::nullopt;
    channels[block * weights.block + filled[block]++] = channel;
  }
  return channels;
}

Value plain_product(Editor& edit, Value value) {
  if (!is_packed_product(value)) return nullptr;
  // The provider takes no float zero points, so only the real weights help there.
  if (value->input(kZeroPoints) != nullptr && is_float(value->input(kZeroPoints)->type)) return nullptr;
  const PackedWeights weights(value);
  const std::int64_t depth = weights.blocks * weights.block;
  const Value groups = value->input(kGroups);
  const Value bias = value->input(kPackedBias);
  // The sum before the bias has no scale of its own, and the provider takes no mix of codes and floats.
  if ((groups == nullptr && bias == nullptr && depth == weights.depth && value->rank() == 3) ||
      (bias != nullptr && value->rounding))
    return nullptr;
  const Dims rows = value->rank() == 3 ? value->shape.sub(0, 2) : Dims{1, value->elements() / weights.outputs};
  Value x =
      edit.pad(edit.reshape(value->input(0), joined(rows, {weights.depth})), {0, 0, 0}, {0, 0, depth - weights.depth});
  Value codes = value->input(kCodes);
  if (groups != nullptr) {
    const std::optional<std::vector<std::int64_t>> channels = channels_by_block(groups, weights);
    if (!channels) return nullptr;
    if (!std::ranges::is_sorted(*channels)) {
      x = edit.gather(x, 2, edit.indices(*channels));
      codes = weights.packed(edit, edit.gather(weights.unpacked(edit, codes), 1, edit.indices(*channels)));
    }
  }
  std::vector operands{x, codes, value->input(kScales)};
  if (value->input(kZeroPoints) != nullptr) operands.push_back(value->input(kZeroPoints));
  const Value product = edit.like(value, operands, joined(rows, {weights.outputs}), {{"K", depth}});
  return edit.reshape(plus(edit, product, bias), value->shape);
}

}  // namespace

Rewrite plain_nbits() {
  return {.name = "plain-nbits",
          .summary = "take the bias, the order of channels and a ragged depth out of MatMulNBits",
          .choice = Choice::kRepair,
          .evidence = "The provider takes MatMulNBits only at rank 3 and in whole blocks, without a bias or g_idx.",
          .apply = one_repair<plain_product>};
}

}  // namespace hexfit::rewrite::write_out
