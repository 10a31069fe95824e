// A program is saved as text, one instruction after another: "input 0;constant 0.5;Mul float32 0 1".
#include "ir/ops/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

using Source = Instruction::Source;

[[noreturn]] void throw_malformed(std::string_view word) {
  throw BadInput(fmt::format("an elementwise program is malformed at \"{}\"", printable(word.substr(0, 40))));
}

template <typename Number>
Number take_number(std::string_view& text) {
  const std::string_view word = take_until(text, ' ');
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) throw_malformed(word);
  return value;
}

Instruction parse(const std::string_view line, int position) {
  std::string_view rest = line;
  const std::string_view head = take_until(rest, ' ');
  Instruction step;
  if (head == "input") {
    step = {.source = Source::kInput, .input = take_number<int>(rest)};
  } else if (head == "constant") {
    step.constant = take_number<double>(rest);
  } else {
    const ScalarFunction* function = find_scalar_function(head);
    const std::optional<DType> type = dtype_named(take_until(rest, ' '));
    if (function == nullptr || !type) throw_malformed(line);
    step = {.source = Source::kFunction, .type = *type, .function = function};
    for (int i = 0; i < function->arity; ++i) {
      step.arguments[i] = take_number<int>(rest);
      if (step.arguments[i] < 0 || step.arguments[i] >= position) throw_malformed(line);
    }
  }
  if (!rest.empty() || step.input < 0) throw_malformed(line);
  return step;
}

std::string to_text(const Instruction& step) {
  if (step.source == Source::kInput) return fmt::format("input {}", step.input);
  if (step.source == Source::kConstant) return fmt::format("constant {}", step.constant);
  std::string text = fmt::format("{} {}", step.function->name, name(step.type));
  for (int i = 0; i < step.function->arity; ++i) text += fmt::format(" {}", step.arguments[i]);
  return text;
}

int push(std::vector<Instruction>& instructions, const Instruction& step) {
  instructions.push_back(step);
  return static_cast<int>(instructions.size()) - 1;
}

}  // namespace

int Program::input(int index) { return push(instructions_, {.source = Source::kInput, .input = index}); }

int Program::constant(double value) { return push(instructions_, {.constant = value}); }

int Program::call(std::string_view function, std::initializer_list<int> arguments, DType type) {
  Instruction step{.source = Source::kFunction, .type = type, .function = find_scalar_function(function)};
  if (step.function == nullptr || step.function->arity != arguments.size()) {
    throw BadInput(fmt::format("no scalar function \"{}\" takes {} arguments", printable(function), arguments.size()));
  }
  std::ranges::copy(arguments, step.arguments.begin());
  return push(instructions_, step);
}

int Program::append(const Program& other, std::span<const int> bindings) {
  if (other.instructions_.empty()) throw Bug("an empty program has no result");
  std::vector<int> moved;
  for (Instruction step : other.instructions_) {
    if (step.source == Source::kInput) {
      if (step.input >= bindings.size()) throw Bug("a program's input is not bound");
      moved.push_back(bindings[step.input]);
      continue;
    }
    for (int i = 0; step.function != nullptr && i < step.function->arity; ++i) {
      step.arguments[i] = moved[step.arguments[i]];
    }
    moved.push_back(push(instructions_, step));
  }
  const int result = moved.back();
  return result + 1 == instructions_.size() ? result : call("Identity", {result}, instructions_[result].type);
}

Attributes Program::to_attributes() const {
  return Attributes().set("program", fmt::format("{}", fmt::join(mapped(instructions_, to_text), ";")));
}

Program Program::from_attributes(const Attributes& attributes) {
  const std::string text = attributes.text("program");
  std::string_view rest = text;
  Program program;
  do {
    program.instructions_.push_back(parse(take_until(rest, ';'), static_cast<int>(program.instructions_.size())));
  } while (!rest.empty());
  return program;
}

}  // namespace hexfit
