# The Python extension. In the build folder, python/ holds it beside links to the package's sources.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

set(package ${PROJECT_BINARY_DIR}/python/hexfit)
Python_add_library(hexfit_python MODULE src/app/python/module.cpp)
target_compile_definitions(hexfit_python PRIVATE Py_LIMITED_API=0x030A0000)
# Python's onnx loads libonnx, which has its own copy of libonnx_proto, and protobuf aborts on meeting a schema twice.
# So the extension takes the schema from libonnx too; the linker then drops libonnx_proto as not needed.
target_link_libraries(hexfit_python PRIVATE hexfit_shell hexfit ONNX::onnx)
set_target_properties(hexfit_python PROPERTIES OUTPUT_NAME _core SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package})
# Python prefers an extension that is named for its own version, as an older build in this folder may have left.
file(GLOB shadows ${package}/_core.cpython-*)
if(shadows)
  file(REMOVE ${shadows})
endif()

file(MAKE_DIRECTORY ${package})
file(GLOB python_sources CONFIGURE_DEPENDS python/hexfit/*.py python/hexfit/*.pyi python/hexfit/py.typed)
foreach(source IN LISTS python_sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

install(TARGETS hexfit_python LIBRARY DESTINATION hexfit COMPONENT python EXCLUDE_FROM_ALL)
