#include "qualcomm/compiler/quantizer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace hexfit {
namespace {

Accuracy accuracy_in(const nlohmann::json& result) {
  Accuracy accuracy{result.at("samples"), result.at("held_back")};
  for (const nlohmann::json& one : result.at("outputs")) {
    const nlohmann::json& share = one.at("agreement");
    accuracy.outputs.push_back({one.at("name"), one.at("cosine"), one.at("sqnr_db"),
                                share.is_null() ? std::nullopt : std::optional(share.get<double>()), one.at("sound")});
  }
  for (const nlohmann::json& one : result.at("layers"))
    accuracy.layers.push_back({one.at("node"), one.at("op_type"), one.at("input_sqnr_db"), one.at("sqnr_db")});
  return accuracy;
}

}  // namespace

OrtQuantizer::OrtQuantizer(QuantizerOptions options, std::vector<Port> inputs)
    : options_(std::move(options)), inputs_(std::move(inputs)) {
  (void)map_file(options_.samples);  // Refuses a missing file, and keeps every write off it.
  samples_ = file_for_child({options_.samples}, scratch_, "samples");
  (void)run(Json::object());
}

std::string OrtQuantizer::run(Json job) const {
  const Script script{
      "quantize_model.py", "Running ONNX Runtime's quantiser", "--calibration", "onnx, onnxruntime and sympy",
      "run `pip install 'hexfit[quantize]'`; or `python3 -m venv ort && ort/bin/pip install onnx onnxruntime sympy`, "
      "and add --python ort/bin/python"};
  job["samples"] = samples_;
  job["inputs"] = Json::list(inputs_, [](const Port& port) {
    return Json::object({{"name", port.name}, {"dtype", name(port.type)}, {"shape", Json::list(port.shape)}});
  });
  std::string text = run_script(script, job.dump(-1), scratch_, options_.python, options_.seconds);
  const nlohmann::json result = nlohmann::json::parse(text);
  const auto field = [&](const char* key) { return printable(fmt::format("{:.600}", result.value(key, ""))); };
  if (result.contains("refusal"))
    throw BadInput(fmt::format("--calibration {}: {}", printable(options_.samples), field("refusal")), field("fix"));
  if (result.contains("error")) {
    throw Unmet("ONNX Runtime's quantiser failed, so nothing was written: " + field("error"),
                "check that ONNX Runtime runs the model on these samples; or leave out --calibration, and give the "
                "float result to another quantiser");
  }
  return text;
}

QuantizedModel OrtQuantizer::quantize(const QuantizerJob& job) const {
  const std::string path = scratch_ / "quantized.onnx";
  Json tensor_bits = Json::object();
  for (const auto& [tensor, bits] : job.tensor_bits) tensor_bits[tensor] = bits;
  const std::string result = run(Json::object({{"original", file_for_child(job.original, scratch_, "original")},
                                               {"model", file_for_child(job.model, scratch_, "float")},
                                               {"result", path},
                                               {"io_changes", job.io_changes},
                                               {"bits", job.bits},
                                               {"tensor_bits", tensor_bits},
                                               {"float_nodes", Json::list(job.float_nodes)},
                                               {"least_db", kLeastSqnrDb},
                                               {"least_agreement", kLeastAgreement}}));
  QuantizedModel model{file::Document::parse(map_file(path), scratch_ / ""),
                       accuracy_in(nlohmann::json::parse(result))};
  // External weights are mapped when they are first used, and a mapping outlasts its folder.
  for (const OutputFile& file : model.document.files("model")) {
    for (const LazyBytes& piece : file.pieces) (void)piece.load();
  }
  return model;
}

}  // namespace hexfit
