// hexfit._core: the library for the Python package, which gives it its Python face. _core.pyi has the types.
#include <array>
#include <chrono>
#include <future>
#include <optional>
#include <thread>

#include "app/cli/shell.h"
#include "app/commands/command.h"
#include "app/commands/invoke.h"
#include "app/python/objects.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "hexfit/hexfit.h"
#include "pack/pack.h"

namespace hexfit::python {
namespace {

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
    throw Raised{};
  }

  static void stop_all() {
    ending_thread = std::this_thread::get_id();
    set_interrupted(true);
    while (count > 0) {
      const ReleasedGil released;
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
    const ReleasedGil released;
    return result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  while (!finishes_soon()) {
    if (PyErr_CheckSignals() == 0) continue;
    set_interrupted(true);
    while (!finishes_soon()) {
    }
    set_interrupted(false);
    throw Raised{};
  }
  RunningCall::exit_if_ending();
  return result.get();
}

std::shared_ptr<const std::string> model_of(PyObject* bytes) {
  return bytes == Py_None ? nullptr : std::make_shared<const std::string>(bytes_of(bytes));
}

/// Paths need not be UTF-8, so words arrive as bytes.
Object invoke_words(PyObject* arguments) {
  PyObject *words, *model, *second_model, *keeps_page;
  unpack(arguments, words, model, second_model, keeps_page);
  const Invocation invocation{list_of(words, bytes_of), model_of(model), model_of(second_model), keeps_page == Py_True};
  const auto [result, page] = interruptible([&] { return perform(invocation); });
  return tuple(integer(static_cast<int>(result.status)), text(result.text), text(result.json), text(result.error),
               text(page));
}

Object command_options(PyObject* arguments) {
  PyObject* name;
  unpack(arguments, name);
  const Command* command = find_by(commands(), bytes_of(name), &Command::name);
  std::vector<Option> options = command != nullptr ? options_of(*command) : std::vector<Option>{};
  std::erase_if(options, [](const Option& option) { return option.is_argument(); });
  return list(options, [](const Option& option) {
    return tuple(text(option.name.substr(option.name.find("--") + 2)), text(option.value), text(option.help));
  });
}

Object stop_calls(PyObject*) {
  RunningCall::stop_all();
  return none();
}

Object forget_calls(PyObject*) {
  RunningCall::forget_all();
  return none();
}

Object run_main(PyObject* arguments) {
  PyObject* words;
  unpack(arguments, words);
  std::vector<std::string> typed = list_of(words, bytes_of);
  std::vector<char*> argv(typed.size() + 1);
  for (std::size_t i = 0; i < typed.size(); ++i) argv[i] = typed[i].data();
  return integer(cli::run_shell(static_cast<int>(typed.size()), argv.data()));
}

pack::Buffer buffer_of(PyObject* fields) {
  PyObject *lower, *upper, *size, *alignment;
  unpack(fields, lower, upper, size, alignment);
  return {integer_of(lower), integer_of(upper), integer_of(size), integer_of(alignment)};
}

Object pack_buffers(PyObject* arguments) {
  PyObject *listed, *capacity, *minimize, *timeout;
  unpack(arguments, listed, capacity, minimize, timeout);
  const std::vector<pack::Buffer> buffers = list_of(listed, buffer_of);
  pack::Options options{.minimize = minimize == Py_True, .threads = 0, .explain = true};
  if (capacity != Py_None) options.capacity = integer_of(capacity);
  if (timeout != Py_None) options.timeout = std::chrono::duration<double>(number_of(timeout));
  if (timeout != Py_None || (options.capacity && !options.minimize)) options.steps = 0;
  try {
    const pack::Result result = interruptible([&] { return pack::pack(buffers, options); });
    return tuple(boolean(result.status == pack::Status::kPacked), boolean(result.status == pack::Status::kImpossible),
                 list(result.offsets, integer), list(result.conflict, integer));
  } catch (const BadInput& error) {
    PyErr_SetObject(PyExc_ValueError, text(error.what()).get());
    throw Raised{};
  }
}

PyObject* create_module() {
  static std::array methods{method<invoke_words>("invoke"),
                            method<command_options>("options"),
                            method<stop_calls>("stop_calls"),
                            method<forget_calls>("forget_calls"),
                            method<run_main>("main"),
                            method<pack_buffers>("pack"),
                            PyMethodDef{}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_core", nullptr, -1, methods.data()};
  Object module(PyModule_Create(&definition), Py_DecRef);
  if (!module || PyModule_AddStringConstant(module.get(), "version", std::string(version()).c_str()) != 0)
    return nullptr;
  return module.release();
}

}  // namespace
}  // namespace hexfit::python

PyMODINIT_FUNC PyInit__core() { return hexfit::python::create_module(); }
