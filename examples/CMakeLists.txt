# The same as the Makefile, for those who use CMake.
#   cmake -B build-cmake                     add -DGPUS="a100 h100" or -DCMAKE_BUILD_TYPE=Debug
#   cmake --build build-cmake                build
#   cmake --build build-cmake --target run   build, then run
cmake_minimum_required(VERSION 3.20)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)
  message(FATAL_ERROR "Building here would overwrite the Makefile. Remove CMakeCache.txt and "
                      "CMakeFiles, then run: cmake -B build-cmake")
endif()
project(lab C)

# CMake keeps the first MPI that it finds, also after another module has been loaded.
execute_process(COMMAND sh -c "command -v mpicc" OUTPUT_VARIABLE mpicc OUTPUT_STRIP_TRAILING_WHITESPACE)
if(DEFINED FIRST_MPICC AND NOT "${FIRST_MPICC}" STREQUAL "${mpicc}")
  message(FATAL_ERROR "This folder was set up for another MPI than the one on PATH. "
                      "Remove ${CMAKE_BINARY_DIR} and start again.")
endif()
set(FIRST_MPICC "${mpicc}" CACHE INTERNAL "")

find_package(MPI COMPONENTS C)
if(NOT MPI_FOUND)
  message(FATAL_ERROR "Found no MPI. Load your class's module, or ask your teacher. "
                      "Then remove ${CMAKE_BINARY_DIR} and start again.")
endif()
get_filename_component(mpi_bin ${MPI_C_COMPILER} DIRECTORY)
execute_process(COMMAND ${mpi_bin}/ompi_info --all --parsable OUTPUT_VARIABLE info ERROR_QUIET)
if(NOT info MATCHES "mpi_built_with_cuda_support:value:true")
  message(WARNING "This MPI cannot take GPU buffers. Load your class's module, or ask your "
                  "teacher. Then remove ${CMAKE_BINARY_DIR} and start again.")
endif()

include_directories(common)
add_compile_definitions(OMPI_SKIP_MPICXX)
set(debug "$<CONFIG:Debug>")
add_compile_options("$<IF:${debug},-O0,-O2>" -g "$<$<COMPILE_LANGUAGE:C>:-Wall>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall;$<IF:${debug},-G,-lineinfo>>")
add_custom_target(run sh ${CMAKE_SOURCE_DIR}/run.sh ${CMAKE_BINARY_DIR} USES_TERMINAL VERBATIM)

function(add_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE MPI::MPI_C m)
  if(name MATCHES "_float$")
    target_compile_definitions(${name} PRIVATE USE_FLOAT)
  endif()
  add_dependencies(run ${name})
endfunction()

# Each file with this ending in a lesson's folder becomes a program.
function(add_programs ending)
  file(GLOB sources RELATIVE ${CMAKE_SOURCE_DIR} CONFIGURE_DEPENDS "[0-9]-*/*.${ending}")
  list(FILTER sources EXCLUDE REGEX "/hello_driver.cu$")
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    add_program(${name} ${source})
  endforeach()
endfunction()

add_programs(c)
add_program(pi_cpu_float 4-pi/pi_cpu.c)

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc on PATH: building only the programs that need no GPU.")
  return()
endif()
enable_language(CUDA)

set(GPUS "" CACHE STRING "The GPUs to build for, such as: a100 h100 (default: this machine's)")
separate_arguments(gpus UNIX_COMMAND "${GPUS}")
execute_process(COMMAND ompibuild arch --format cmake ${gpus} OUTPUT_STRIP_TRAILING_WHITESPACE
                OUTPUT_VARIABLE architectures ERROR_VARIABLE problem)
if(architectures)
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
elseif(GPUS)
  message(FATAL_ERROR "No architectures for GPUS=${GPUS}\n${problem}")
else()
  message(STATUS "Found no GPU here: building for nvcc's default. Name yours with -DGPUS=a100.")
endif()

add_programs(cu)
add_program(pi_gpu_float 4-pi/pi_gpu.cu)

# Lesson 5: machine code for one kind of GPU, with no PTX.
set(WRONG_ARCH 75 CACHE STRING "An architecture that your GPU is not")
set_target_properties(wrong_arch PROPERTIES CUDA_ARCHITECTURES ${WRONG_ARCH}-real)

# To link with -lcuda where there is no driver: the toolkit's stub, or else ompibuild's.
set(stub_dirs ${CMAKE_CUDA_HOST_IMPLICIT_LINK_DIRECTORIES})
list(FILTER stub_dirs INCLUDE REGEX "/stubs$")
find_file(STUB libcuda.so PATHS ${stub_dirs} ${mpi_bin}/../share/ompibuild/stubs NO_DEFAULT_PATH)
if(NOT STUB)
  message(STATUS "Found no stub libcuda.so: leaving out hello_driver. Name one with -DSTUB=FILE.")
  return()
endif()

# Lesson 1. Given the stub's path, or link_directories, CMake would put it in the run path too.
get_filename_component(stub_dir ${STUB} DIRECTORY)
add_program(hello_driver 1-hello/hello_driver.cu)
target_link_options(hello_driver PRIVATE -L${stub_dir})
target_link_libraries(hello_driver PRIVATE cuda)

# Lesson 5: the stub under the driver's name.
configure_file(${STUB} stubs/libcuda.so.1 COPYONLY)
