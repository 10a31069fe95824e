// Arithmetic that replaces one operator, written as on paper: `x / (abs(x) + 1)`.
//
// In a quantised model the tensors in between have no calibrated scales. On a chip with float they stay float. On one
// without, each gets 16 bits over the range that it can reach, which interval arithmetic finds from the operands'
// ranges. The first operand's range is followed in small pieces, as one interval would forget that x and abs(x) move
// together.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {

struct Interval {
  double low = 0;
  double high = 0;
};

/// What its rounding or its known values allow; otherwise all numbers.
[[nodiscard]] Interval range_of(Value value);
/// A rounding with the codes of `model` that holds this range and zero. Null if the range has no end.
[[nodiscard]] RoundingPtr covering(Interval range, const Rounding& model);
/// A constant to go with a tensor that has this rounding, which may be null.
[[nodiscard]] Value constant_for(Editor& edit, const RoundingPtr& rounding, const Dims& shape, DType type,
                                 std::vector<double> values);

/// The weights of a convolution of `x`: in 8 bits if that is quantised, which is exact for zero and one other value.
[[nodiscard]] Value filters_for(Editor& edit, Value x, const Dims& shape, std::vector<double> values);

class Formula;

struct Term {
  Formula* formula = nullptr;
  Value value = nullptr;
  std::vector<Interval> pieces;  ///< One for each piece of the first operand's range, or one for all.
  /// The coarsest rounding that it carries, through sums and products. Any other function starts afresh.
  double step = 0;

  [[nodiscard]] Interval range() const;
  /// For a tensor that holds some of this one's elements, in other places.
  [[nodiscard]] Term moved(Value elsewhere) const { return {formula, elsewhere, {range()}}; }
};

class Formula {
 public:
  /// `site` is the value that it will replace.
  Formula(Editor& edit, Value site, const Context& context);

  [[nodiscard]] Editor& edit() const { return edit_; }
  [[nodiscard]] bool is_quantized() const { return wide_ != nullptr; }

  Term of(Value operand);
  Term constant(const Dims& shape, std::vector<double> values);
  Term number(double value) { return constant({}, {value}); }
  /// Takes in a tensor that was just computed from terms, and lies within these bounds.
  Term computed(Value value, std::vector<Interval> pieces, double carried_step = 0);
  /// False if its terms are quantised, and one step of the first operand is wider than the site's whole range.
  [[nodiscard]] bool has_usable_codes() const;
  /// Whether it is rounded far more coarsely than the site and its first operand are, as when an exponential outgrows
  /// the result's range.
  [[nodiscard]] bool is_too_coarse(const Term& term) const;
  /// Rounded as the site is.
  Value result(const Term& term);

 private:
  Editor& edit_;
  Value site_;
  RoundingPtr wide_;  ///< The site's range in the codes of the terms; null if they are float.
  bool has_first_operand_ = false;
};

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
Term max(const Term& a, const Term& b);
Term min(const Term& a, const Term& b);
/// These add no node that would change nothing.
Term operator+(const Term& a, double b);
Term operator*(const Term& a, double b);
inline Term operator-(const Term& a, double b) { return a + -b; }
inline Term operator-(double a, const Term& b) { return b.formula->number(a) - b; }

/// An operator of one operand that computes `function`, which may turn at zero but nowhere else.
Term call(std::string_view type, const Term& x, const std::function<double(double)>& function);
Term abs(const Term& x);
Term sqrt(const Term& x);
Term exp(const Term& x);
Term log(const Term& x);
Term tanh(const Term& x);
Term sign(const Term& x);
Term square(const Term& x);
/// Of a term that is not negative.
Term power(const Term& x, double exponent);
/// ReduceSum, ReduceMean or ReduceMax. The axes stay.
Term reduced(std::string_view type, const Term& x, const Dims& axes);
/// `comparison` is Less, Greater or the like.
Value holds(const Term& a, std::string_view comparison, double b);
Term where(Value condition, const Term& chosen, const Term& otherwise);

}  // namespace hexfit::rewrite::restate
