// A Fourier transform is a product with its basis. For a short-time transform that product is a convolution.
#include <algorithm>
#include <complex>
#include <numbers>

#include "rewrite/expand/expansion.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

/// A real transform of 2,048 samples passes, and one of 4,096 does not.
constexpr std::int64_t kMostBasisElements = std::int64_t{1} << 23;

/// [samples x their parts, bins x their parts], where the parts are real and imaginary. `sizes` has those four.
Value fourier_basis(Editor& edit, Value site, const Dims& sizes, std::int64_t length) {
  const bool inverse = flag(site, "inverse");
  std::vector<double> values;
  for_each_point(Box::whole(sizes), [&](const Dims& at) {
    const double angle =
        2 * std::numbers::pi * static_cast<double>(at[0] * at[2] % length) / static_cast<double>(length);
    // In half a spectrum, a bin also stands for its conjugate.
    const bool is_mirrored = flag(site, "onesided") && at[0] != 0 && 2 * at[0] != length;
    const double size = inverse ? (is_mirrored ? 2.0 : 1.0) / static_cast<double>(length) : 1;
    const std::complex<double> term =
        std::polar(size, inverse ? angle : -angle) * (at[1] == 0 ? std::complex(1.0, 0.0) : std::complex(0.0, 1.0));
    values.push_back(at[3] == 0 ? term.real() : term.imag());
  });
  return edit.constant({sizes[0] * sizes[1], sizes[2] * sizes[3]}, site->type, std::move(values));
}

Value dft_as_product(Editor& edit, Value site) {
  constexpr int kOpsetWithAxisAsOperand = 20;
  const Value x = site->input(0);
  const std::optional<Attributes::Ints> axes = listed(site, "axis", 2);
  const std::optional<Attributes::Ints> lengths = listed(site, "dft_length", 1);
  if (!axes || !lengths) return nullptr;
  const std::int64_t named = !axes->empty() ? (*axes)[0] : edit.network().opset < kOpsetWithAxisAsOperand ? 1 : -2;
  const auto axis = static_cast<int>(named < 0 ? named + x->rank() : named);
  const bool from_half = flag(site, "inverse") && flag(site, "onesided");
  const std::int64_t length = !lengths->empty() ? (*lengths)[0] : from_half ? site->shape[axis] : x->shape[axis];
  const Dims sizes{std::min(x->shape[axis], from_half ? length / 2 + 1 : length), x->shape.back(), site->shape[axis],
                   site->shape.back()};
  if (sizes[0] * sizes[1] > kMostBasisElements / (sizes[2] * sizes[3])) return nullptr;
  const std::int64_t outer = x->shape.sub(0, axis).product();
  const std::int64_t inner = x->shape.sub(axis + 1, x->rank() - 1).product();
  const Value signals = edit.slice(edit.reshape(x, {outer, x->shape[axis], inner, sizes[1]}), 1, 0, sizes[0]);
  const Value rows =
      edit.reshape(inner > 1 ? edit.transpose(signals, {0, 2, 1, 3}) : signals, {outer * inner, sizes[0] * sizes[1]});
  const Value basis = fourier_basis(edit, site, sizes, length);

  // The compiler stops at some products that are reshaped with the parts last, so these come out first.
  const Value by_part = edit.transpose(edit.reshape(basis, {basis->shape[0], sizes[2], sizes[3]}), {0, 2, 1});
  const Value spectra = edit.matmul(rows, edit.reshape(by_part, basis->shape));
  return edit.reshape(edit.transpose(edit.reshape(spectra, {outer, inner, sizes[3], sizes[2]}), {0, 3, 1, 2}),
                      site->shape);
}

Value stft_as_conv(Editor& edit, Value site) {
  const Dims& shape = site->input(0)->shape;
  const Value window = site->input(2);
  const std::optional<Attributes::Ints> step = listed(site, "frame_step", 1);
  const std::optional<Attributes::Ints> lengths = listed(site, "frame_length", 3);
  if (!step || step->empty() || !lengths) return nullptr;
  const std::int64_t length = !lengths->empty() ? (*lengths)[0] : window != nullptr ? window->elements() : shape[1];
  const std::int64_t parts = shape.size() == 3 ? shape[2] : 1;
  const std::int64_t filters = 2 * site->shape[2];
  if (length * parts > kMostBasisElements / filters) return nullptr;
  const Value basis = fourier_basis(edit, site, {length, parts, site->shape[2], 2}, length);
  Value kernel = edit.transpose(edit.reshape(basis, {length, parts, filters}), {2, 1, 0});
  if (window != nullptr) kernel = edit.binary("Mul", kernel, window);
  const Value signals = edit.transpose(edit.reshape(site->input(0), {shape[0], shape[1], parts}), {0, 2, 1});
  const Value spectra = edit.op("Conv", {signals, kernel}, {shape[0], filters, site->shape[1]}, {{"strides", *step}});
  return edit.reshape(edit.transpose(spectra, {0, 2, 1}), site->shape);
}

std::vector<Value> as_product_with_basis(Editor& edit, Value site) {
  return {site->is("DFT") ? dft_as_product(edit, site) : site->is("STFT") ? stft_as_conv(edit, site) : nullptr};
}

}  // namespace

Rewrite fourier_as_matmul() {
  return {.name = "fourier-as-matmul",
          .summary = "write a Fourier transform as a product with its basis",
          .choice = Choice::kRepair,
          .evidence = "The provider takes no DFT.",
          .apply = one_expansion<as_product_with_basis>};
}

}  // namespace hexfit::rewrite::write_out
