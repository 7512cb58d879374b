# Defines the target doctest. As a static library, it supplies `main` unless a test file does.

find_path(DOCTEST_INCLUDE_DIR doctest/doctest.h)
if(NOT DOCTEST_INCLUDE_DIR)
  missing("doctest for its C++ tests" doctest-dev)
endif()

file(CONFIGURE OUTPUT doctest_main.cpp CONTENT "#include <doctest/doctest.h>\n")
add_library(doctest STATIC "${PROJECT_BINARY_DIR}/doctest_main.cpp")
target_compile_definitions(doctest PRIVATE DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN)
target_compile_options(doctest PRIVATE -O0)
target_include_directories(doctest SYSTEM PUBLIC "${DOCTEST_INCLUDE_DIR}")
