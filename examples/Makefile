# make                    build into build/
# make run                build, then run a program or two from each of lessons 1 to 4
# make DEBUG=1            build for a debugger, into build-debug/
# make GPUS="a100 h100"   build for those GPUs instead of this machine's
# make clean              remove both folders
#
# Each .c or .cu file in a lesson's folder becomes a program, so you can add your own.

MPICC  ?= mpicc
MPICXX ?= mpicxx
NVCC   ?= nvcc

ifeq ($(DEBUG),1)
  BUILD     := build-debug
  C_FLAGS   := -O0 -g
  GPU_FLAGS := -O0 -g -G
else
  BUILD     := build
  C_FLAGS   := -O2 -g
  GPU_FLAGS := -O2 -g -lineinfo
endif

LOAD_IT := Load your class's module, or ask your teacher. README.md has the first steps

ifeq ($(shell command -v $(MPICC))$(filter clean,$(MAKECMDGOALS)),)
  $(error $(MPICC) is not on PATH. $(LOAD_IT))
endif

ifeq ($(shell "$$(dirname "$$(command -v $(MPICC))")/ompi_info" --all --parsable 2>/dev/null \
              | grep -c 'mpi_built_with_cuda_support:value:true'),0)
  WRONG_MPI := This MPI cannot take GPU buffers. $(LOAD_IT).
  $(warning $(WRONG_MPI))
endif

VPATH    := $(wildcard [0-9]-*)
HEADERS  := $(wildcard common/* [0-9]-*/*.h [0-9]-*/*.cuh)
names     = $(basename $(notdir $(wildcard [0-9]-*/*.$(1))))
PROGRAMS := $(call names,c) pi_cpu_float

ifeq ($(shell command -v $(NVCC)),)
  NOTES += "No nvcc on PATH: built only the programs that need no GPU."
else
  PROGRAMS += $(call names,cu) pi_gpu_float

  ifneq ($(GPUS),)
    $(if $(shell command -v ompibuild),,$(error ompibuild is not on PATH. $(LOAD_IT)))
    ARCH := $(or $(shell ompibuild arch --format nvcc $(GPUS)),$(error no flags for GPUS=$(GPUS)))
  else
    ARCH := $(shell ompibuild arch --format nvcc 2>/dev/null)
  endif
  # With no flags, nvcc builds for an old GPU and adds PTX, which a driver compiles for newer ones.
  ifeq ($(ARCH),)
    NOTES += "Found no GPU here: built for nvcc's default. Name yours with make GPUS=a100."
  endif

  # To link with -lcuda where there is no driver: the toolkit's stub, or else ompibuild's.
  STUB_DIRS := $(shell $(NVCC) --dryrun any.cu 2>&1 | grep -o '/[^" ]*/stubs') \
               $(addsuffix /../share/ompibuild/stubs,$(shell $(MPICC) --showme:libdirs))
  STUB ?= $(firstword $(wildcard $(addsuffix /libcuda.so,$(STUB_DIRS))))
  ifeq ($(STUB),)
    PROGRAMS := $(filter-out hello_driver,$(PROGRAMS))
    NOTES += "Found no stub libcuda.so: left out hello_driver. Name one with make STUB=FILE."
  else
    PROGRAMS += stubs/libcuda.so.1
  endif
endif

# nvcc hands the host's code to mpicxx, which adds MPI's headers and libraries.
COMPILE_C  = $(MPICC) $(C_FLAGS) -Wall -Icommon
COMPILE_CU = $(NVCC) -ccbin $(MPICXX) $(GPU_FLAGS) $(ARCH) -Xcompiler -Wall -Icommon \
             -DOMPI_SKIP_MPICXX
INPUTS    := $(HEADERS) Makefile $(BUILD)/settings

.PHONY: all run clean always
all: $(addprefix $(BUILD)/,$(PROGRAMS))
	@$(if $(NOTES),printf '%s\n' $(NOTES))
	@$(if $(WRONG_MPI),echo "$(WRONG_MPI)")

run: all
	@sh run.sh $(BUILD)

clean:
	rm -rf build build-debug

$(BUILD)/%: %.c $(INPUTS)
	$(COMPILE_C) $< -o $@ -lm
$(BUILD)/%_float: %.c $(INPUTS)
	$(COMPILE_C) -DUSE_FLOAT $< -o $@ -lm
$(BUILD)/%: %.cu $(INPUTS)
	$(COMPILE_CU) $< -o $@
$(BUILD)/%_float: %.cu $(INPUTS)
	$(COMPILE_CU) -DUSE_FLOAT $< -o $@

# Lesson 1: -L shows the stub to the linker only. It must never be in an -rpath.
$(BUILD)/hello_driver: hello_driver.cu $(INPUTS)
	$(COMPILE_CU) $< -o $@ -L$(dir $(STUB)) -lcuda

# Lesson 5: the stub under the driver's name, and machine code for one kind of GPU with no PTX.
$(BUILD)/stubs/libcuda.so.1: $(BUILD)/settings
	mkdir -p $(@D) && cp -f $(STUB) $@
WRONG_ARCH ?= 75
$(BUILD)/wrong_arch: wrong_arch.cu $(INPUTS)
	$(NVCC) -gencode arch=compute_$(WRONG_ARCH),code=sm_$(WRONG_ARCH) -Icommon $< -o $@

# This file changes when the compilers or the GPUs do, and then everything is built again.
SETTINGS = $(shell command -v $(MPICC); command -v $(NVCC)) $(ARCH) $(WRONG_ARCH) $(STUB)
$(BUILD)/settings: always
	@mkdir -p $(@D)
	@echo '$(SETTINGS)' | cmp -s - $@ || echo '$(SETTINGS)' > $@
