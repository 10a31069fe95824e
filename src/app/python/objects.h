// Python's objects as C++ values, through the stable ABI of Python 3.10, so that one wheel serves every later version.
// The binding libraries offer that ABI only from 3.12.
#pragma once

#include <Python.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace hexfit::python {

/// A Python exception is set, and is to reach the caller.
struct Raised {};

using Object = std::unique_ptr<PyObject, decltype(&Py_DecRef)>;

/// Takes the new reference that a function of Python's returned.
inline Object owned(PyObject* object) {
  if (object == nullptr) throw Raised{};
  return {object, Py_DecRef};
}

/// Lets other threads run Python while it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { PyEval_RestoreThread(state_); }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

inline std::string bytes_of(PyObject* object) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  if (PyBytes_AsStringAndSize(object, &data, &size) != 0) throw Raised{};
  return {data, static_cast<std::size_t>(size)};
}

inline std::int64_t integer_of(PyObject* object) {
  const std::int64_t value = PyLong_AsLongLong(object);
  if (PyErr_Occurred() != nullptr) throw Raised{};
  return value;
}

inline double number_of(PyObject* object) {
  const double value = PyFloat_AsDouble(object);
  if (PyErr_Occurred() != nullptr) throw Raised{};
  return value;
}

template <typename Item>
std::vector<Item> list_of(PyObject* list, Item (*item_of)(PyObject*)) {
  const Py_ssize_t size = PyList_Size(list);
  if (size < 0) throw Raised{};
  std::vector<Item> items(size);
  for (Py_ssize_t i = 0; i < size; ++i) items[i] = item_of(PyList_GetItem(list, i));
  return items;
}

/// The items of a tuple of arguments, borrowed.
template <typename... Objects>
void unpack(PyObject* arguments, Objects&... objects) {
  if (PyArg_UnpackTuple(arguments, "hexfit._core", sizeof...(objects), sizeof...(objects), &objects...) == 0)
    throw Raised{};
}

/// Bytes that need not be UTF-8 keep their odd ones as replacement characters.
inline Object text(const std::string& bytes) {
  return owned(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}
inline Object integer(std::int64_t value) { return owned(PyLong_FromLongLong(value)); }
inline Object boolean(bool value) { return owned(PyBool_FromLong(value ? 1 : 0)); }
inline Object none() { return owned(Py_BuildValue("")); }

template <typename... Objects>
Object tuple(const Objects&... items) {
  return owned(PyTuple_Pack(sizeof...(items), items.get()...));
}

template <typename Range, typename Convert>
Object list(const Range& items, Convert convert) {
  Object result = owned(PyList_New(0));
  for (const auto& item : items) {
    if (PyList_Append(result.get(), convert(item).get()) != 0) throw Raised{};
  }
  return result;
}

/// A module's entry for a function of a tuple of arguments. No C++ exception passes it.
template <Object (*kFunction)(PyObject*)>
constexpr PyMethodDef method(const char* name) {
  const PyCFunction guarded = [](PyObject*, PyObject* arguments) -> PyObject* {
    try {
      return kFunction(arguments).release();
    } catch (const Raised&) {
      return nullptr;
    } catch (const std::bad_alloc&) {
      return PyErr_NoMemory();
    } catch (const std::exception& error) {
      return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
    }
  };
  return {name, guarded, METH_VARARGS, nullptr};
}

}  // namespace hexfit::python
