#include "qualcomm/support/facts.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit::support {
namespace {

using Data = std::vector<Datum>;

Data number(auto value) { return {static_cast<double>(value)}; }

Data numbers(const auto& values) {
  return mapped(values, [](auto value) { return Datum(static_cast<double>(value)); });
}

Data attribute(const Attributes& attributes, std::string_view name) {
  for (const auto& [key, value] : attributes.entries()) {
    if (key != name) continue;
    if (const auto* text = std::get_if<std::string>(&value)) return {*text};
    const auto* integers = std::get_if<Attributes::Ints>(&value);
    return integers != nullptr ? numbers(*integers) : numbers(std::get<Attributes::Reals>(value));
  }
  return {};
}

std::string type_name(DType type) {
  return is_float(type) && bits(type) >= 16 && type != DType::kBFloat16 ? "float" : std::string(name(type));
}

/// "tensor", "blocks", or the axis that has a scale for each index.
Datum scales_of(const Codes& codes, const Edge& edge) {
  const Edge* scale = codes.coding != nullptr ? codes.coding->input(1) : nullptr;
  if (scale == nullptr || !scale->sized() || scale->shape().product() == 1) return "tensor";
  const Attributes& attributes = codes.coding->attributes();
  if (attributes.integer("block_size", 0) > 0) return "blocks";
  const std::int64_t axis = attributes.integer("axis", 1);
  return static_cast<double>(axis < 0 ? axis + edge.shape().size() : axis);
}

/// Whether each zero point is the middle of its type's range. No value if they are not known.
Data is_symmetric(const Codes& codes) {
  if (codes.coding == nullptr) return {};
  const Edge* given = codes.coding->input(2);
  const double middle = (lowest(codes.type) + highest(codes.type) + 1) / 2;
  return mapped(given != nullptr ? values_of(given) : std::vector{0.0},
                [&](double zero) { return Datum(zero == middle ? 1.0 : 0.0); });
}

bool passes(const Datum& value, const Test& test) {
  const double* amount = std::get_if<double>(&value);
  return (test.is.empty() || contains(test.is, value)) && !contains(test.is_not, value) &&
         (!test.above || (amount != nullptr && *amount > *test.above)) &&
         (!test.below || (amount != nullptr && *amount < *test.below));
}

}  // namespace

std::string Facts::type() const {
  const int operand = typed_operand(*node_);
  const Edge* edge = node_->input(operand);
  if (edge == nullptr || !edge->sized()) return {};
  const std::optional<Codes> codes = formats_->of_operand(*node_, operand);
  return codes && formats_->is_quantized(*node_) ? activation_name(codes->type) : type_name(*edge->file->type);
}

int Facts::rank() const {
  int most = 0;
  for (const auto* edges : {&node_->inputs, &node_->outputs}) {
    for (const Edge* edge : *edges) most = std::max(most, edge != nullptr ? edge->shape().size() : 0);
  }
  return most;
}

Data Facts::of_edge(std::string_view property, const Edge* edge, const std::optional<Codes>& codes) const {
  if (edge == nullptr) return {};
  if (property == "constant") return number(edge->constant);
  if (property == "weight") return number(is_weight(edge));
  if (property == "port") return number(edge->is_port());
  if (property == "static") return number(edge->opened_by == nullptr);
  if (!edge->sized()) return {};
  if (property == "rank") return number(edge->shape().size());
  if (property == "elements") return number(edge->shape().product());
  if (property == "declared_type") return {std::string(name(*edge->file->type))};
  const bool coded = codes && formats_->is_quantized(*node_);
  if (property == "type") return {coded ? codes_name(codes->type) : type_name(*edge->file->type)};
  if (property == "symmetric") return codes ? is_symmetric(*codes) : Data{};
  if (property == "scales") return codes ? Data{scales_of(*codes, *edge)} : Data{};
  throw Bug(fmt::format("a tensor has no {}", property));
}

Data Facts::operator[](std::string_view fact) const {
  const Node& node = *node_;
  std::string_view property = fact;
  const std::string_view subject = take_until(property, '.');
  if (subject == "attribute") return attribute(node.attributes(), property);
  if (subject == "output") return of_edge(property, node.output(), formats_->of_result(node, 0));
  if (subject.starts_with("input") && !property.empty()) {
    const int index = subject.back() - '0';
    return of_edge(property, node.input(index), formats_->of_operand(node, index));
  }
  if (fact == "type") return type().empty() ? Data{} : Data{type()};
  if (fact == "rank") return number(rank());
  if (fact == "opset") return number(node.file->opset);
  if (fact == "decided") return number(node.file->decided);
  if (fact == "quantized") return number(formats_->is_quantized(node));
  if (fact == "precision") return {std::string(name(formats_->asked(node)))};
  if (fact == "inputs")
    return number(std::ranges::find_if(node.inputs.rbegin(), node.inputs.rend(), std::identity()).base() -
                  node.inputs.begin());
  if (fact == "outputs") return number(std::ranges::count_if(node.outputs, [](Edge* one) { return one != nullptr; }));
  if (fact == "chip.fp16") return number(chip_->fp16);
  if (fact == "chip.arch") return number(chip_->arch);
  if (std::optional<Data> derived = derived_fact(fact, node)) return std::move(*derived);
  throw Bug(fmt::format("{} is no fact about a node", fact));
}

bool Facts::hold(const Condition& condition) const {
  return std::ranges::all_of(condition, [&](const Test& test) {
    const Data values = (*this)[test.fact];
    if (values.empty()) return contains(test.is, Datum("unset"));
    return std::ranges::any_of(values, [&](const Datum& value) { return passes(value, test); });
  });
}

bool Facts::hold_any(const std::vector<Condition>& conditions) const {
  return std::ranges::any_of(conditions, [&](const Condition& one) { return hold(one); });
}

std::string Facts::filled(std::string_view text) const {
  const auto spelled = [](const Datum& value) {
    return std::visit([](const auto& one) { return printable(fmt::format("{}", one)); }, value);
  };
  std::string result(take_until(text, '{'));
  while (!text.empty()) {
    result += fmt::to_string(fmt::join(mapped((*this)[take_until(text, '}')], spelled), ", "));
    result += take_until(text, '{');
  }
  return result;
}

}  // namespace hexfit::support
