// A JSON value to be written. It keeps the JSON library, which is slow to compile, in one file.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/ranges.h"

namespace hexfit {

class Json {
 public:
  using List = std::vector<Json>;
  using Members = std::vector<std::pair<std::string, Json>>;  ///< In the order written.
  using Value = std::variant<std::nullptr_t, bool, std::int64_t, double, std::string, List, Members>;

  Json();  ///< null.
  Json(bool value);
  Json(std::int64_t value);
  Json(Bytes value) : Json(value.count()) {}
  Json(double value);
  Json(std::string value);
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  Json(List items);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<std::int64_t>(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  /// `Json::object({{"name", name}, {"size", 8}})`.
  [[nodiscard]] static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  /// A list of `convert(item)`.
  template <typename Items, typename Convert>
  [[nodiscard]] static Json list(const Items& items, Convert convert) {
    return mapped(items, [&](const auto& item) { return Json(convert(item)); });
  }
  template <typename Items>
  [[nodiscard]] static Json list(const Items& items) {
    return list(items, [](const auto& item) { return Json(item); });
  }

  /// An object's member, added as null if it is new.
  Json& operator[](std::string_view key);
  [[nodiscard]] const Value& value() const { return value_; }

  /// ASCII only; a byte that is not UTF-8 becomes U+FFFD. An `indent` of -1 gives one line.
  [[nodiscard]] std::string dump(int indent = 2) const;

 private:
  Value value_;
};

}  // namespace hexfit
