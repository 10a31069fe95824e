#include "fuzzers.h"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "app/answer/answer.h"
#include "app/calibrate/measurements.h"
#include "app/optimize/optimize.h"
#include "app/report/plan_json.h"
#include "app/report/profile_report.h"
#include "app/report/screens.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ranges.h"
#include "onnx/import/decoder_config.h"
#include "pack/table.h"
#include "plan/check/check.h"
#include "plan/plan_file.h"
#include "plan/run/npz.h"

namespace hexfit::fuzz {
namespace {

/// For readers that take a path. The file is in memory, and the next call overwrites it.
std::string as_file(const std::string& bytes) {
  static const int file = ::memfd_create("input", 0);
  if (::ftruncate(file, 0) != 0 || ::pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    throw Bug("cannot write a file in memory");
  }
  return "/proc/self/fd/" + std::to_string(file);
}

/// Runs a step that has no right to refuse what hexfit itself made.
template <typename Step>
void must_accept(const char* what, Step step) {
  try {
    step();
  } catch (const Error& error) {
    throw Bug(std::string(what) + " is refused: " + error.what());
  }
}

Request quick_request(const std::string& onnx) {
  Request request{.model = {"model.onnx", std::make_shared<const std::string>(onnx)}, .outlook = false};
  request.policy.effort = Effort::kQuick;
  request.policy.threads = 1;
  return request;
}

/// A convolution, then a product: what encodings, targets and logs are tried on.
Request small_request() {
  static const Request request = [] {
    onnx::ModelProto model;
    const bool parsed = google::protobuf::TextFormat::ParseFromString(R"(
      opset_import { version: 19 }
      graph {
        node { op_type: "Conv" input: ["x", "kernel"] output: "y" }
        node { op_type: "MatMul" input: ["y", "matrix"] output: "z" }
        initializer { name: "kernel" data_type: 1 dims: [2, 4, 1, 1] float_data: [1, 2, 3, 4, 5, 6, 7, 8] }
        initializer { name: "matrix" data_type: 1 dims: [4, 2] float_data: [1, 2, 3, 4, 5, 6, 7, 8] }
        input { name: "x" type { tensor_type { elem_type: 1 shape {
          dim { dim_value: 1 } dim { dim_value: 4 } dim { dim_value: 9 } dim { dim_value: 4 } } } } }
        output { name: "z" }
      })",
                                                                      &model);
    if (!parsed) throw Bug("the small model does not parse");
    return quick_request(model.SerializeAsString());
  }();
  return request;
}

Answer report(const Request& request, LoadedModel model) {
  Answer result = answer(request, std::move(model));
  (void)first_screen(result);
  (void)plan_json(result).dump();
  return result;
}

bool is_within(const Graph& graph, std::size_t tensors, std::int64_t elements) {
  const auto is_small = [&](const Tensor& tensor) { return tensor.shape.product() <= elements; };
  return graph.size() <= tensors && std::ranges::all_of(graph.tensors, is_small);
}

void run_on_zeros(const Answer& answer) {
  std::vector<Array> inputs;
  inputs.reserve(answer.model.inputs.size());
  for (const Port& port : answer.model.inputs) {
    inputs.push_back({port.name, port.type, port.shape, std::string(packed_bytes(port.type, port.shape.product()), 0)});
  }
  (void)run_plan(answer.plan, inputs);
}

/// Planning takes far longer than importing, so only a third of the small graphs go on to it. The smallest are run.
void read_onnx(const std::string& bytes) {
  Request request = quick_request(bytes);
  request.vtcm = Bytes{64 * kKiB};
  LoadedModel model = load_for_answers(request);
  if (bytes.size() % 3 != 0 || !is_within(model.simplified.graph, 16, 1 << 18)) return;
  const bool runs = is_within(model.simplified.graph, 16, 1 << 8) && model.simplified.missing.empty();
  request.forecast = !runs;
  const Answer result = report(request, std::move(model));
  if (runs) run_on_zeros(result);
}

/// Trips that work on weights alone, or cannot be sized, are not in the imported graph. But they are rewritten.
bool unrolls_to_many_nodes(const Request& request) {
  const bool has_loop = request.model.bytes->find("body") != std::string::npos;
  return has_loop && Optimizer(request, {}).opened().network.nodes->size() > 1000;
}

/// A result that computes something else is a finding. The file's size picks the chip, and whether every rewrite is
/// forced or the search chooses.
void optimize_onnx(const std::string& bytes) {
  Request request = quick_request(bytes);
  request.target = bytes.size() % 5 == 0 ? "qcs6490" : "sm8650";
  request.forecast = false;
  if (!is_within(import_for(request).graph, 200, 1 << 13) || unrolls_to_many_nodes(request))
    throw BadInput("it is too large to try quickly");
  OptimizeOptions options{
      .choice = parse_rewrite_choice({{"--allow-io", bytes.size() % 2 == 0 ? "layout" : "cache,logits"}})};
  if (bytes.size() % 3 != 0) {
    const auto is_equal = [](const rewrite::Rewrite* one) {
      return one->exactness != rewrite::Exactness::kApproximate;
    };
    options.choice.only = filtered(options.choice.allowed(), is_equal);
  }
  const Optimized result = optimize(request, options);
  if (!result.comparison.failure.empty()) throw Bug("the result differs: " + result.comparison.failure);
  std::string written;
  const std::vector<OutputFile> files = result.document.files("model");
  for (const LazyBytes& piece : files.back().pieces) written += piece.load().view;
  must_accept("an optimised model", [&] { (void)import_for(quick_request(written)); });
}

void read_config(const std::string& bytes) {
  const DecoderConfig config = parse_decoder_config(decode_text(bytes));
  if (config.windows.size() <= 8) (void)simplify(build_decoder(config, {}), {});
}

void read_plan(const std::string& bytes) {
  const Plan plan = parse_plan(decode_text(bytes), "plan.json");
  check_plan(plan);
  (void)estimate(plan);
  must_accept("a plan saved again", [&] { check_plan(parse_plan(to_json(plan), "again.json")); });
}

void read_target(const std::string& bytes) {
  const Target target = parse_target(decode_text(bytes), "chip.toml");
  must_accept("a target saved again", [&] { (void)parse_target(to_toml(target), "again.toml"); });
  Request request = small_request();
  request.target = as_file(bytes);
  request.cores = target.chip.cores;
  (void)report(request, load_for_answers(request));
}

void read_buffers(const std::string& bytes) {
  const pack::Table table = pack::parse_table(decode_text(bytes), "buffers.csv");
  const pack::Result packed = pack::pack(table.buffers, {.steps = 200});
  if (packed.offsets.size() != table.buffers.size()) return;
  must_accept("a packed table",
              [&] { (void)pack::parse_table(pack::format_table(table, packed.offsets, true), "out.csv"); });
}

void read_csv(const std::string& bytes) {
  if (bytes.find("ms") == std::string::npos) return read_buffers(bytes);
  // A cell may name a target file, and a fuzzer has no business outside its own folder.
  if (bytes.find('/') == std::string::npos) (void)read_measurements(as_file(bytes), ".", {});
}

void read_encodings(const std::string& bytes) {
  Request request = small_request();
  request.import.encodings = as_file(bytes);
  request.forecast = false;
  (void)report(request, load_for_answers(request));
}

void read_log(const std::string& bytes) {
  static const Answer ours = answer(small_request());
  const std::string text = decode_text(bytes);
  if (text.find("Event Identifier") != std::string::npos || text.find("htp_overall") != std::string::npos) {
    const Measured measured = match_profile(ours, parse_profile(text, "profile"));
    (void)measured_text(ours, measured);
    (void)measured_json(ours, measured).dump();
    return;
  }
  const Compiled vendor{.graphs = (text.starts_with('{') ? parse_context_info : parse_compile_log)(text, "vendor")};
  if (vendor.graphs.empty()) throw BadInput("it has no summary");
  (void)comparison_text(ours, vendor, std::nullopt);
  (void)comparison_json(ours, vendor, std::nullopt).dump();
}

/// A lone array is put into an archive, since no mutant of an archive gets past its checksums.
void read_arrays(const std::string& bytes) {
  const std::string zipped = zip({{"x.npy", bytes}});
  (void)read_npz(as_file(bytes.starts_with('\x93') ? zipped : bytes));
}

constexpr auto kFuzzers = std::to_array<Fuzzer>({{"onnx", Format::kOnnx, read_onnx},
                                                 {"optimize", Format::kOnnx, optimize_onnx},
                                                 {"config", Format::kText, read_config},
                                                 {"plan", Format::kText, read_plan},
                                                 {"target", Format::kText, read_target},
                                                 {"csv", Format::kText, read_csv},
                                                 {"encodings", Format::kText, read_encodings},
                                                 {"log", Format::kText, read_log},
                                                 {"npz", Format::kText, read_arrays}});

}  // namespace

bool Fuzzer::accepts(const std::string& bytes) const {
  try {
    read(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

const Fuzzer& fuzzer_named(std::string_view name) {
  std::string names;
  for (const Fuzzer& fuzzer : kFuzzers) {
    if (fuzzer.name == name) return fuzzer;
    names += " " + std::string(fuzzer.name);
  }
  throw BadInput("there is no such fuzzer; there are:" + names);
}

}  // namespace hexfit::fuzz
