// libFuzzer's entry points. Usage: fuzz --NAME [LIBFUZZER_OPTION...] CORPUS...
#include <algorithm>
#include <cstdint>
#include <string>

#include "fuzzers.h"
#include "mutators.h"

namespace {

using namespace hexfit::fuzz;

const Fuzzer* chosen = nullptr;

std::string text_of(const std::uint8_t* data, std::size_t size) { return {data, data + size}; }

/// 0 tells libFuzzer to try something else.
std::size_t hand_back(const std::string& bytes, std::uint8_t* data, std::size_t room) {
  if (bytes.size() > room) return 0;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's own declarations.
extern "C" {
#pragma GCC visibility push(default)

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::string_view flag = *argc > 1 ? (*argv)[1] : "";
  chosen = &fuzzer_named(flag.substr(flag.starts_with("--") ? 2 : 0));
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  (void)chosen->accepts(text_of(data, size));
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  Dice dice(seed);
  const bool onnx = chosen->format == Format::kOnnx;
  if (dice.one_in(onnx ? 30 : 3)) return LLVMFuzzerMutate(data, size, room);
  const std::string bytes = text_of(data, size);
  return hand_back(onnx ? mutate_onnx(bytes, dice) : mutate_text(bytes, dice), data, room);
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size, const std::uint8_t* second,
                                      std::size_t second_size, std::uint8_t* out, std::size_t room, unsigned seed) {
  Dice dice(seed);
  if (chosen->format != Format::kOnnx || !dice.one_in(12)) return 0;
  return hand_back(join_onnx(text_of(first, first_size), text_of(second, second_size), dice), out, room);
}

#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
