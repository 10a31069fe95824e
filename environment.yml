name: hexfit
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Building
  - cxx-compiler=2.0
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  # Libraries
  - cli11=2.7
  - cpp-expected=1.3
  - eigen=5.0
  - fmt=12.2
  - highs=1.15
  - libiconv=1.18
  - libonnx=1.22
  - libprotobuf=7.35
  - miniz=3.1
  - nlohmann_json=3.12
  - tomlplusplus=3.3
  - xxhash=0.8
  - zlib=1.3  # Protobuf's CMake package looks for it.
  # The Python package and its wheel; libonnx needs Python 3.11
  - python=3.11
  - numpy=2.4
  - patchelf=0.19
  - pip=26
  - scikit-build-core=1.1
  - wheel=0.48
  # Tests and lint
  - clang-22=22.1  # For the builtin headers that clang-tidy needs.
  - clang-tools=22.1
  - gtest=1.18
  - huggingface_hub=1.32
  - mypy=2.3
  - onnx=1.22
  - onnxruntime=1.26
  - pytest=9.1
  - pytest-xdist=3.8
  - ruff=0.16
  - scip=10.0  # A second solver, for the problems that --dump-mps writes.
  # Fits and their plots
  - matplotlib-base=3.11
  - scipy=1.17
  - sympy  # For the quantiser of ONNX Runtime.
