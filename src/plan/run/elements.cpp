#include "plan/run/elements.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "ir/quantization.h"

namespace hexfit {
namespace {

static_assert(std::endian::native == std::endian::little, "stored elements are read in place");

/// Calls `visit` with an element's offset under each addressing, for all of `box`. The offsets along a row are
/// worked out once, so the inner loop only adds.
template <std::size_t N, typename Visit>
void for_each_offset(const Box& box, const std::array<const Addressing*, N>& addressings, Visit&& visit) {
  if (box.empty()) return;
  constexpr std::int64_t kShortRow = 64;
  using Offsets = std::array<std::int64_t, N>;
  const auto shifted = [&](Offsets offsets, int axis, std::int64_t at) {
    for (std::size_t i = 0; i < N; ++i) offsets[i] += addressings[i]->along(axis, at);
    return offsets;
  };
  // A short row takes in further axes.
  std::vector<Offsets> row(1);
  int outer = box.rank();
  for (; outer > 0 && std::ssize(row) < kShortRow; --outer) {
    std::vector<Offsets> longer;
    longer.reserve(row.size() * box.extent(outer - 1));
    for (std::int64_t at = box.lo[outer - 1]; at < box.hi[outer - 1]; ++at) {
      const Offsets start = shifted({}, outer - 1, at);
      for (Offsets offsets : row) {
        for (std::size_t i = 0; i < N; ++i) offsets[i] += start[i];
        longer.push_back(offsets);
      }
    }
    row = std::move(longer);
  }
  for_each_point(box.sub(0, outer), [&](const Dims& at) {
    Offsets start{};
    for (int axis = 0; axis < outer; ++axis) start = shifted(start, axis, at[axis]);
    for (const Offsets& offsets : row) {
      if constexpr (N == 2) {
        visit(start[0] + offsets[0], start[1] + offsets[1]);
      } else {
        visit(start[0] + offsets[0], start[1] + offsets[1], start[2] + offsets[2]);
      }
    }
  });
}

template <typename T>
void copy_as(const Box& box, const Stored& from, const Stored& to) {
  for_each_offset<2>(box, {&from.addressing, &to.addressing},
                     [&](std::int64_t i, std::int64_t j) { store_as(to.data, j, load_as<T>(from.data, i)); });
}

const std::vector<float>& half_values() {
  static const std::vector<float> values = [] {
    std::vector<float> all(1 << 16);
    for (std::size_t code = 0; code < all.size(); ++code) all[code] = from_bits(DType::kFloat16, code);
    return all;
  }();
  return values;
}

}  // namespace

Addressing Addressing::of(const Box& box, const Dims& block) {
  const int rank = box.rank();
  Addressing result{box.lo, block.empty() ? Dims::filled(rank, 1) : block, box.lo, box.lo};
  std::int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    result.inner_stride[axis] = stride;
    stride *= result.block[axis];
  }
  for (int axis = rank - 1; axis >= 0; --axis) {
    result.block_stride[axis] = stride;
    stride *= ceil_div(box.extent(axis), result.block[axis]);
  }
  return result;
}

void copy_elements(DType type, const Box& box, const Stored& from, const Stored& to) {
  const int width = bits(type);
  if (width == 8) return copy_as<std::uint8_t>(box, from, to);
  if (width == 16) return copy_as<std::uint16_t>(box, from, to);
  if (width == 32) return copy_as<std::uint32_t>(box, from, to);
  if (width == 64) return copy_as<std::uint64_t>(box, from, to);
  const DType code = width == 4 ? DType::kUInt4 : DType::kUInt2;
  for_each_offset<2>(box, {&from.addressing, &to.addressing}, [&](std::int64_t i, std::int64_t j) {
    store_element(code, to.data, j, load_element(code, from.data, i));
  });
}

Codec::Codec(const Tensor& tensor) : type_(tensor.stored) {
  if (!tensor.quantization) return;
  const Quantization& quantization = *tensor.quantization;
  if (!quantization.scale) {
    throw BadInput(fmt::format("\"{}\" is planned as {} but has no scales, so there is nothing to run: a what-if "
                               "only sizes tensors, and hexfit does not quantise",
                               printable(tensor.name), name(tensor.stored)),
                   "run with --precision native, keep, relax, fp16 or bf16, or quantise the model first");
  }
  scale_ = quantization.scale->load();
  if (quantization.zero) zero_ = quantization.zero->load();
  const int rank = tensor.shape.size();
  const Dims block = whole_block(quantization.block);
  const Dims counts = block_grid(tensor.shape, block);
  if (std::ssize(scale_->values) < counts.product() || (zero_ && std::ssize(zero_->values) < counts.product())) {
    throw Bug(fmt::format("\"{}\" has fewer scales than blocks", printable(tensor.name)));
  }
  scales_ = Addressing::of(Box::whole(counts));
  scales_.block = block;
  scales_.inner_stride = Dims::filled(rank, 0);
}

void Codec::decode(const Box& box, const Stored& from, double* values, const Addressing& to) const {
  const auto convert = [&](auto code_at) {
    for_each_offset<2>(box, {&from.addressing, &to}, [&](std::int64_t i, std::int64_t j) { values[j] = code_at(i); });
  };
  if (type_ == DType::kFloat32) {
    convert([&](std::int64_t i) { return load_as<float>(from.data, i); });
  } else if (type_ == DType::kFloat16) {
    convert([&, &table = half_values()](std::int64_t i) { return table[load_as<std::uint16_t>(from.data, i)]; });
  } else {
    convert([&](std::int64_t i) { return load_element(type_, from.data, i); });
  }
  if (!scale_) return;
  for_each_offset<2>(box, {&to, &scales_}, [&](std::int64_t j, std::int64_t k) {
    values[j] = (values[j] - (zero_ ? zero_->values[k] : 0)) * scale_->values[k];
  });
}

void Codec::encode(const Box& box, const double* values, const Addressing& from, const Stored& to) const {
  if (!scale_) {
    for_each_offset<2>(box, {&from, &to.addressing}, [&](std::int64_t i, std::int64_t j) {
      if (type_ == DType::kFloat32) return store_as(to.data, j, static_cast<float>(values[i]));
      store_element(type_, to.data, j, values[i]);
    });
    return;
  }
  const bool integer = !is_float(type_);
  const bool narrow = bits(type_) <= 16;
  const double least = lowest(type_);
  const double most = highest(type_);
  for_each_offset<3>(box, {&from, &to.addressing, &scales_}, [&](std::int64_t i, std::int64_t j, std::int64_t k) {
    const double zero = zero_ ? zero_->values[k] : 0;
    double steps = scale_->values[k] == 0 ? 0 : values[i] / scale_->values[k];
    if (narrow) steps = static_cast<float>(steps);  // ONNX divides in float32, which decides what is a tie.
    // Ties go to even before the zero point is added; only a fraction of one takes part in the rounding.
    const double whole_zero = std::floor(zero);
    const double code = integer ? std::nearbyint(steps + (zero - whole_zero)) + whole_zero : steps + zero;
    store_element(type_, to.data, j, std::clamp(code, least, most));
  });
}

}  // namespace hexfit
