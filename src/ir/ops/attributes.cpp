#include "ir/ops/attributes.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"

namespace hexfit {
namespace {

const Attributes::Value* find(const std::vector<Attributes::Entry>& entries, std::string_view name) {
  for (const auto& [key, value] : entries) {
    if (key == name) return &value;
  }
  return nullptr;
}

[[noreturn]] void throw_wrong_type(std::string_view name, std::string_view wanted) {
  throw BadInput(fmt::format("the attribute \"{}\" must be {}", printable(name), wanted));
}

template <typename T>
const T* find_as(const std::vector<Attributes::Entry>& entries, std::string_view name, std::string_view wanted) {
  const Attributes::Value* value = find(entries, name);
  if (value != nullptr && !std::holds_alternative<T>(*value)) throw_wrong_type(name, wanted);
  return std::get_if<T>(value);
}

template <typename T>
T scalar(const std::vector<Attributes::Entry>& entries, std::string_view name, std::string_view wanted, T otherwise) {
  const auto* list = find_as<std::vector<T>>(entries, name, wanted);
  if (list == nullptr) return otherwise;
  if (list->size() != 1) throw_wrong_type(name, wanted);
  return list->front();
}

}  // namespace

Attributes& Attributes::set(std::string name, Value value) {
  for (auto& [key, old] : entries_) {
    if (key == name) {
      old = std::move(value);
      return *this;
    }
  }
  entries_.emplace_back(std::move(name), std::move(value));
  return *this;
}

bool Attributes::has(std::string_view name) const { return find(entries_, name) != nullptr; }

std::int64_t Attributes::integer(std::string_view name, std::int64_t otherwise) const {
  return scalar(entries_, name, "one integer", otherwise);
}

double Attributes::real(std::string_view name, double otherwise) const {
  return scalar(entries_, name, "one real number", otherwise);
}

std::string Attributes::text(std::string_view name, std::string_view otherwise) const {
  const auto* value = find_as<std::string>(entries_, name, "a string");
  return value != nullptr ? *value : std::string(otherwise);
}

Attributes::Ints Attributes::ints(std::string_view name, Ints otherwise) const {
  if (const auto* value = find_as<Ints>(entries_, name, "a list of integers")) return *value;
  return otherwise;
}

Attributes::Reals Attributes::reals(std::string_view name, Reals otherwise) const {
  if (const auto* value = find_as<Reals>(entries_, name, "a list of real numbers")) return *value;
  return otherwise;
}

}  // namespace hexfit
