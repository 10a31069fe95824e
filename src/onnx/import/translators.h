// The table from ONNX operators to the functions that translate them into our own.
//
// To add an ONNX operator:
//   1. In its family's file under operators/, write a translator. It reads the node (node_context.h), builds the result
//      from our operators (ir/builder.h), and sets the outputs. `flatten` in operators/movement.cpp is a short one.
//   2. Add it to the table at the end of that file. A new file is named in operators/families.h and translators.cpp.
//   3. Only if no kinds of ours can express it, add a kind: see ir/ops/catalogue.h.
//   4. If the NPU runs it, say so in qualcomm/support/operators.toml.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/import/node_context.h"

namespace hexfit {

inline constexpr std::string_view kMicrosoft = "com.microsoft";

using Translator = std::function<void(NodeContext&)>;

/// "Conv" in the default domain, "com.microsoft.MoE" in another.
[[nodiscard]] std::string qualified_name(std::string_view domain, std::string_view op_type);

class TranslatorTable {
 public:
  void add(std::string_view op_type, Translator translator) { add({}, op_type, std::move(translator)); }
  void add(std::string_view domain, std::string_view op_type, Translator translator);
  /// By qualified name; null if there is none.
  [[nodiscard]] const Translator* find(std::string_view name) const;
  /// The qualified names, sorted.
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::map<std::string, Translator, std::less<>> table_;
};

/// Every family of onnx/import/operators/families.h.
[[nodiscard]] const TranslatorTable& translators();

}  // namespace hexfit
