#include "rewrite/network/operand_types.h"

#include <fmt/format.h>

#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "base/embedded.h"
#include "base/text.h"
#include "base/toml.h"

namespace hexfit::rewrite {
namespace {

using AllowedTypes = std::set<DType>;

struct Signature {
  struct Operand {
    char group = 0;  ///< Operands of one group have one type.
    AllowedTypes types;
    bool is_optional = false;
  };
  std::vector<Operand> operands;
  bool repeats_last = false;
  bool is_open = false;   ///< Any operands may follow.
  char result_group = 0;  ///< Of the first result; 0 if it shares its type with no operand.
};

struct Schemas {
  int newest_opset = 0;
  std::map<std::string, std::map<int, Signature>, std::less<>> operators;  ///< By the opset from which each holds.
};

std::vector<std::string> words_in(const toml::node& text) {
  std::istringstream stream(text.value_or(std::string()));
  return {std::istream_iterator<std::string>(stream), {}};
}

Schemas read_schemas() {
  const toml::table file = toml::parse(embedded_text("src/rewrite/network/operand_types.toml"));
  std::map<std::string, AllowedTypes, std::less<>> lists;
  for (const auto& [number, names] : *file["types"].as_table()) {
    AllowedTypes& list = lists[std::string(number.str())];
    for (const std::string& word : words_in(names)) {
      if (const std::optional<DType> type = dtype_named(word)) list.insert(*type);
    }
  }
  Schemas all{.newest_opset = file["newest_opset"].value_or(0)};
  for (const auto& [type, history] : *file["operators"].as_table()) {
    for (const auto& [since, operands] : *history.as_table()) {
      Signature& signature = all.operators[std::string(type.str())][std::stoi(std::string(since.str()))];
      for (const std::string& word : words_in(operands)) {
        if (word == "...") {
          signature.repeats_last = true;
        } else if (word == "*") {
          signature.is_open = true;
        } else if (word[0] == '>') {
          signature.result_group = word[1];
        } else {
          signature.operands.push_back({word[0], lists.at(word.substr(1, word.find('?') - 1)), word.ends_with('?')});
        }
      }
    }
  }
  return all;
}

const Schemas& schemas() {
  static const Schemas kSchemas = read_schemas();
  return kSchemas;
}

/// Null for an operator that has no schema. Runtimes take one that is newer than the file's opset, so we do too.
const Signature* signature_of(const std::string& type, int opset) {
  const auto history = schemas().operators.find(type);
  if (history == schemas().operators.end()) return nullptr;
  const auto later = history->second.upper_bound(opset);
  return &(later == history->second.begin() ? later : std::prev(later))->second;
}

/// With `integers_as_floats`, the first operand's group may be of whole bytes of integers, whatever the schema says.
Value first_ill_typed(const Node& node, int opset, bool integers_as_floats) {
  const Signature* signature = signature_of(node.op->type, opset);
  if (signature == nullptr || signature->operands.empty()) return nullptr;
  std::map<char, DType> of_group;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value operand = node.inputs[i];
    if (operand == nullptr || !operand->sized) continue;
    // Its schema leaves open what follows the result's scale and zero: codes, a scale and a zero for each operand.
    if (node.op->type == "com.microsoft.QLinearConcat" && i % 3 == 0 && !is_float(operand->type)) return operand;
    if (i >= signature->operands.size() && !signature->repeats_last) continue;
    const Signature::Operand& formal = signature->operands[std::min(i, signature->operands.size() - 1)];
    const bool is_excused = integers_as_floats && formal.group == signature->operands[0].group &&
                            formal.types.contains(DType::kFloat32) && !is_float(operand->type) &&
                            bits(operand->type) >= 8;
    if (!formal.types.contains(operand->type) && !is_excused) return operand;
    if (of_group.try_emplace(formal.group, operand->type).first->second != operand->type) return operand;
  }
  return nullptr;
}

/// Whether it lacks an operand that it needs, or has more than it takes, be they only empty names.
bool has_wrong_operand_count(const Node& node, int opset) {
  const Signature* signature = signature_of(node.op->type, opset);
  if (signature == nullptr) return false;
  const std::size_t listed = signature->operands.size();
  const std::size_t given = node.op->origin->inputs.size();
  if (given > listed && !signature->repeats_last && !signature->is_open) return true;
  for (std::size_t i = 0; i < (signature->repeats_last ? std::max(given, listed) : listed); ++i) {
    const bool is_absent = i >= given || node.inputs[i] == nullptr;
    if (is_absent && !signature->operands[std::min(i, listed - 1)].is_optional) return true;
  }
  return false;
}

/// A file may declare another type for a result than its node computes.
bool has_misdeclared_result(const Node& node, int opset) {
  if (node.outputs.empty() || !node.outputs[0].sized) return false;
  const DType declared = node.outputs[0].type;
  if (node.op->type == "Cast") return node.op->attributes.integer("to", 0) != file::element_type(declared);
  const Signature* signature = signature_of(node.op->type, opset);
  for (std::size_t i = 0; signature != nullptr && i < std::min(signature->operands.size(), node.inputs.size()); ++i) {
    const Value operand = node.inputs[i];
    if (signature->operands[i].group == signature->result_group && operand != nullptr && operand->sized)
      return operand->type != declared;
  }
  return false;
}

}  // namespace

bool is_ill_typed(const Node& node, int opset) {
  return first_ill_typed(node, opset, false) != nullptr || has_wrong_operand_count(node, opset) ||
         has_misdeclared_result(node, opset);
}

void require_valid_types(const Network& network) {
  if (network.file_opset() > schemas().newest_opset) return;
  for (const Node& node : *network.nodes) {
    if (!node.degenerate || !node.op->origin->domain.empty()) continue;
    const Value operand = first_ill_typed(node, network.file_opset(), true);
    if (operand == nullptr) continue;
    throw Malformed(printable(fmt::format("node \"{}\" ({}): ONNX does not allow its operand \"{}\" to be {} here",
                                          node.name, node.op->type, operand->name, name(operand->type))),
                    "export the model again; onnx.checker.check_model with full_check=True finds such faults");
  }
}

}  // namespace hexfit::rewrite
