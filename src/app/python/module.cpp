// hexfit._core: the library for the Python package, which gives it its Python face. _core.pyi has the types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <future>
#include <thread>

#include "app/cli/shell.h"
#include "app/commands/command.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "hexfit/hexfit.h"
#include "pack/pack.h"

namespace nb = nanobind;

namespace hexfit {
namespace {

using Integers = std::vector<std::int64_t>;

/// The calls in progress. A thread that asks for the GIL while the interpreter is ending is killed in the middle of our
/// code, so the thread that ends it first stops them all. Every member is guarded by the GIL.
struct RunningCall {
  static inline int count = 0;
  static inline std::optional<std::thread::id> ending_thread;

  RunningCall() {
    exit_if_ending();
    ++count;
  }
  RunningCall(const RunningCall&) = delete;
  RunningCall& operator=(const RunningCall&) = delete;
  ~RunningCall() { --count; }

  /// A thread ends quietly on SystemExit.
  static void exit_if_ending() {
    if (ending_thread.value_or(std::this_thread::get_id()) == std::this_thread::get_id()) return;
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }

  static void stop_all() {
    ending_thread = std::this_thread::get_id();
    set_interrupted(true);
    while (count > 0) {
      const nb::gil_scoped_release released;
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    set_interrupted(false);
  }
  /// The child of a fork has none of its parent's threads.
  static void forget_all() { count = 0; }
};

/// Runs `work` on another thread without the GIL, while this one looks out for Ctrl-C.
template <typename Work>
auto interruptible(Work work) {
  const RunningCall running;
  auto result = std::async(std::launch::async, std::move(work));
  const auto finishes_soon = [&] {
    const nb::gil_scoped_release released;
    return result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!finishes_soon()) {
    if (PyErr_CheckSignals() == 0) continue;
    set_interrupted(true);
    while (!finishes_soon()) {
    }
    set_interrupted(false);
    throw nb::python_error();
  }
  RunningCall::exit_if_ending();
  return result.get();
}

/// Paths need not be UTF-8, so words arrive as bytes.
std::vector<std::string> strings(const std::vector<nb::bytes>& words) {
  return mapped(words, [](const nb::bytes& word) { return std::string(word.c_str(), word.size()); });
}

nb::tuple invoke_words(const std::vector<nb::bytes>& words, const std::optional<nb::bytes>& model) {
  const std::vector<std::string> typed = strings(words);
  const auto bytes = model ? std::make_shared<const std::string>(model->c_str(), model->size()) : nullptr;
  const Result result = interruptible([&] { return invoke(typed, bytes); });
  return nb::make_tuple(static_cast<int>(result.status), nb::bytes(result.text.data(), result.text.size()), result.json,
                        result.error);
}

/// What help calls the value of each, by its name without dashes; empty for a flag, and for an unknown command.
nb::dict command_options(const std::string& name) {
  nb::dict values;
  const Command* command = find_by(commands(), name, &Command::name);
  for (const Option& option : command != nullptr ? options_of(*command) : std::vector<Option>{}) {
    if (!option.is_argument()) values[option.name.substr(option.name.find("--") + 2).c_str()] = option.value;
  }
  return values;
}

int run_main(const std::vector<nb::bytes>& words) {
  std::vector<std::string> typed = strings(words);
  std::vector<char*> argv(typed.size() + 1);
  for (std::size_t i = 0; i < typed.size(); ++i) argv[i] = typed[i].data();
  return cli::run_shell(static_cast<int>(typed.size()), argv.data());
}

nb::tuple pack_buffers(const Integers& lower, const Integers& upper, const Integers& size, const Integers& alignment,
                       std::optional<std::int64_t> capacity, bool minimize, std::optional<double> timeout) {
  std::vector<pack::Buffer> buffers(size.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) buffers[i] = {lower.at(i), upper.at(i), size[i], alignment.at(i)};
  pack::Options options{.capacity = capacity, .minimize = minimize, .threads = 0, .explain = true};
  if (timeout) options.timeout = std::chrono::duration<double>(*timeout);
  if (timeout || (capacity && !minimize)) options.steps = 0;
  try {
    const pack::Result result = interruptible([&] { return pack::pack(buffers, options); });
    return nb::make_tuple(result.status == pack::Status::kPacked, result.status == pack::Status::kImpossible,
                          result.offsets, result.conflict);
  } catch (const BadInput& error) {
    throw nb::value_error(error.what());
  }
}

}  // namespace
}  // namespace hexfit

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro's own signature.
  module.attr("version") = hexfit::version();
  module.def("invoke", hexfit::invoke_words, nb::arg("words"), nb::arg("model").none());
  module.def("options", hexfit::command_options, nb::arg("command"));
  module.def("stop_calls", hexfit::RunningCall::stop_all);
  module.def("forget_calls", hexfit::RunningCall::forget_all);
  module.def("main", hexfit::run_main, nb::arg("argv"));
  module.def("pack", hexfit::pack_buffers, nb::arg("lower"), nb::arg("upper"), nb::arg("size"), nb::arg("alignment"),
             nb::arg("capacity").none(), nb::arg("minimize"), nb::arg("timeout").none());
}
