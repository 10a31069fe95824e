// Attention by online softmax, and the rotary embedding of its queries and keys.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// For each query a chain carries the weighted sum of the values, the greatest score, and the sum of the weights.
class Attention final : public Primitive {
 public:
  explicit Attention(Definition definition)
      : Primitive(std::move(definition), 3, 4),
        softcap_(attributes().real("softcap", 0)),
        causal_(flag("causal")),
        offset_(bounded("offset", 0, -kMaxElements)),
        window_(bounded("window", 0, 0)) {
    for (int i = 0; i < input_count(); ++i) require(input(i).size() == 4, "its operands need four axes");
    const Dims& q = input(0);
    const Dims& k = input(1);
    require(k[0] == q[0] && k[3] == q[3], "its keys do not match its queries");
    require(input(2).sub(0, 3) == k.sub(0, 3), "its values do not match its keys");
    require(k[1] > 0 && q[1] > 0 && q[1] % k[1] == 0, "its query heads do not divide among its key heads");
    require(q[3] > 0 && input(2)[3] > 0, "its heads are empty");
    require(input_count() == 3 || broadcasts_to(input(3), {q[0], q[1], q[2], k[2]}),
            "its mask does not broadcast to its scores");
    scale_ = attributes().real("scale", 1 / std::sqrt(static_cast<double>(q[3])));
    sharing_ = q[1] / k[1];
    set_domain({q[0], q[1], q[2], input(2)[3]}, {k[2]});
    require_countable(q.product() + shape().product(), k[2]);
  }

  Box footprint(int index, const Slice& slice) const override {
    const Box& out = slice.out;
    if (index == 0) return with_range(out, 3, 0, input(0)[3]);
    const auto [first, last] = keys_seen(out.lo[2], out.hi[2], slice);
    if (index == 3) {
      return first == last ? Box::none(4) : broadcast_footprint(input(3), with_range(out, 3, first, last));
    }
    return {{out.lo[0], out.lo[1] / sharing_, first, 0},
            {out.hi[0], ceil_div(out.hi[1], sharing_), last, input(index)[3]}};
  }

  bool splittable(int axis) const override { return axis != 3; }
  std::int64_t state_elements(const Box& out) const override { return queries(out) * state_width(); }
  std::int64_t scratch_elements(const Slice& slice) const override {
    return std::min(kQueryBlock, slice.out.extent(2)) * std::min<std::int64_t>(512, slice.reduce.extent(0));
  }

  Work work(const Slice& slice) const override {
    const Box keys = footprint(1, slice);
    const std::int64_t batch = std::max<std::int64_t>(1, keys.extent(0) * keys.extent(1));
    // The heads that share a key head are more rows of one product.
    const std::int64_t m = ceil_div(queries(slice.out), batch);
    const std::int64_t scores = queries(slice.out) * keys.extent(2);
    Work work{
        .products = {Product{batch, m, input(0)[3], keys.extent(2)}, Product{batch, m, keys.extent(2), shape()[3]}}};
    work[VectorClass::kSimple] = input_count() == 4 || causal_ ? scores : 0;
    work[VectorClass::kTranscendental] = softcap_ > 0 ? scores : 0;
    work[VectorClass::kSoftmax] = scores;
    work.softmax_rows = ends_chain(slice) ? queries(slice.out) : 0;
    work.softmax_length = reduction().product();
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    const Box& box = slice.out;
    double* rows = state.data();
    for_each_point(box.sub(0, 2), [&](const Dims& head) {
      for (std::int64_t first = box.lo[2]; first < box.hi[2]; first += kQueryBlock) {
        const std::int64_t last = std::min(first + kQueryBlock, box.hi[2]);
        attend(inputs, {{{head[0], head[1], first, 0}, {head[0] + 1, head[1] + 1, last, shape()[3]}}, slice.reduce},
               rows);
        rows += (last - first) * state_width();
      }
    });
    if (!ends_chain(slice)) return;
    const std::int64_t width = shape()[3];
    for (std::int64_t query = 0; query < queries(box); ++query) {
      const double* row = &state[query * state_width()];
      const double total = row[width + 1];
      for (std::int64_t i = 0; i < width; ++i) out.values[query * width + i] = total == 0 ? 0 : row[i] / total;
    }
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    return matrix_roles(shape(), input(0), inputs[0]);
  }

 private:
  static constexpr std::int64_t kQueryBlock = 32;

  [[nodiscard]] static std::int64_t queries(const Box& out) { return out.extent(0) * out.extent(1) * out.extent(2); }
  [[nodiscard]] std::int64_t state_width() const { return shape()[3] + 2; }

  /// The keys of the slice that some query in `[first, last)` may see.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> keys_seen(std::int64_t first, std::int64_t last,
                                                                const Slice& slice) const {
    std::int64_t lo = slice.reduce.lo[0];
    const std::int64_t hi = slice.reduce.hi[0];
    if (!causal_) return {lo, hi};
    if (window_ > 0) lo = std::clamp(first + offset_ + 1 - window_, lo, hi);
    return {lo, std::clamp(last + offset_, lo, hi)};
  }

  /// Folds the keys of `block`, a few queries of one head, into their rows of the state.
  void attend(std::span<const Patch> inputs, const Slice& block, double* rows) const {
    const Box keys = footprint(1, block);
    if (keys.empty()) return;
    const auto matrix = [&](int index) {
      const Patch& patch = inputs[index];
      return StridedMatrix<const double>{patch.values.data() + patch.offset(footprint(index, block).lo),
                                         patch.box.extent(3)};
    };
    const std::int64_t m = block.out.extent(2);
    const std::int64_t n = keys.extent(2);
    Patch scores = Patch::filled(with_range(block.out, 3, keys.lo[2], keys.hi[2]), 0);
    Patch bias = scores;
    if (input_count() == 4) fill_broadcast(inputs[3], input(3), bias);
    multiply_add(m, input(0)[3], n, matrix(0), matrix(1), true, {scores.values.data(), n});
    for (std::int64_t i = 0; i < m; ++i) {
      const auto [first, last] = keys_seen(block.out.lo[2] + i, block.out.lo[2] + i + 1, block);
      const std::span<double> row(&scores.values[i * n], n);
      for (std::int64_t j = 0; j < n; ++j) {
        const std::int64_t key = keys.lo[2] + j;
        row[j] = key >= first && key < last ? score(row[j], bias.values[i * n + j]) : kMasked;
      }
      to_weights(row, rows + i * state_width());
    }
    multiply_add(m, n, shape()[3], {scores.values.data(), n}, matrix(2), false, {rows, state_width()});
  }

  /// Rounded to float32, so that the state holds the greatest score exactly.
  [[nodiscard]] double score(double product, double bias) const {
    const double scaled = product * scale_;
    const double sum = (softcap_ > 0 ? softcap_ * std::tanh(scaled / softcap_) : scaled) + bias;
    return in_doubles_ ? sum : static_cast<float>(sum);
  }

  /// Turns scores into weights, and rescales the query's state to the new greatest score.
  void to_weights(std::span<double> scores, double* state) const {
    double& greatest = state[shape()[3]];
    double& total = state[shape()[3] + 1];
    double top = *std::ranges::max_element(scores);
    if (total != 0) {
      top = std::max(top, greatest);
      const double shrink = std::exp(greatest - top);
      for (std::int64_t i = 0; i < shape()[3]; ++i) state[i] *= shrink;
      total *= shrink;
    }
    greatest = top;
    for (double& value : scores) {
      value = value == kMasked ? 0 : std::exp(value - top);
      total += value;
    }
  }

  double scale_ = 1;
  double softcap_;
  bool causal_;
  std::int64_t offset_;
  std::int64_t window_;
  std::int64_t sharing_ = 1;
  bool in_doubles_ = flag("in_doubles");
};

class Rope final : public Primitive {
 public:
  explicit Rope(Definition definition) : Primitive(std::move(definition), 3, 3), interleaved_(flag("interleaved")) {
    const Dims& x = input(0);
    require(!x.empty(), "its input is a scalar");
    rotated_ = bounded("rotary_dim", 0, 0);
    if (rotated_ == 0) rotated_ = x.back();
    require(rotated_ > 0 && rotated_ % 2 == 0 && rotated_ <= x.back(), "it must rotate an even number of its channels");
    for (const Dims& table : {input(1), input(2)}) {
      require(table.size() == x.size() && broadcasts_to(table.sub(0, last()), x.sub(0, last())) &&
                  (table.back() == rotated_ || table.back() == rotated_ / 2),
              "its cosines or sines do not match its input");
    }
    set_domain(x);
  }

  Box footprint(int index, const Slice& slice) const override {
    return with_range(broadcast_footprint(input(index), slice.out), last(), 0, input(index).back());
  }
  bool splittable(int axis) const override { return axis != last(); }

  Work work(const Slice& slice) const override {
    Work work = vector_work(VectorClass::kSimple, 3 * slice.out.elements());
    work[VectorClass::kRowCopy] = slice.out.elements();
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    for_each_point(with_range(slice.out, last(), 0, 1), [&](const Dims& at) {
      const auto row = [&](int index) {
        return inputs[index].values.data() + inputs[index].offset(footprint(index, {{at, at}, {}}).lo);
      };
      const double* x = row(0);
      const double* cosines = row(1);
      const double* sines = row(2);
      double* y = &out.at(at);
      std::copy_n(x, shape().back(), y);
      for (std::int64_t pair = 0; pair < rotated_ / 2; ++pair) {
        const std::int64_t a = interleaved_ ? 2 * pair : pair;
        const std::int64_t b = interleaved_ ? a + 1 : pair + rotated_ / 2;
        const auto entry = [&](int table, std::int64_t channel) {
          return input(table).back() == rotated_ ? channel : pair;
        };
        y[a] = x[a] * cosines[entry(1, a)] - x[b] * sines[entry(2, a)];
        y[b] = x[b] * cosines[entry(1, b)] + x[a] * sines[entry(2, b)];
      }
    });
  }

 private:
  [[nodiscard]] int last() const { return input(0).size() - 1; }

  bool interleaved_;
  std::int64_t rotated_ = 0;
};

}  // namespace

OperatorPtr make_attention(Operator::Definition definition) { return make<Attention>(std::move(definition)); }
OperatorPtr make_rope(Operator::Definition definition) { return make<Rope>(std::move(definition)); }

}  // namespace hexfit::ops
