// Reductions. Each function folds a piece of a row into a few values that survive being stored as float32.
#include <cmath>
#include <limits>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct RowPiece {
  std::span<const double> values;
  std::int64_t start;  ///< Its coordinate on the first reduced axis.
  bool prefer_last;
};

struct Reducer {
  std::string_view name;
  int state_size;
  double initial;  ///< Of the state's first value; the others start at zero.
  void (*fold)(const RowPiece& piece, double* state);
  double (*finish)(const double* state, double count);
};

template <auto kStep>
void fold_each(const RowPiece& piece, double* state) {
  for (const double x : piece.values) *state = kStep(*state, x);
}

double add(double sum, double x) { return sum + x; }
double add_magnitude(double sum, double x) { return sum + std::abs(x); }
double add_square(double sum, double x) { return sum + x * x; }
double multiply(double product, double x) { return product * x; }
double greater(double best, double x) { return x > best || std::isnan(x) ? x : best; }
double lesser(double best, double x) { return x < best || std::isnan(x) ? x : best; }

/// The greatest value, and the sum of exponentials relative to it.
void fold_exponentials(const RowPiece& piece, double* state) {
  const double old = state[0];
  fold_each<greater>(piece, state);
  if (!std::isfinite(state[0])) return;
  state[1] *= std::exp(old - state[0]);
  for (const double x : piece.values) state[1] += std::exp(x - state[0]);
}

/// Welford's sum of squared deviations, the count, and the mean as a first sample plus a small remainder.
void fold_deviations(const RowPiece& piece, double* state) {
  double& squares = state[0];
  double& count = state[1];
  double& origin = state[2];
  double& mean = state[3];
  for (const double x : piece.values) {
    if (count == 0) origin = static_cast<float>(x);
    const double deviation = x - origin - mean;
    mean += deviation / ++count;
    squares += deviation * (x - origin - mean);
  }
}

/// A place is kept as two digits of this base, each exact in float32.
constexpr std::int64_t kPlaceBase = 1 << 20;

template <int kSign>
void fold_place(const RowPiece& piece, double* state) {
  std::int64_t place = piece.start;
  for (const double x : piece.values) {
    if (kSign * x > state[0] || (piece.prefer_last && kSign * x == state[0])) {
      const auto [high, low] = std::lldiv(place, kPlaceBase);
      state[0] = kSign * x;
      state[1] = static_cast<double>(high);
      state[2] = static_cast<double>(low);
    }
    ++place;
  }
}

double total(const double* state, double) { return state[0]; }
double average(const double* state, double count) { return state[0] / count; }
double place(const double* state, double) { return state[1] * kPlaceBase + state[2]; }
double log_of_exponentials(const double* state, double) {
  return std::isfinite(state[0]) ? state[0] + std::log(state[1]) : state[0];
}

constexpr auto kReducers = std::to_array<Reducer>({
    {"sum", 1, 0, fold_each<add>, total},
    {"mean", 1, 0, fold_each<add>, average},
    {"max", 1, -kInfinity, fold_each<greater>, total},
    {"min", 1, kInfinity, fold_each<lesser>, total},
    {"prod", 1, 1, fold_each<multiply>, total},
    {"l1", 1, 0, fold_each<add_magnitude>, total},
    {"l2", 1, 0, fold_each<add_square>, [](const double* state, double) { return std::sqrt(state[0]); }},
    {"sum_square", 1, 0, fold_each<add_square>, total},
    {"mean_square", 1, 0, fold_each<add_square>, average},
    {"log_sum", 1, 0, fold_each<add>, [](const double* state, double) { return std::log(state[0]); }},
    {"log_sum_exp", 2, -kInfinity, fold_exponentials, log_of_exponentials},
    {"variance", 4, 0, fold_deviations, average},
    {"argmax", 3, -kInfinity, fold_place<1>, place},
    {"argmin", 3, -kInfinity, fold_place<-1>, place},
});

class Reduce final : public Primitive {
 public:
  explicit Reduce(Definition definition)
      : Primitive(std::move(definition), 1, 1),
        reducer_(function_in(kReducers)),
        axes_(axes_attribute()),
        prefer_last_(flag("select_last_index")) {
    require(reducer_.finish != place || axes_.size() == 1, "it finds a place along exactly one axis");
    Dims result = input(0);
    for (const std::int64_t axis : axes_) result[static_cast<int>(axis)] = 1;
    set_domain(result, permuted(input(0), axes_));
  }

  Box footprint(int, const Slice& slice) const override {
    Box box = slice.out;
    for (int i = 0; i < axes_.size(); ++i) {
      box.lo[static_cast<int>(axes_[i])] = slice.reduce.lo[i];
      box.hi[static_cast<int>(axes_[i])] = slice.reduce.hi[i];
    }
    return box;
  }

  std::int64_t state_elements(const Box& out) const override { return out.elements() * reducer_.state_size; }

  Work work(const Slice& slice) const override {
    const std::int64_t elements = slice.out.elements() * slice.reduce.elements();
    if (reducer_.fold == fold_each<add>) return vector_work(VectorClass::kSimple, elements);
    Work work = vector_work(VectorClass::kReduction, elements * (reducer_.state_size > 1 ? 2 : 1));
    if (reducer_.fold == fold_exponentials) work[VectorClass::kTranscendental] = elements;
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    const std::vector<double> rows = rows_along(inputs[0], footprint(0, slice), axes_);
    const std::int64_t length = slice.reduce.elements();
    const bool starts = slice.reduce.lo == Dims::filled(axes_.size(), 0);
    const bool ends = ends_chain(slice);
    const auto count = static_cast<double>(reduction().product());
    for (std::int64_t row = 0, end = slice.out.elements(); row < end; ++row) {
      std::array<double, 4> own{};  // Over no axes there is no chain, and so no state.
      double* values = axes_.empty() ? own.data() : &state[row * reducer_.state_size];
      if (starts) values[0] = reducer_.initial;
      reducer_.fold(
          {std::span(rows).subspan(row * length, length), axes_.empty() ? 0 : slice.reduce.lo[0], prefer_last_},
          values);
      if (ends) out.values[row] = reducer_.finish(values, count);
    }
  }

 private:
  const Reducer& reducer_;
  Dims axes_;
  bool prefer_last_;
};

}  // namespace

OperatorPtr make_reduce(Operator::Definition definition) { return make<Reduce>(std::move(definition)); }

}  // namespace hexfit::ops
