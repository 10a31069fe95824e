#include "app/report/terms.h"

#include <array>
#include <set>

#include "app/report/terminal.h"
#include "base/text.h"

namespace hexfit {
namespace {

struct Gloss {
  std::string_view name;
  std::string_view meaning;
  std::string_view also;       ///< Other spellings, between bars.
  std::string_view explained;  ///< Words which show that the screen has explained it already.
};

constexpr auto kGlossary = std::to_array<Gloss>({
    {"matrix unit", "the part of the NPU for convolutions and matrix products"},
    {"vector unit", "the part of the NPU for other arithmetic, and for rearranging data"},
    {"overheads", "the fixed cost of calling the NPU and of starting each piece of work"},
    {"VTCM", "the NPU's on-chip memory", "", "(VTCM)"},
    {"budget", "how much of the on-chip memory the model may use; --vtcm sets it"},
    {"spill", "an intermediate result's detour through main memory, when the chip's is full", "spills|spilled",
     "detour through"},
    {"tile", "a piece of a tensor that is small enough for the on-chip memory", "tiles"},
    {"task", "the computing of one piece of a layer's output", "tasks"},
    {"schedule", "the order of the tasks: SMALL if its peak of memory fits on the chip, else LARGE"},
    {"Placement", "the methods that chose what leaves the chip (is evicted), and the addresses of the rest"},
    {"LP", "the linear program that bounds the least traffic"},
    {"traffic", "bytes moved to and from main memory", "", "between cores"},
    {"forecast", "what hexfit expects Qualcomm's compiler to make of a model"},
    {"level", "how hard Qualcomm's compiler optimises: 0, or 3 for its most", "--vendor-level", "(top level)"},
    {"provider", "ONNX Runtime's QNN execution provider, which hands a model to the NPU", "", "QNN provider"},
    {"NPU part", "a stretch of the model between nodes that run on the CPU", "NPU parts|NPU's parts"},
    {"crossing", "a tensor that is handed between the NPU and the CPU", "crossings"},
    {"sized", "given a shape and a size in bytes"},
    {"rank", "a tensor's number of axes"},
    {"written out", "exported as several small operators in place of one"},
    {"KV", "the keys and values of attention, which a decoder keeps of earlier tokens", "--kv-cache|--kv-bits",
     "keys and values"},
    {"w8a8", "quantised to 8-bit weights and 8-bit activations", "", "8-bit matrices and embeddings, 8-bit"},
    {"w8a16", "quantised to 8-bit weights and 16-bit activations", "", "8-bit matrices and embeddings, 16-bit"},
    {"w4a16", "quantised to 4-bit weights and 16-bit activations", "", "4-bit matrices"},
    {"scale", "the step between two neighbouring values of a quantised tensor", "its scales|with scales"},
    {"cosine", "how alike two outputs are; 1 is the most"},
    {"SQNR", "an output's power over that of its error; 20 dB is an error of 10%, 40 dB of 1%"},
    {"rewrite", "a change to the graph that keeps its results; `hexfit rewrites` lists them"},
    {"repair", "a rewrite that keeps on the NPU what would otherwise leave it"},
    {"fold", "merge into constants or weights, so that no run has to compute it"},
    {"NaN guard", "nodes that replace the NaN which a wholly masked row gives"},
});

/// Only those that could pass for a term: most have slashes, dots or underscores in them.
std::set<std::string_view> plain_names(const Model& model) {
  std::set<std::string_view> names;
  const auto add = [&](std::string_view name) {
    if (!name.empty() && name.find_first_of("/._") == std::string_view::npos) names.insert(name);
  };
  for (const SourceNode& node : *model.source) add(node.name);
  for (const Tensor& tensor : model.graph.tensors) {
    add(tensor.name);
    add(tensor.layer);
  }
  return names;
}

/// Screens give a name as a cell of a table, or after "at".
bool stands_as_name(std::string_view before, std::string_view after) {
  if (before.ends_with("  ") && (after.starts_with("  ") || after.starts_with('\n') || after.starts_with(" (")))
    return true;
  const std::string_view words = before.substr(0, before.find_last_not_of(" \n") + 1);
  return words.ends_with("(at") || words.ends_with(" at");
}

std::string without_names(std::string screen, const Model& model) {
  for (const std::string_view name : plain_names(model)) {
    for (std::size_t at = screen.find(name); at != std::string::npos; at = screen.find(name, at + 1)) {
      const std::string_view before = std::string_view(screen).substr(0, at);
      const std::string_view after = std::string_view(screen).substr(at + name.size());
      const bool ends = after.find_first_of(" \n.,:)") == 0;
      if (ends && stands_as_name(before, after)) screen.replace(at, name.size(), name.size(), '_');
    }
  }
  return screen;
}

/// On one line, with single spaces.
std::string unwrapped(std::string_view screen) {
  std::string text;
  for (const char letter : screen) {
    const bool is_space = letter == ' ' || letter == '\n';
    if (!is_space || !text.ends_with(' ')) text += is_space ? ' ' : letter;
  }
  return text;
}

/// Not as a part of a longer word, a path or an option.
bool has_word(std::string_view text, std::string_view word) {
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    const std::string_view rest = text.substr(at + word.size());
    const bool starts = at == 0 || text[at - 1] == ' ' || text[at - 1] == '(';
    const std::size_t after = rest.find_first_not_of(".,;:)`");
    if (starts && (after == std::string_view::npos || rest[after] == ' ')) return true;
  }
  return false;
}

bool needs(std::string_view text, const Gloss& term) {
  if (!term.explained.empty() && text.find(term.explained) != std::string_view::npos) return false;
  for (std::string_view rest = term.also; !rest.empty();) {
    if (has_word(text, take_until(rest, '|'))) return true;
  }
  return has_word(text, term.name);
}

}  // namespace

std::string term_lines(std::string_view screen, const Model& model) {
  const std::string text = unwrapped(without_names(std::string(screen), model));
  Rows rows;
  for (const Gloss& term : kGlossary) {
    if (needs(text, term)) rows.push_back({std::string(term.name), std::string(term.meaning)});
  }
  return rows.empty() ? "" : "\nTerms\n" + table(rows);
}

}  // namespace hexfit
