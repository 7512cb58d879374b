# The toolchain, and the settings that also hold for a fetched asmjit.

if(NOT CMAKE_MAKE_PROGRAM)
  missing("a build tool" ninja-build)
endif()
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(DEFAULT_COMPILER NAMES c++ g++ clang++ NO_CACHE)
  if(NOT DEFAULT_COMPILER)
    missing("a C++20 compiler" g++)
  endif()
endif()
enable_language(CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()

if(KTJIT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# Defines CXX_LIBRARY. Loading the shared one would be much of ktjit's start-up time. libgcc_s stays
# shared, because glibc unwinds an exiting thread with that copy.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.a
                OUTPUT_VARIABLE CXX_LIBRARY OUTPUT_STRIP_TRAILING_WHITESPACE)
if(IS_ABSOLUTE "${CXX_LIBRARY}" AND NOT KTJIT_SANITIZE)
  add_link_options(-static-libstdc++ LINKER:--gc-sections)
else()
  set(CXX_LIBRARY -lstdc++)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, copies of the sources share their results, and pip builds in such copies.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()
