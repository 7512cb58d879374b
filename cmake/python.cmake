# Defines the target python_headers, PYTHON_RELEASE (such as v314) and PYTHON_SUFFIX.
#
# The engine reads the interpreter's internals, so the headers must be that very interpreter's.
# Asking it is exact, where FindPython searches, and knows only releases older than itself.

find_program(Python_EXECUTABLE NAMES python3.15 python3.14 python3.13 python3 REQUIRED)

function(python_variable result name)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -I -c
            "import sysconfig; print(sysconfig.get_config_var('${name}') or '', end='')"
    OUTPUT_VARIABLE value COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${value}" PARENT_SCOPE)
endfunction()

python_variable(python_version py_version_short)
python_variable(python_include INCLUDEPY)
python_variable(python_debug Py_DEBUG)
python_variable(python_free_threaded Py_GIL_DISABLED)
python_variable(PYTHON_SUFFIX EXT_SUFFIX)
string(REPLACE "." "" PYTHON_RELEASE "v${python_version}")

if(python_free_threaded OR NOT IS_DIRECTORY "${PROJECT_SOURCE_DIR}/src/cpython/${PYTHON_RELEASE}")
  message(FATAL_ERROR "ktjit's engine needs CPython 3.13, 3.14 or 3.15 with the GIL, which "
                      "${Python_EXECUTABLE} is not. Choose another with -DPython_EXECUTABLE=PATH.")
endif()
if(NOT EXISTS "${python_include}/internal/pycore_frame.h")
  missing("the headers of Python ${python_version}" python${python_version}-dev)
endif()

add_library(python_headers INTERFACE)
target_include_directories(python_headers SYSTEM INTERFACE
  "${python_include}" "${python_include}/internal")
if(python_debug)
  # Debian's debug headers are links to the ordinary ones. Resolved, they would find the wrong
  # pyconfig.h beside them.
  target_compile_options(python_headers INTERFACE
    $<$<CXX_COMPILER_ID:GNU>:-fno-canonical-system-headers>)
else()
  add_compile_definitions(NDEBUG)
endif()
