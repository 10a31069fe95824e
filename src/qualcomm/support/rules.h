// The contents of operators.toml, which explains each.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

namespace hexfit::support {

using Types = std::set<std::string, std::less<>>;

/// One value of a fact about a node. A truth is 0 or 1.
using Datum = std::variant<double, std::string>;

/// Holds if some value of the fact passes all its parts. A fact without values passes only `is = "unset"`.
struct Test {
  std::string fact;
  std::vector<Datum> is;
  std::vector<Datum> is_not;
  std::optional<double> above;
  std::optional<double> below;
};
using Condition = std::vector<Test>;

/// Who finds that a node cannot be taken, which decides what becomes of it.
enum class Stage : std::uint8_t {
  kProvider,  ///< The node is left to the CPU.
  kBackend,   ///< The same, unless its layout was changed by then: that stops the session.
  kCompile,   ///< The compile fails.
  kSession,   ///< It is left to the CPU, and ONNX Runtime then cannot write the compiled model.
};

struct Limit {
  Condition when;
  std::vector<Condition> unless;
  std::string code;
  std::string cause;  ///< "{rank}" stands for that fact.
  std::string fix;
  Stage stage = Stage::kProvider;
  std::vector<Condition> repaired;  ///< By `optimize`, if any holds.
};

struct Operator {
  bool built = false;
  std::map<std::string, int, std::less<>> most_rank;  ///< By type; 0 for codes that are refused. Empty if any will do.
  std::vector<Limit> limits;
  std::vector<int> shape_operands;  ///< Their values decide the shape of its result.
  std::vector<int> settings;        ///< Real operands that need no codes when it is quantised.
};

struct Rules {
  std::string release;
  std::string as_of;
  std::map<std::string, Operator, std::less<>> operators;
  Operator unlisted;
  std::vector<Limit> general;            ///< For every operator that is built.
  std::vector<Condition> rank_repaired;  ///< For a node above its `most_rank`.
  Types channel_last, open_results, carries_codes, needs_one_scale, takes_activation, weighted, without_fp16,
      never_folded;
  std::map<std::string, std::int64_t> vtcm;

  [[nodiscard]] const Operator& of(std::string_view type) const {
    const auto found = operators.find(type);
    return found == operators.end() ? unlisted : found->second;
  }
};

[[nodiscard]] const Rules& rules();

}  // namespace hexfit::support
