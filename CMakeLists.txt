cmake_minimum_required(VERSION 3.25)
project(ktjit LANGUAGES NONE)

option(KTJIT_UNIT_TESTS "Build the C++ tests, ktjit_tests" OFF)
option(KTJIT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/missing.cmake)
include(cmake/compiler.cmake)
include(cmake/python.cmake)
include(cmake/mimalloc.cmake)
include(cmake/asmjit.cmake)

# What every source of ktjit is compiled with.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE src src/cpython/${PYTHON_RELEASE})
target_link_libraries(settings INTERFACE python_headers mimalloc)
target_compile_options(settings INTERFACE
  -g -Wall -Wextra -fno-plt
  -Wno-missing-field-initializers  # Aggregates leave their last members to the defaults.
  -fno-strict-aliasing  # CPython's object structs alias each other.
  -ffp-contract=off     # A fused multiply-add rounds differently from the interpreter.
)

function(find_sources result)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS ${patterns})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# The part that runs without an interpreter, which the engine and the C++ tests share.
find_sources(core_sources src/support src/jit/ir src/jit/passes)
add_library(core OBJECT ${core_sources})
target_link_libraries(core PUBLIC settings)

find_sources(compiler_sources src/ktree src/jit)
list(REMOVE_ITEM compiler_sources ${core_sources})

find_sources(runtime_sources src/cpython src/runtime)
list(FILTER runtime_sources EXCLUDE REGEX "^src/cpython/v[0-9]+/")
find_sources(release_sources src/cpython/${PYTHON_RELEASE})
list(APPEND runtime_sources ${release_sources})
# CPython ends daemon threads by forced unwinding, which must run no destructors without the GIL.
# The ways into compiled code are chains of small accessors, which link-time optimization inlines.
set_source_files_properties(${runtime_sources} PROPERTIES COMPILE_OPTIONS "-fno-exceptions;-flto")

add_library(engine MODULE ${compiler_sources} ${runtime_sources})
set_target_properties(engine PROPERTIES PREFIX "" OUTPUT_NAME _engine SUFFIX "${PYTHON_SUFFIX}")
target_link_libraries(engine PRIVATE core asmjit::asmjit)
target_link_options(engine PRIVATE -flto=auto)
target_link_options(engine PRIVATE
  # Debian's libasmjit.a is position-independent but for its use of `stderr`, which this redirects
  # to the engine's hidden `__wrap_stderr`.
  LINKER:--wrap=stderr
  LINKER:--exclude-libs,ALL
)
install(TARGETS engine LIBRARY DESTINATION ktjit)

if(KTJIT_UNIT_TESTS)
  include(cmake/doctest.cmake)
  find_sources(test_sources tests/unit)
  add_executable(ktjit_tests ${test_sources})
  target_link_libraries(ktjit_tests PRIVATE core doctest)
  # The tests take far longer to optimize than to run.
  target_compile_options(ktjit_tests PRIVATE -O0)
endif()
