#include "base/json.h"

#include <nlohmann/json.hpp>

namespace hexfit {
namespace {

nlohmann::ordered_json converted(const Json& json) {
  return std::visit(
      []<typename T>(const T& value) -> nlohmann::ordered_json {
        if constexpr (std::is_same_v<T, Json::List>) {
          auto list = nlohmann::ordered_json::array();
          for (const Json& item : value) list.push_back(converted(item));
          return list;
        } else if constexpr (std::is_same_v<T, Json::Members>) {
          auto object = nlohmann::ordered_json::object();
          for (const auto& [key, member] : value) object[key] = converted(member);
          return object;
        } else {
          return value;
        }
      },
      json.value());
}

}  // namespace

// Out of line, so that the variant's code is compiled once.
Json::Json() : value_(nullptr) {}
Json::Json(bool value) : value_(value) {}
Json::Json(std::int64_t value) : value_(value) {}
Json::Json(double value) : value_(value) {}
Json::Json(std::string value) : value_(std::move(value)) {}
Json::Json(List items) : value_(std::move(items)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_.swap(other.value_);
  return *this;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json json;
  json.value_ = Members();
  for (const auto& [key, member] : members) json[key] = member;
  return json;
}

Json& Json::operator[](std::string_view key) {
  auto& members = std::get<Members>(value_);
  auto* found = find_by(members, key, &Members::value_type::first);
  return (found != nullptr ? *found : members.emplace_back(key, Json())).second;
}

std::string Json::dump(int indent) const {
  return converted(*this).dump(indent, ' ', true, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace hexfit
