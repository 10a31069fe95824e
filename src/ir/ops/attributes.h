// An operator's settings as plain data, so that a saved plan can rebuild it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/dims.h"

namespace hexfit {

/// Named integers, reals, strings and lists, in insertion order. A scalar is a list of one.
class Attributes {
 public:
  using Ints = std::vector<std::int64_t>;
  using Reals = std::vector<double>;
  using Value = std::variant<Ints, Reals, std::string>;
  using Entry = std::pair<std::string, Value>;

  Attributes& set(std::string name, Value value);
  Attributes& set_int(std::string name, std::int64_t value) { return set(std::move(name), Ints{value}); }
  Attributes& set_real(std::string name, double value) { return set(std::move(name), Reals{value}); }

  [[nodiscard]] bool has(std::string_view name) const;
  /// These throw BadInput if the entry has another type.
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] std::string text(std::string_view name, std::string_view otherwise = {}) const;
  [[nodiscard]] Ints ints(std::string_view name, Ints otherwise = {}) const;
  [[nodiscard]] Reals reals(std::string_view name, Reals otherwise = {}) const;

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  friend bool operator==(const Attributes&, const Attributes&) = default;

 private:
  std::vector<Entry> entries_;
};

[[nodiscard]] inline Attributes::Ints to_ints(const Dims& dims) { return {dims.begin(), dims.end()}; }

}  // namespace hexfit
