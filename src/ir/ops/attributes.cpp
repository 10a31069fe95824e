#include "ir/ops/attributes.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

[[noreturn]] void throw_wrong_type(std::string_view name, std::string_view wanted) {
  throw BadInput(fmt::format("the attribute \"{}\" must be {}", printable(name), wanted));
}

template <typename T>
const T* find_as(const std::vector<Attributes::Entry>& entries, std::string_view name, std::string_view wanted) {
  const Attributes::Entry* entry = find_by(entries, name, &Attributes::Entry::first);
  if (entry == nullptr) return nullptr;
  if (!std::holds_alternative<T>(entry->second)) throw_wrong_type(name, wanted);
  return &std::get<T>(entry->second);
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
  Entry* entry = find_by(entries_, name, &Entry::first);
  if (entry == nullptr) entry = &entries_.emplace_back(std::move(name), Value());
  entry->second = std::move(value);
  return *this;
}

bool Attributes::has(std::string_view name) const { return find_by(entries_, name, &Entry::first) != nullptr; }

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
