// A sampler may read any pixel, so an image that passes VTCM is read again for every tile of the result. But channels
// are independent: a few whole planes fit, and then each is read once. Blocks hold too many channels for that, so the
// graph is cut instead, into groups narrow enough to be stored flat:
//
//     Conv -> GridSample     becomes     Conv(filters 0-6)  -> GridSample  |
//                                        Conv(filters 7-13) -> GridSample  > Concat
//                                        ...                               |
#include <fmt/format.h>

#include <algorithm>

#include "ir/builder.h"
#include "ir/ops/catalogue.h"
#include "planner/lower/lower.h"

namespace hexfit {
namespace {

constexpr double kResidentShare = 0.88;  ///< Of VTCM, for the planes of one group. The rest is for tiles in flight.

double bytes_of(const Tensor& tensor) {
  return static_cast<double>(packed_bytes(tensor.stored, tensor.shape.product()));
}

class ChannelCutter {
 public:
  explicit ChannelCutter(Graph& graph) : builder_(graph), readers_(readers(graph)), is_output_(output_flags(graph)) {}

  /// The convolution whose filters could be shared out to make `id` in groups, through steps of one operand.
  [[nodiscard]] std::optional<TensorId> convolution_behind(TensorId id) const {
    const Tensor& tensor = builder_[id];
    if (tensor.role != Role::kComputed || tensor.rounds() || is_output_[index(id)] || readers_[index(id)].size() > 1) {
      return std::nullopt;
    }
    if (tensor.is(kind::kElementwise) && tensor.inputs.size() == 1 &&
        builder_.shape(tensor.inputs[0]) == tensor.shape) {
      return convolution_behind(tensor.inputs[0]);
    }
    const auto is_weight = [&](TensorId input) { return builder_[input].role == Role::kWeight; };
    const bool dense = tensor.is(kind::kConv) && tensor.op->input(1)[1] == tensor.op->input(0)[1];
    return dense && std::ranges::all_of(std::span(tensor.inputs).subspan(1), is_weight) ? std::optional(id)
                                                                                        : std::nullopt;
  }

  /// The channels `[first, last)` of `id`: computed on their own if `apart`, or else sliced from it.
  TensorId channels(TensorId id, std::int64_t first, std::int64_t last, bool apart) {
    const Tensor whole = builder_[id];
    builder_.set_layer(whole.layer, fmt::format("{}~{}", whole.name, first));
    if (!apart) return like(whole, builder_.slice(id, 1, first, last));
    std::vector<TensorId> inputs = whole.input_list();
    if (whole.is(kind::kConv)) {
      for (TensorId& weight : std::span(inputs).subspan(1))
        weight = like(Tensor(builder_[weight]), builder_.slice(weight, 0, first, last));
    } else {
      inputs[0] = channels(inputs[0], first, last, true);
    }
    return applied(whole, inputs, first);
  }

  /// The operator of `whole` on other operands.
  TensorId applied(const Tensor& whole, std::vector<TensorId> inputs, std::int64_t first) {
    builder_.set_layer(whole.layer, fmt::format("{}~{}", whole.name, first));
    return like(whole, builder_.apply(whole.op->kind(), whole.op->attributes(), std::move(inputs), whole.type));
  }

  TensorId joined(const std::vector<TensorId>& parts) { return builder_.concat(parts, 1); }

 private:
  TensorId like(const Tensor& whole, TensorId part) {
    builder_.graph()[part].stored = whole.stored;
    return part;
  }

  Builder builder_;
  std::vector<std::vector<TensorId>> readers_;
  std::vector<bool> is_output_;
};

}  // namespace

Graph sample_in_channel_groups(Graph graph, Bytes capacity, std::int64_t widest_flat) {
  const auto is_sampler = [](const Tensor& tensor) {
    return tensor.role == Role::kComputed && tensor.is(kind::kGridSample);
  };
  if (std::ranges::none_of(graph.tensors, is_sampler)) return graph;
  const std::size_t count = graph.size();
  const double room = kResidentShare * static_cast<double>(capacity.count());
  ChannelCutter cutter(graph);
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor sampler = graph.tensors[i];
    if (!is_sampler(sampler) || sampler.rounds() || graph[sampler.inputs[0]].rounds()) continue;
    const Tensor image = graph[sampler.inputs[0]];
    const std::int64_t planes = image.shape[1];
    const auto fitting =
        static_cast<std::int64_t>(room / static_cast<double>(packed_bytes(image.stored, image.shape.sub(2).product())));
    const std::int64_t most = std::min(fitting, widest_flat);
    if (most < 1 || fitting > 2 * widest_flat || planes <= widest_flat) continue;

    // Each group reads the grid and its own source again. Uncut, each VTCM of float32 sums takes a pass over the image.
    const std::int64_t groups = ceil_div(planes, most);
    const std::optional<TensorId> conv = cutter.convolution_behind(sampler.inputs[0]);
    const bool apart = conv && bytes_of(graph[graph[*conv].inputs[0]]) < bytes_of(image);
    const double source = apart ? bytes_of(graph[graph[*conv].inputs[0]]) : image.starts_in_ddr() ? 0 : bytes_of(image);
    const double passes = static_cast<double>(packed_bytes(DType::kFloat32, sampler.shape.product())) / room;
    if (static_cast<double>(groups) * (source + bytes_of(graph[sampler.inputs[1]])) + bytes_of(sampler) >=
        passes * bytes_of(image))
      continue;

    std::vector<TensorId> parts;
    for (std::int64_t first = 0, width = ceil_div(planes, groups); first < planes; first += width) {
      const TensorId group = cutter.channels(sampler.inputs[0], first, std::min(planes, first + width), apart);
      parts.push_back(cutter.applied(sampler, {group, sampler.inputs[1]}, first));
    }
    const TensorId whole = cutter.joined(parts);
    graph.tensors[i].op = graph[whole].op;
    graph.tensors[i].inputs = graph[whole].inputs;
  }
  return graph.size() == count ? std::move(graph) : tidy(std::move(graph));
}

}  // namespace hexfit
