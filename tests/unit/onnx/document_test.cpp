#include "onnx/document/document.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "base/output_files.h"
#include "ir/builder.h"
#include "ir/constants.h"
#include "onnx/import/import.h"

namespace hexfit::file {
namespace {

// Models are written in protobuf's wire format by hand, with the field numbers of onnx.proto.
std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value /= 128) bytes += static_cast<char>(value % 128 + 128);
  return bytes + static_cast<char>(value);
}
std::string number(int field, std::uint64_t value) { return varint(field * 8UL) + varint(value); }
std::string text(int field, const std::string& bytes) { return varint(field * 8UL + 2) + varint(bytes.size()) + bytes; }
std::string entry(int field, const std::string& key, const std::string& value) {
  return text(field, text(1, key) + text(2, value));
}

constexpr int kLength = 512;  // 2 KiB of float32, too much to stay in the protobuf.

std::string floats(float value) {
  const std::vector<float> values(kLength, value);
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}
std::string weight(const std::string& name) { return number(1, kLength) + number(2, 1) + text(8, name); }
std::string inline_weight(const std::string& name, float value) { return weight(name) + text(9, floats(value)); }
std::string external_weight(const std::string& name) {
  return weight(name) + entry(13, "location", "w.bin") + number(14, 1);
}
std::string vector_named(const std::string& name) {
  return text(1, name) + text(2, text(1, number(1, 1) + text(2, text(1, number(1, kLength)))));
}

/// y = Relu(x + w)
std::string add_and_relu(const std::string& w) {
  const std::string graph = text(1, text(1, "x") + text(1, "w") + text(2, "sum") + text(4, "Add")) +
                            text(1, text(1, "sum") + text(2, "y") + text(4, "Relu")) + text(5, w) +
                            text(11, vector_named("x")) + text(12, vector_named("y"));
  return number(1, 8) + text(7, graph) + text(8, number(2, 18));
}

Document parsed(const std::string& bytes, const std::optional<std::string>& folder = {}) {
  return Document::parse(owned_bytes(bytes), folder);
}

std::string joined(const OutputFile& file) {
  std::string bytes;
  for (const LazyBytes& piece : file.pieces) bytes += piece.load().view;
  return bytes;
}

std::string new_folder(const std::string& name) {
  const std::string folder = testing::TempDir() + "hexfit_document_" + name + "/";
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

std::vector<std::string> op_types(const Document& document) {
  std::vector<std::string> types;
  for (const Node& node : document.contents().graph.nodes) types.push_back(node.op_type);
  return types;
}

hexfit::Model imported(const Document& document) {
  return import_source({.path = "edited", .document = std::make_shared<Document>(document)}, {});
}

ConstantPtr counted_threes(int& loads) {
  return computed_constant(kLength, {}, [&loads](std::span<const Patch> /*none*/) {
    ++loads;
    return Patch::filled(Box::whole({kLength}), 3);
  });
}

TEST(Document, UntouchedRoundTripKeepsEveryByte) {
  const std::string unknown = text(999, "from a later ONNX");
  const std::string branch = text(2, "branch") + text(5, inline_weight("inner", 2)) + text(10, "a subgraph");
  const std::string choice = text(1, "c") + text(2, "y") + text(4, "If") +
                             text(5, text(1, "then_branch") + text(6, branch)) + text(6, "a node") +
                             entry(9, "source", "line 3") + unknown;
  const std::string indices = number(1, kLength) + number(2, 7) + text(9, std::string(8UL * kLength, '\0'));
  const std::string sparse = text(1, inline_weight("sparse", 4)) + text(2, indices) + number(3, kLength);
  const std::string graph = text(1, choice) + text(2, "g") + text(5, inline_weight("w", 1)) +
                            text(5, external_weight("absent")) + text(10, "a graph") + text(12, vector_named("y")) +
                            text(15, sparse) + unknown;
  const std::string constant =
      text(2, "k") + text(4, "Constant") + text(5, text(1, "value") + text(5, inline_weight("k", 5)));
  const std::string model = number(1, 3) + text(2, "producer") + text(6, "a model") + text(7, graph) +
                            text(8, number(2, 18)) + entry(14, "author", "someone") + text(20, text(2, branch)) +
                            text(25, text(1, "F") + text(7, constant) + text(8, "a function")) + unknown;

  const std::vector<OutputFile> files = parsed(model).files("same");

  ASSERT_EQ(files.size(), 1);
  EXPECT_EQ(files[0].path, "same.onnx");
  EXPECT_TRUE(joined(files[0]) == model);
  EXPECT_EQ(parsed(model).absent_files(), std::vector<std::string>{"w.bin"});
}

TEST(Document, EditingACopyLeavesTheOriginal) {
  const std::string bytes = add_and_relu(inline_weight("w", 1));
  const Document original = parsed(bytes);
  const Model before = original.contents();
  Document copy = original;

  copy.set_interface({"x"}, {"sum"});
  copy.set_nodes({{.inputs = {"x", "w"}, .outputs = {"sum"}, .copy_of = 0}});
  copy.add_initializers({{"w", {kLength}, DType::kFloat32, make_constant(Patch::filled(Box::whole({kLength}), 7))}});

  EXPECT_EQ(op_types(copy), std::vector<std::string>{"Add"});
  EXPECT_EQ(imported(copy).outputs.at(0).name, "sum");
  ASSERT_EQ(copy.contents().graph.initializers.size(), 1);
  EXPECT_EQ(copy.contents().graph.initializers[0].constant->load()->values[0], 7);
  EXPECT_NE(copy.contents().hash, before.hash);
  EXPECT_TRUE(joined(original.files("m")[0]) == bytes);
}

TEST(Document, ACopyRefersToTheBytesOfItsSource) {
  const FileBytes source = owned_bytes(add_and_relu(inline_weight("w", 1)));
  const Document original = Document::parse(source, {});
  Document copy = original;
  copy.set_interface({"x"}, {"sum"});

  const std::vector<LazyBytes> pieces = copy.files("m")[0].pieces;

  ASSERT_EQ(pieces.size(), 3);  // What comes before the weight, the weight, and the rest.
  EXPECT_EQ(pieces[1].load().view.data(), source.view.data() + source.view.find(floats(1)));
}

TEST(Document, ANewWeightIsLoadedOnlyWhenItIsWritten) {
  int loads = 0;
  Document document = parsed(add_and_relu(inline_weight("w", 1)));
  document.add_initializers({{"w", {kLength}, DType::kFloat32, counted_threes(loads)}});
  Document copy = document;
  copy.set_interface({"x"}, {"y"});
  EXPECT_EQ(imported(copy).weight_bytes, 4 * kLength);
  const std::vector<OutputFile> files = copy.files("m");
  EXPECT_EQ(loads, 0);

  EXPECT_TRUE(joined(files.at(0)) == add_and_relu(inline_weight("w", 3)));
  EXPECT_EQ(loads, 1);
}

TEST(Document, AnEditIsImportedWrittenAndReadAgain) {
  const std::string from = new_folder("source");
  const std::string to = new_folder("result");
  write_file(from + "w.bin", floats(1));
  int loads = 0;
  Document document = parsed(add_and_relu(external_weight("w")), from);

  document.add_initializers({{"scale", {kLength}, DType::kFloat32, counted_threes(loads)}});
  document.set_nodes({{"Mul", {"x", "scale"}, {"scaled"}},
                      {"Concat", {"scaled", "w"}, {"sum"}, {{"axis", std::int64_t{0}}}},
                      {.inputs = {"sum"}, .outputs = {"y"}, .copy_of = 1}});
  document.bind_shapes({{"y", {"y", DType::kFloat32, {2L * kLength}}}});
  const hexfit::Model edited = imported(document);
  std::vector<OutputFile> files = document.files("m");
  for (OutputFile& file : files) file.path = to + file.path;
  write_files(files);
  const Document again = *with_document({to + "m.onnx"}).document;

  EXPECT_EQ(edited.outputs.at(0).shape, Dims{2L * kLength});
  for (const hexfit::Tensor& tensor : edited.graph.tensors)
    EXPECT_TRUE(!tensor.constant || tensor.constant->available());
  EXPECT_EQ(op_types(again), (std::vector<std::string>{"Mul", "Concat", "Relu"}));
  const Graph graph = again.contents().graph;
  EXPECT_EQ(graph.nodes[2].position, 2);
  EXPECT_EQ(graph.nodes[1].attributes.integer("axis", -1), 0);
  EXPECT_EQ(graph.outputs.at(0).shape->at(0).value, 2 * kLength);
  EXPECT_EQ(graph.initializers.at(0).constant->load()->values, std::vector<double>(kLength, 1));
  EXPECT_EQ(graph.initializers.at(1).constant->load()->values, std::vector<double>(kLength, 3));
  EXPECT_EQ(std::filesystem::file_size(to + "m.weights"), 4096 + 4 * kLength);  // The second starts on a page.
}

TEST(Document, APartTakesOnlyTheWeightsThatItReads) {
  const Document document = parsed(add_and_relu(inline_weight("w", 1)));
  const Model whole = document.contents();

  const Document head = document.part("head", {{whole.graph.nodes.data()}, {"x"}, {"sum"}});
  Document tail = document.part("tail", {{&whole.graph.nodes[1]}, {"sum"}, {"y"}});
  tail.bind_shapes({{"sum", {"sum", DType::kFloat32, {kLength}}}});

  EXPECT_EQ(imported(head).weight_bytes, 4 * kLength);
  EXPECT_EQ(imported(tail).weight_bytes, 0);
  EXPECT_EQ(op_types(tail), std::vector<std::string>{"Relu"});
}

TEST(Document, AnEditThatMakesACycleIsRefused) {
  Document document = parsed(add_and_relu(inline_weight("w", 1)));
  document.set_nodes({{"Neg", {"y"}, {"sum"}}, {"Relu", {"sum"}, {"y"}}});
  EXPECT_THROW(imported(document), BadInput);
}

}  // namespace
}  // namespace hexfit::file
