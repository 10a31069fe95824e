// What the rules can ask about a node. operators.toml lists the facts by name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "qualcomm/support/formats.h"
#include "qualcomm/support/rules.h"
#include "target/target.h"

namespace hexfit::support {

class Facts {
 public:
  Facts(const Node& node, const Formats& formats, const Chip& chip) : node_(&node), formats_(&formats), chip_(&chip) {}

  /// None if the node lacks that attribute or operand. Throws Bug for a name that is no fact.
  [[nodiscard]] std::vector<Datum> operator[](std::string_view fact) const;
  [[nodiscard]] bool hold(const Condition& condition) const;
  [[nodiscard]] bool hold_any(const std::vector<Condition>& conditions) const;
  /// `text` with the values of the facts that it names in braces.
  [[nodiscard]] std::string filled(std::string_view text) const;

  [[nodiscard]] const Node& node() const { return *node_; }
  /// "float" for float16 and wider, the name of its codes if it is quantised, or else NumPy's name. Empty if unknown.
  [[nodiscard]] std::string type() const;
  /// The highest of its operands and results.
  [[nodiscard]] int rank() const;

 private:
  [[nodiscard]] std::vector<Datum> of_edge(std::string_view property, const Edge* edge,
                                           const std::optional<Codes>& codes) const;

  const Node* node_;
  const Formats* formats_;
  const Chip* chip_;
};

/// The facts that take some working out, each about one kind of operator. Nothing if `fact` is none of them.
[[nodiscard]] std::optional<std::vector<Datum>> derived_fact(std::string_view fact, const Node& node);

}  // namespace hexfit::support
