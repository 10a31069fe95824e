// Programs as operators: alone, and as the epilogue of another operator.
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "ir/ops/primitive.h"
#include "ir/ops/program.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit {
namespace ops {
namespace {

using Source = Instruction::Source;

class WithProgram : public Primitive {
 public:
  [[nodiscard]] const Program& program() const { return program_; }

 protected:
  explicit WithProgram(Definition definition)
      : Primitive(std::move(definition), 1, kAnyCount), program_(Program::from_attributes(attributes())) {}

  void validate_program(int operands) const {
    for (const Instruction& step : program_.instructions()) {
      require(step.source != Source::kInput || step.input < operands, "its program reads an input that it lacks");
    }
    require_countable(shape().product(), std::ssize(program_.instructions()));
  }

  /// The program's operands are `out` itself if `first_input > 0`, and then the inputs from that one on.
  void run_program(std::span<const Patch> inputs, int first_input, Patch& out) const {
    std::vector<const double*> operands;
    if (first_input > 0) operands.push_back(out.values.data());
    std::vector<Patch> expanded(input_count());
    for (int i = first_input; i < input_count(); ++i) {
      const bool ready = input(i) == shape() && inputs[i].box == out.box;
      if (!ready) {
        expanded[i] = Patch::filled(out.box, 0);
        fill_broadcast(inputs[i], input(i), expanded[i]);
      }
      operands.push_back((ready ? inputs[i] : expanded[i]).values.data());
    }
    interpret(operands, out.values);
  }

 private:
  static constexpr std::size_t kLanes = 64;
  using Register = std::array<double, kLanes>;

  void interpret(const std::vector<const double*>& operands, std::vector<double>& out) const {
    const std::vector<Instruction>& steps = program_.instructions();
    std::vector<Register> registers(steps.size());
    for (std::size_t first = 0; first < out.size(); first += kLanes) {
      const std::size_t lanes = std::min(kLanes, out.size() - first);
      for (std::size_t s = 0; s < steps.size(); ++s) {
        const Instruction& step = steps[s];
        if (step.source == Source::kFunction) {
          apply(step, registers, lanes, registers[s]);
        } else if (step.source == Source::kInput) {
          std::copy_n(operands[step.input] + first, lanes, registers[s].data());
        } else if (first == 0) {
          registers[s].fill(step.constant);
        }
      }
      std::copy_n(registers.back().data(), lanes, out.data() + first);
    }
  }

  static void apply(const Instruction& step, const std::vector<Register>& registers, std::size_t lanes,
                    Register& result) {
    const bool wraps = !is_float(step.type);
    const auto [a, b, c] = step.arguments;
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::array arguments{registers[a][lane], registers[b][lane], registers[c][lane]};
      const double value = step.function->apply(arguments.data(), step.type);
      result[lane] = wraps ? rounded(step.type, value) : value;
    }
  }

  Program program_;
};

class Elementwise final : public WithProgram {
 public:
  explicit Elementwise(Definition definition) : WithProgram(std::move(definition)) {
    Dims result;
    for (int i = 0; i < input_count(); ++i) result = broadcast(result, input(i));
    set_domain(result);
    validate_program(input_count());
  }

  Box footprint(int index, const Slice& slice) const override { return broadcast_footprint(input(index), slice.out); }

  Work work(const Slice&) const override { return {}; }

  void compute(std::span<const Patch> inputs, const Slice&, std::span<double>, Patch& out) const override {
    run_program(inputs, 0, out);
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override {
    int largest = -1;
    for (int i = 0; i < input_count(); ++i) {
      if (inputs[i].channel >= 0 && (largest < 0 || input(i).product() > input(largest).product())) largest = i;
    }
    return largest < 0 ? AxisRoles{} : shifted(inputs[largest], shape().size() - input(largest).size());
  }
};

/// Its attributes are those of the main operator, with "main" (its kind), "main_inputs" and "program" added.
class Fused final : public WithProgram {
 public:
  explicit Fused(Definition definition) : WithProgram(std::move(definition)) {
    const std::string main_kind = attributes().text("main");
    require(main_kind != kind::kFused && main_kind != kind::kElementwise, "its main operator has a program of its own");
    const std::int64_t count = bounded("main_inputs", 0, 1);
    require(count <= input_count(), "it has too few inputs");
    main_inputs_ = static_cast<int>(count);
    Attributes own;
    for (const auto& [name, value] : attributes().entries()) {
      if (name != "main" && name != "main_inputs" && name != "program") own.set(name, value);
    }
    const auto first = this->definition().inputs.begin();
    main_ = make_operator(main_kind, std::move(own), {first, first + count});
    set_domain(main_->shape(), main_->reduction());
    for (int i = main_inputs_; i < input_count(); ++i) {
      require(broadcasts_to(input(i), shape()), "an operand of its epilogue does not broadcast to its result");
    }
    validate_program(1 + input_count() - main_inputs_);
  }

  [[nodiscard]] const Operator& main() const { return *main_; }

  Box footprint(int index, const Slice& slice) const override {
    return index < main_inputs_ ? main_->footprint(index, slice) : broadcast_footprint(input(index), slice.out);
  }
  bool read_at_end(int index) const override { return index >= main_inputs_ || main_->read_at_end(index); }
  bool splittable(int axis) const override { return main_->splittable(axis); }
  std::int64_t state_elements(const Box& out) const override { return main_->state_elements(out); }
  std::int64_t scratch_elements(const Slice& slice) const override { return main_->scratch_elements(slice); }
  Work work(const Slice& slice) const override { return main_->work(slice); }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const override {
    main_->compute(inputs.first(main_inputs_), slice, state, out);
    if (ends_chain(slice)) run_program(inputs, main_inputs_, out);
  }

  AxisRoles roles(std::span<const AxisRoles> inputs) const override { return main_->roles(inputs.first(main_inputs_)); }
  std::optional<IndexedOperand> indexed() const override { return main_->indexed(); }
  std::int64_t row_count(const Slice& slice) const override { return main_->row_count(slice); }
  std::vector<std::int64_t> rows(std::span<const Patch> inputs, const Slice& slice) const override {
    return main_->rows(inputs.first(main_inputs_), slice);
  }

 private:
  OperatorPtr main_;
  int main_inputs_ = 0;
};

}  // namespace

OperatorPtr make_elementwise(Operator::Definition definition) { return make<Elementwise>(std::move(definition)); }
OperatorPtr make_fused(Operator::Definition definition) { return make<Fused>(std::move(definition)); }

}  // namespace ops

const Program* program_of(const Operator& op) {
  const auto* elementwise = dynamic_cast<const ops::Elementwise*>(&op);
  return elementwise != nullptr ? &elementwise->program() : nullptr;
}

const Program* program_or_epilogue(const Operator& op) {
  const auto* with_program = dynamic_cast<const ops::WithProgram*>(&op);
  return with_program != nullptr ? &with_program->program() : nullptr;
}

const Operator& main_operator(const Operator& op) {
  const auto* fused = dynamic_cast<const ops::Fused*>(&op);
  return *(fused != nullptr ? &fused->main() : &op);
}

OperatorPtr fuse_epilogue(const Operator& main, const Program& epilogue, const std::vector<Dims>& extra) {
  const Operator& core = main_operator(main);
  const bool elementwise = program_of(main) != nullptr;
  Program program;
  if (const auto* earlier = dynamic_cast<const ops::WithProgram*>(&main)) {
    program = earlier->program();
  } else {
    program.input(0);
  }
  int next_operand = elementwise ? main.input_count() : 1 + main.input_count() - core.input_count();
  std::vector<int> bindings{static_cast<int>(program.instructions().size()) - 1};
  std::vector<Dims> inputs = main.definition().inputs;
  for (const Dims& shape : extra) {
    bindings.push_back(program.input(next_operand++));
    inputs.push_back(shape);
  }
  program.append(epilogue, bindings);
  if (elementwise) return make_operator(kind::kElementwise, program.to_attributes(), std::move(inputs));

  Attributes attributes = core.attributes();
  attributes.set("main", core.kind()).set_int("main_inputs", core.input_count());
  attributes.set("program", program.to_attributes().text("program"));
  return make_operator(kind::kFused, std::move(attributes), std::move(inputs));
}

}  // namespace hexfit
