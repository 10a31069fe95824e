// A channel shuffle moves single elements within the NPU's blocks, which is its slowest kind of move. Here the channels
// stay where they are, and each convolution that reads some of them gets weights that pick them out. For any other
// reader, a 1x1 convolution of zeros and ones does so.
#include "base/ranges.h"
#include "rewrite/match/filters.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Channel `i` of some value is channel `places[i]` of `image`.
struct Picked {
  Value image = nullptr;
  std::vector<std::int64_t> places;

  [[nodiscard]] std::int64_t channels() const { return image->shape[1]; }
  /// For each channel of `image`, which of the picked ones it is.
  [[nodiscard]] std::vector<std::int64_t> readers() const {
    std::vector<std::int64_t> all(channels(), kZeroTap);
    for (std::size_t i = 0; i < places.size(); ++i) all[places[i]] = static_cast<std::int64_t>(i);
    return all;
  }
};

std::vector<std::int64_t> interleaved(std::int64_t channels, std::int64_t groups) {
  std::vector<std::int64_t> places(channels);
  for (std::int64_t i = 0; i < channels; ++i) places[i] = i % groups * (channels / groups) + i / groups;
  return places;
}

/// A channel shuffle; or the reverse of a pixel shuffle, which is SpaceToDepth and perhaps a channel shuffle.
std::optional<Picked> shuffle_ending_at(Editor& edit, Value value) {
  for (const Moves& moves : moves_to(value)) {
    if (!is_fused_by_provider(moves, value)) continue;
    const Dims& from = moves.source->shape;
    const Dims split = value->input(0)->input(0)->shape;
    if (split.size() == 5) return Picked{edit.current(moves.source), interleaved(from[1], split[1])};
    if (!is_float(value->type)) continue;  // The CPU has no SpaceToDepth for it.
    const std::int64_t block = split[3];
    if (split != Dims{from[0], from[1], value->shape[2], block, value->shape[3], block} || value->shape[0] != from[0])
      continue;
    const Value image = edit.move("SpaceToDepth", edit.current(moves.source), value->shape, {{"blocksize", block}});
    return Picked{image, interleaved(value->shape[1], perm_of(value->input(0))[1] == 1 ? block * block : 1)};
  }
  return std::nullopt;
}

Value picked_by_conv(Editor& edit, const Picked& picked, Value value) {
  if (std::ranges::is_sorted(picked.places) && std::ssize(picked.places) == picked.channels()) return picked.image;
  const Dims shape{std::ssize(picked.places), picked.channels(), 1, 1};
  const RoundingPtr& rounding = picked.image->rounding;
  const double one = rounding ? highest(DType::kInt8) : 1;
  std::vector<double> ones(shape.product());
  for (std::size_t i = 0; i < picked.places.size(); ++i) ones[i * picked.channels() + picked.places[i]] = one;
  const Value weight = rounding
                           ? edit.dequantized(shape, ones, {1 / one, 0, DType::kUInt8, rounding->domain}, value->type)
                           : edit.constant(shape, value->type, ones);
  return edit.op("Conv", {picked.image, weight}, value->shape, {{"kernel_shape", Attributes::Ints{1, 1}}});
}

class ShuffleRule {
 public:
  Value operator()(Editor& edit, Value value) {
    if (value->fixed || value->rank() != 4 || (value->type != DType::kFloat32 && value->type != DType::kFloat16))
      return nullptr;
    std::optional<Picked> picked = shuffle_ending_at(edit, value);
    shuffles += picked ? 1 : 0;
    if (const auto before = picked_.find(value->input(0)); !picked && before != picked_.end()) {
      if (has_movable_filters(value) && value->attributes().integer("group", 1) == 1)
        return reading_in_place(edit, value, before->second);
      picked = passed_on(edit, value, before->second);
    }
    return picked ? picked_by_conv(edit, picked_[value] = *picked, value) : nullptr;
  }

  int shuffles = 0;

 private:
  static Value reading_in_place(Editor& edit, Value conv, const Picked& picked) {
    const Dims window = conv->input(1)->shape.sub(2);
    std::vector<std::int64_t> taps;
    for (const std::int64_t channel : picked.readers()) {
      for (std::int64_t tap = 0; tap < window.product(); ++tap)
        taps.push_back(channel == kZeroTap ? kZeroTap : channel * window.product() + tap);
    }
    std::vector<Value> operands = conv->node->inputs;
    operands[0] = picked.image;
    operands[1] = rearranged_filters(edit, conv, joined({picked.channels()}, window), taps);
    return edit.like(conv, operands, conv->shape);
  }

  /// A slice of the channels, and a step that treats each channel alone, leave them where they are.
  static std::optional<Picked> passed_on(Editor& edit, Value value, const Picked& picked) {
    if (const std::optional<Box> box = slice_of(value)) {
      if (value->shape[0] != picked.image->shape[0] || value->shape.sub(2) != picked.image->shape.sub(2) ||
          box->extents() != value->shape)
        return std::nullopt;
      return Picked{picked.image, {picked.places.begin() + box->lo[1], picked.places.begin() + box->hi[1]}};
    }
    if (value->shape[1] != picked.channels() || std::ssize(picked.places) != picked.channels()) return std::nullopt;
    if (has_movable_filters(value) && value->attributes().integer("group", 1) == picked.channels())
      return Picked{with_filters_in_order(edit, value, picked.image, picked.readers()), picked.places};
    const bool is_unary = is_elementwise(value) && value->node->inputs.size() == 1;
    return is_unary ? std::optional(Picked{edit.like(value, {picked.image}, value->shape), picked.places})
                    : std::nullopt;
  }

  std::unordered_map<Value, Picked> picked_;
};

Network with_shuffles_in_weights(const Network& network, const Context&) {
  ShuffleRule rule;
  const Network result = apply_rule(network, std::ref(rule));
  return with_sites(result, network.sites + rule.shuffles);
}

}  // namespace

Rewrite channel_shuffle() {
  return {.name = "channel-shuffle",
          .summary = "fold channel shuffles into the weights of convolutions",
          .choice = Choice::kUnlessSlower,
          .evidence = "ShuffleNetV2: 0.89 to 0.30 ms.",
          .apply = with_shuffles_in_weights};
}

}  // namespace hexfit::rewrite
