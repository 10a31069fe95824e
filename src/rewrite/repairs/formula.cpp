#include "rewrite/repairs/formula.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/ranges.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::restate {
namespace {

constexpr int kPieces = 256;
constexpr int kFirstOpsetWithWideCodes = 21;
constexpr Interval kAllNumbers{-HUGE_VAL, HUGE_VAL};

Interval spanning(std::initializer_list<double> values) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kAllNumbers;
  return {std::min(values), std::max(values)};
}

double step_of(Value value) { return value->rounding ? value->rounding->scale : 0; }

/// The same grid with 256 times as many steps, if the file can have 16-bit codes.
RoundingPtr widened(Editor& edit, const RoundingPtr& narrow) {
  if (bits(narrow->codes) >= 16 || (narrow->domain.empty() && !edit.require_opset(kFirstOpsetWithWideCodes)))
    return narrow;
  return std::make_shared<Rounding>(
      Rounding{narrow->scale / 256, (narrow->zero - lowest(narrow->codes)) * 256, DType::kUInt16, narrow->domain});
}

Value with_codes_of(Editor& edit, Value x, const Rounding& model) {
  if (x->rounding && x->rounding->codes == model.codes) return x;
  const RoundingPtr exact = x->rounding ? widened(edit, x->rounding) : nullptr;
  const RoundingPtr rounding = exact && exact->codes == model.codes ? exact : covering(range_of(x), model);
  return rounding ? edit.rounded(edit.unary(kRequantize, x), rounding) : x;
}

std::vector<Interval> piecewise(const Term& a, const Term& b, const std::function<Interval(Interval, Interval)>& join) {
  std::vector<Interval> pieces(std::max(a.pieces.size(), b.pieces.size()));
  for (std::size_t i = 0; i < pieces.size(); ++i)
    pieces[i] = join(a.pieces[i % a.pieces.size()], b.pieces[i % b.pieces.size()]);
  return pieces;
}

double carried_step(std::string_view type, const Term& a, const Term& b) {
  const auto size = [](const Term& one) { return std::max(-one.range().low, one.range().high); };
  if (type == "Mul") return std::fmax(a.step * size(b), b.step * size(a));
  return type == "Div" || type == "Pow" ? 0 : std::max(a.step, b.step);
}

/// For a function that has its extremes at the corners.
Term combined(std::string_view type, const Term& a, const Term& b, double (*function)(double, double)) {
  const auto join = [&](Interval x, Interval y) {
    if (type == "Div" && y.low <= 0 && y.high >= 0) return kAllNumbers;
    return spanning(
        {function(x.low, y.low), function(x.low, y.high), function(x.high, y.low), function(x.high, y.high)});
  };
  return a.formula->computed(a.formula->edit().binary(type, a.value, b.value), piecewise(a, b, join),
                             carried_step(type, a, b));
}

std::vector<Interval> image_of(const Term& x, const std::function<double(double)>& function) {
  return mapped(x.pieces, [&](Interval in) {
    return spanning({function(in.low), function(in.high), function(std::clamp(0.0, in.low, in.high))});
  });
}

}  // namespace

Interval range_of(Value value) {
  if (const RoundingPtr& grid = value->rounding)
    return {(lowest(grid->codes) - grid->zero) * grid->scale, (highest(grid->codes) - grid->zero) * grid->scale};
  const std::shared_ptr<const Patch> known = known_values(value);
  if (!known || known->values.empty()) return kAllNumbers;
  return spanning({std::ranges::min(known->values), std::ranges::max(known->values)});
}

RoundingPtr covering(Interval range, const Rounding& model) {
  const double below = std::max(-range.low, 0.0);
  const double above = std::max(range.high, 0.0);
  if (!std::isfinite(below + above)) return nullptr;
  const double steps = highest(model.codes) - lowest(model.codes);
  // Zero must fall on a code, which costs a step if it lies between the ends.
  const double scale = below + above == 0 ? 1 : (below + above) / (below > 0 && above > 0 ? steps - 1 : steps);
  const double zero = lowest(model.codes) + (above == 0 && below > 0 ? steps : std::ceil(below / scale));
  return std::make_shared<Rounding>(Rounding{rounded(DType::kFloat32, scale), zero, model.codes, model.domain});
}

Value constant_for(Editor& edit, const RoundingPtr& rounding, const Dims& shape, DType type,
                   std::vector<double> values) {
  const RoundingPtr grid =
      rounding ? covering({std::ranges::min(values), std::ranges::max(values)}, *rounding) : nullptr;
  if (!grid) return edit.constant(shape, type, std::move(values));
  for (double& value : values) value = std::nearbyint(value / grid->scale) + grid->zero;
  return edit.dequantized(shape, std::move(values), *grid, type);
}

Value filters_for(Editor& edit, Value x, const Dims& shape, std::vector<double> values) {
  const RoundingPtr codes = x->rounding ? std::make_shared<Rounding>(Rounding{.domain = x->rounding->domain}) : nullptr;
  return constant_for(edit, codes, shape, x->type, std::move(values));
}

Interval Term::range() const {
  return {std::ranges::min(pieces, {}, &Interval::low).low, std::ranges::max(pieces, {}, &Interval::high).high};
}

Formula::Formula(Editor& edit, Value site, const Context& context)
    : edit_(edit),
      site_(site),
      wide_(site->rounding && !context.chip_has_float ? widened(edit, site->rounding) : nullptr) {}

Term Formula::of(Value operand) {
  if (operand->fixed && (is_quantized() || site_->rounding || operand->is("DequantizeLinear"))) {
    if (const std::shared_ptr<const Patch> known = known_values(operand))
      return constant(operand->shape, known->values);
  }
  const Interval range = range_of(operand);
  if (!is_quantized()) return {this, operand, {range}};
  Term term{this, with_codes_of(edit_, operand, *wide_), {range}};
  if (std::exchange(has_first_operand_, true) || !operand->rounding) return term;
  const double width = (range.high - range.low) / kPieces;
  term.pieces.clear();
  for (int i = 0; i < kPieces; ++i) term.pieces.push_back({range.low + i * width, range.low + (i + 1) * width});
  return term;
}

Term Formula::constant(const Dims& shape, std::vector<double> values) {
  const Interval range{std::ranges::min(values), std::ranges::max(values)};
  return {this, constant_for(edit_, wide_, shape, site_->type, std::move(values)), {range}};
}

Term Formula::computed(Value value, std::vector<Interval> pieces, double carried_step) {
  Term term{this, value, std::move(pieces)};
  if (!value->fixed) term.value = edit_.rounded(value, is_quantized() ? covering(term.range(), *wide_) : nullptr);
  term.step = std::max(carried_step, step_of(term.value));
  return term;
}

bool Formula::has_usable_codes() const {
  const Interval range = range_of(site_);
  return !is_quantized() || step_of(site_->input(0)) <= range.high - range.low;
}

bool Formula::is_too_coarse(const Term& term) const {
  if (!is_quantized()) return false;
  const double most_steps = bits(site_->rounding->codes) < 16 ? 2 : 8;
  return !has_usable_codes() || term.step > most_steps * std::max(step_of(site_), step_of(site_->input(0)));
}

Value Formula::result(const Term& term) {
  if (!is_quantized()) return site_->rounding ? edit_.rounded(term.value, site_->rounding) : term.value;
  const Value last = edit_.rounded(term.value, wide_);
  return wide_ == site_->rounding ? last : edit_.unary(kRequantize, last);
}

Term operator+(const Term& a, const Term& b) {
  return combined("Add", a, b, [](double x, double y) { return x + y; });
}
Term operator-(const Term& a, const Term& b) {
  return combined("Sub", a, b, [](double x, double y) { return x - y; });
}
Term operator*(const Term& a, const Term& b) {
  return combined("Mul", a, b, [](double x, double y) { return x * y; });
}
Term operator/(const Term& a, const Term& b) {
  return combined("Div", a, b, [](double x, double y) { return x / y; });
}
Term max(const Term& a, const Term& b) {
  return combined("Max", a, b, [](double x, double y) { return std::max(x, y); });
}
Term min(const Term& a, const Term& b) {
  return combined("Min", a, b, [](double x, double y) { return std::min(x, y); });
}
Term operator+(const Term& a, double b) { return b == 0 ? a : a + a.formula->number(b); }
Term operator*(const Term& a, double b) { return b == 1 ? a : a * a.formula->number(b); }

Term call(std::string_view type, const Term& x, const std::function<double(double)>& function) {
  return x.formula->computed(x.formula->edit().unary(type, x.value), image_of(x, function));
}

Term abs(const Term& x) {
  return call("Abs", x, [](double value) { return std::abs(value); });
}
Term sqrt(const Term& x) {
  return call("Sqrt", x, [](double value) { return std::sqrt(std::max(value, 0.0)); });
}
Term exp(const Term& x) {
  return call("Exp", x, [](double value) { return std::exp(value); });
}
Term log(const Term& x) {
  const double least = x.value->rounding ? x.value->rounding->scale : 0;
  return call("Log", x, [&](double value) { return std::log(std::max(value, least)); });
}
Term tanh(const Term& x) {
  return call("Tanh", x, [](double value) { return std::tanh(value); });
}
Term sign(const Term& x) {
  return call("Sign", x, [](double value) { return value > 0 ? 1 : value < 0 ? -1 : 0; });
}

Term square(const Term& x) {
  return x.formula->computed(x.formula->edit().binary("Mul", x.value, x.value),
                             image_of(x, [](double value) { return value * value; }));
}

Term power(const Term& x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return square(x);
  if (exponent == 0.5) return sqrt(x);
  return combined("Pow", x, x.formula->number(exponent),
                  [](double base, double by) { return std::pow(std::max(base, 0.0), by); });
}

Term reduced(std::string_view type, const Term& x, const Dims& axes) {
  if (axes.empty()) return x;
  const Value value = x.formula->edit().reduce(type, x.value, axes);
  const auto count = static_cast<double>(type == "ReduceSum" ? permuted(x.value->shape, axes).product() : 1);
  return x.formula->computed(value, {{count * x.range().low, count * x.range().high}});
}

Value holds(const Term& a, std::string_view comparison, double b) {
  return a.formula->edit().compare(comparison, a.value, a.formula->number(b).value);
}

Term where(Value condition, const Term& chosen, const Term& otherwise) {
  const auto either = [](Interval a, Interval b) { return spanning({a.low, a.high, b.low, b.high}); };
  return chosen.formula->computed(chosen.formula->edit().where(condition, chosen.value, otherwise.value),
                                  piecewise(chosen, otherwise, either));
}

}  // namespace hexfit::rewrite::restate
