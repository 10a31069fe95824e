// The fuzzers without libFuzzer.
//   fuzz_replay NAME FILE...       says of each file whether it is accepted or refused
//   fuzz_replay mutate SEED FILE   writes a mutant of an ONNX file to standard output
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "base/files.h"
#include "fuzzers.h"
#include "mutators.h"

namespace hexfit::fuzz {
namespace {

void write_mutant(std::uint64_t seed, const std::string& path) {
  Dice dice(seed);
  std::string bytes = read_file(path);
  for (int changes = 1 + dice.below(3); changes > 0; --changes) bytes = mutate_onnx(bytes, dice);
  std::cout << bytes;
}

void replay(const std::vector<std::string>& words) {
  if (words.size() == 3 && words[0] == "mutate") return write_mutant(std::stoull(words[1]), words[2]);
  const Fuzzer& fuzzer = fuzzer_named(words.empty() ? "" : words[0]);
  for (std::size_t i = 1; i < words.size(); ++i) {
    std::cout << words[i] << std::flush;  // So that a crash shows its file.
    std::cout << (fuzzer.accepts(read_file(words[i])) ? " accepted\n" : " refused\n");
  }
}

}  // namespace
}  // namespace hexfit::fuzz

int main(int argc, char** argv) {
  try {
    hexfit::fuzz::replay({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
