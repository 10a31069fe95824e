// Fourier transforms, as products with their basis, and the windows and filter banks that go with them.
#include <cmath>
#include <numbers>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

std::int64_t positive_length(std::int64_t length) {
  expect(length >= 1 && length <= kMaxElements, "a length must be from 1 to 2^40, not " + std::to_string(length));
  return length;
}

/// The number of parts of each sample: 1 if it is real, 2 if it is complex.
std::int64_t parts_of(const Dims& signal) {
  if (signal.back() != 1 && signal.back() != 2) throw BadInput("the last axis of a signal must have extent 1 or 2");
  return signal.back();
}

/// What part `from` (0 real, 1 imaginary) of a sample adds to part `to` of a bin. A negative length means the inverse.
double fourier_weight(std::int64_t sample, std::int64_t from, std::int64_t bin, std::int64_t to, double length) {
  const double turns = -std::fmod(static_cast<double>(sample) * static_cast<double>(bin), length) / length;
  if (from == to) return std::cos(kTurn * turns);
  return to == 1 ? std::sin(kTurn * turns) : -std::sin(kTurn * turns);
}

/// [samples, parts, bins, parts].
TensorId dft_basis(const NodeContext& node, std::int64_t samples, std::int64_t length) {
  const bool inverse = node.flag("inverse");
  const bool onesided = node.flag("onesided");
  const Dims shape{samples, parts_of(node.shape(0)), onesided && !inverse ? length / 2 + 1 : length,
                   onesided && inverse ? 1 : 2};
  return tabulated(node.builder(), shape, node.type(0), [=](const Dims& at) {
    const auto n = static_cast<double>(length);
    if (!inverse) return fourier_weight(at[0], at[1], at[2], at[3], n);
    const bool mirrored = onesided && at[0] != 0 && 2 * at[0] != length;  // It also stands for its conjugate.
    return fourier_weight(at[0], at[1], at[2], at[3], -n) * (mirrored ? 2 : 1) / n;
  });
}

void dft(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 2);
  const int last = x.size() - 2;
  const int axis =
      checked_axis(node.has_input(2) ? node.known_int(2) : node.integer("axis", node.opset() < 20 ? 1 : -2), x.size());
  if (axis > last) throw BadInput("its axis is the one that holds the real and imaginary parts");
  const bool half_spectrum = node.flag("inverse") && node.flag("onesided");
  const std::int64_t length = positive_length(node.has_input(1) ? node.known_int(1)
                                              : half_spectrum   ? 2 * (x[axis] - 1)
                                                                : x[axis]);
  const std::int64_t samples = std::min(x[axis], half_spectrum ? length / 2 + 1 : length);
  Dims swap = axis_range(0, x.size());
  std::swap(swap[axis], swap[last]);
  const TensorId signals = b.transpose(b.slice(node.input(0), axis, 0, samples), swap);
  const TensorId basis = dft_basis(node, samples, length);
  const Dims sizes = b.shape(basis);
  Dims result = b.shape(signals);
  const TensorId rows = b.reshape(signals, {result.sub(0, last).product(), sizes[0] * sizes[1]});
  const TensorId spectra = b.matmul(rows, b.reshape(basis, {sizes[0] * sizes[1], sizes[2] * sizes[3]}));
  result[last] = sizes[2];
  result[last + 1] = sizes[3];
  node.set_output(0, b.transpose(b.reshape(spectra, result), swap));
  node.note("Fourier transforms are timed as dense products with their basis.");
}

void stft(NodeContext& node) {
  Builder& b = node.builder();
  Dims x = node.shape(0, 2, 3);
  if (x.size() == 2) x.push_back(1);
  const std::int64_t length = positive_length(node.has_input(3)   ? node.known_int(3)
                                              : node.has_input(2) ? node.shape(2, 1, 1)[0]
                                                                  : x[1]);
  const std::int64_t bins = node.integer("onesided", 1) != 0 ? length / 2 + 1 : length;
  TensorId basis = tabulated(b, {2 * bins, parts_of(x), length}, node.type(0), [length](const Dims& at) {
    return fourier_weight(at[2], at[1], at[0] / 2, at[0] % 2, static_cast<double>(length));
  });
  if (node.has_input(2)) basis = b.call("Mul", {basis, node.input(2)});
  const TensorId signals = b.transpose(b.reshape(node.input(0), x), {0, 2, 1});
  const TensorId spectra = b.apply(kind::kConv, Attributes().set_int("strides", node.known_int(1)), {signals, basis});
  node.set_output(0, b.reshape(b.transpose(spectra, {0, 2, 1}), {x[0], b.shape(spectra)[2], bins, 2}));
  node.note("Fourier transforms are timed as dense products with their basis.");
}

DType output_type(const NodeContext& node) { return node.dtype("output_datatype").value_or(DType::kFloat32); }

Translator cosine_window(double constant, double first, double second) {
  return [=](NodeContext& node) {
    const std::int64_t size = positive_length(node.known_int(0));
    const auto period = static_cast<double>(node.integer("periodic", 1) != 0 ? size : size - 1);
    node.set_output(0, tabulated(node.builder(), {size}, output_type(node), [=](const Dims& at) {
                      const double angle = kTurn * static_cast<double>(at[0]) / period;
                      return constant - first * std::cos(angle) + second * std::cos(2 * angle);
                    }));
  };
}

/// Triangles whose corners are evenly spaced in pitch, each rounded down to a bin.
void mel_weights(NodeContext& node) {
  const std::int64_t bands = positive_length(node.known_int(0));
  const std::int64_t length = positive_length(node.known_int(1));
  const double rate = node.known_real(2);
  const double lowest_pitch = std::log1p(node.known_real(3) / 700);
  const double step = (std::log1p(node.known_real(4) / 700) - lowest_pitch) / static_cast<double>(bands + 2);
  const auto corner = [=](std::int64_t index) {
    const double hertz = 700 * std::expm1(lowest_pitch + step * static_cast<double>(index));
    return std::floor(static_cast<double>(length + 1) * hertz / rate + 1e-9);
  };
  node.set_output(0, tabulated(node.builder(), {length / 2 + 1, bands}, output_type(node), [=](const Dims& at) {
                    const auto bin = static_cast<double>(at[0]);
                    const double peak = corner(at[1] + 1);
                    if (bin == peak) return 1.0;
                    const double foot = corner(bin < peak ? at[1] : at[1] + 2);
                    return foot == peak ? 0 : std::max(0.0, (bin - foot) / (peak - foot));
                  }));
}

}  // namespace

void add_signal(TranslatorTable& table) {
  table.add("DFT", dft);
  table.add("STFT", stft);
  table.add("HannWindow", cosine_window(0.5, 0.5, 0));
  table.add("HammingWindow", [](NodeContext& node) {
    const bool is_old = node.opset() < 29;
    cosine_window(node.real("alpha", is_old ? 25.0 / 46 : 0.54F), node.real("beta", is_old ? 21.0 / 46 : 0.46F),
                  0)(node);
  });
  table.add("BlackmanWindow", cosine_window(0.42, 0.5, 0.08));
  table.add("MelWeightMatrix", mel_weights);
}

}  // namespace hexfit
