// The programs of elementwise operators: a list of scalar instructions whose last one is the result.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "ir/ops/operator.h"

namespace hexfit {

/// A row of the table in ir/ops/scalar_functions.cpp. Functions are named as ONNX names them where it can ("Add",
/// "Erf", "Where"), and take attributes as further arguments ("LeakyRelu" takes x and alpha).
struct ScalarFunction {
  std::string_view name;
  int arity = 1;
  VectorClass cost = VectorClass::kSimple;
  double (*apply)(const double* arguments, DType type) = nullptr;
};

[[nodiscard]] const ScalarFunction* find_scalar_function(std::string_view name);

struct Instruction {
  enum class Source : std::uint8_t { kInput, kConstant, kFunction };
  Source source = Source::kConstant;
  /// Integer and bool results are truncated and wrapped to it; float results are rounded only by "Cast".
  DType type = DType::kFloat32;
  int input = 0;
  double constant = 0;
  const ScalarFunction* function = nullptr;
  std::array<int, 3> arguments{};  ///< Earlier instructions.
};

class Program {
 public:
  /// Each of these appends an instruction and returns its index.
  int input(int index);
  int constant(double value);
  int call(std::string_view function, std::initializer_list<int> arguments, DType type = DType::kFloat32);
  /// Appends `other`, whose input `i` becomes this program's instruction `bindings[i]`.
  int append(const Program& other, std::span<const int> bindings);

  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }
  /// The attributes of a `kind::kElementwise` operator, and back.
  [[nodiscard]] Attributes to_attributes() const;
  [[nodiscard]] static Program from_attributes(const Attributes& attributes);

 private:
  std::vector<Instruction> instructions_;
};

/// Null unless `op` is elementwise.
[[nodiscard]] const Program* program_of(const Operator& op);

}  // namespace hexfit
